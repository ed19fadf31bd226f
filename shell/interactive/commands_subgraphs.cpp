// Commands that draw, describe or export a part of a model.

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "shell/interactive/dot_commands.h"
#include "shell/interactive/input_display.h"
#include "shell/layout.h"
#include "shell/picture_report.h"

namespace onnxql::shell {
namespace {

// A tensor whose name is a number is written in quotes.
bool names_row(std::span<const Word> words) {
  return words.size() == 1 && !words[0].quoted && words[0].text.find_first_not_of("0123456789") == std::string::npos;
}

const List& row_named(const Session& session, std::span<const Word> words) {
  const std::vector<List>& rows = session.result().rows;
  const std::size_t number = words.empty() ? 1 : parse_count(words[0].text, "a row");
  if (number >= 1 && number <= rows.size()) return rows[number - 1];
  throw Error(Error::Stage::kUsage, concat("the last result has ", counted(rows.size(), "row")), {},
              concat("for a tensor of that name, write '", number, '\''));
}

// A row of the last result; or starts and ends, parted by `->`, or else with the last word as the end.
Subgraph subgraph_named(Session& session, std::span<const Word> words) {
  if (words.empty() || names_row(words)) return subgraph_of(session.database(), row_named(session, words));
  const auto arrow = std::ranges::find_if(words, [](const Word& word) { return !word.quoted && word.text == "->"; });
  std::vector<std::string> starts;
  std::vector<std::string> ends;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word != arrow) (word > arrow || word + 1 == words.end() ? ends : starts).push_back(word->text);
  }
  return subgraph_between(session.database(), session.model(), starts, ends);
}

// Takes the word that names a file out of the words, if there is one.
template <class Test>
std::string take_file(std::vector<Word>& words, Test is_file) {
  const auto found = std::ranges::find_if(words, is_file, &Word::text);
  if (found == words.end()) return "";
  const std::string path = expanded_path(found->text);
  words.erase(found);
  return path;
}

Picture picture_named(Session& session, std::span<const Word> words, const PictureOptions& options) {
  Database& database = session.database();
  if (words.empty() && !session.has_result()) {
    std::ignore = session.model();
    return picture_of(database, database.query("MATCH (g:Graph {role: 'main'}) RETURN g").rows, options);
  }
  if (words.empty()) return picture_of(database, session.result().rows, options);
  if (names_row(words)) return picture_of(database, {&row_named(session, words), 1}, options);
  if (words.size() > 1) return picture_of(database, subgraph_named(session, words), options);
  const List row{piece_named(database, session.model(), words[0].text)};
  return picture_of(database, {&row, 1}, options);
}

}  // namespace

void show_picture(Session& session, const Arguments& arguments) {
  PictureOptions options;
  std::vector<Word> words = arguments.take(0, SIZE_MAX, picture_options(options));
  const std::string path = take_file(words, [](const std::string& word) {
    return is_picture_path(word) || word.ends_with(".png") || word.ends_with(".pdf");
  });
  if (!path.empty()) check_picture_path(path);
  const Picture picture = picture_named(session, words, options);
  check_picture(picture);
  if (path.empty()) return session.screen.page(picture_lines(picture, session.screen.output()));
  save_picture(picture, path);
  session.screen.report_output().write(
      concat("Drew ", counted(picture.nodes.size(), "node"), " in ", printable(path), ".\n"));
}

void print_pattern(Session& session, const Arguments& arguments) {
  const std::string pattern = pattern_of(session.database(), subgraph_named(session, arguments.take(0, SIZE_MAX)));
  session.screen.output().write(highlighted(pattern, session.screen.output()) + '\n');
  if (session.typist == nullptr) return;
  session.typist->remember(pattern);
  session.screen.remark("Press Up to edit it.");
}

void export_model(Session& session, const Arguments& arguments) {
  bool no_weights = false;
  const std::vector options{flag("--no-weights", "", no_weights)};
  std::vector<Word> words = arguments.take(1, SIZE_MAX, options);
  const std::string path = take_file(words, [](const std::string& word) {
    return ascii_lower(word).ends_with(".onnx") || ascii_lower(word).ends_with(".onnxtxt");
  });
  if (path.empty()) fail_usage(".export wants a file whose name ends in .onnx or .onnxtxt");
  const Subgraph subgraph = subgraph_named(session, words);
  Reporter reporter;
  export_subgraph(session.database(), subgraph, path, reporter, !no_weights);
  session.screen.report_output().write(concat("Wrote ", counted(subgraph.operators.size(), "operator"), " to ",
                                              printable(path), " (", size_text(std::filesystem::file_size(path)),
                                              ").\n"));
}

}  // namespace onnxql::shell
