#include "shell/interactive/completion.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "base/text.h"
#include "onnxql/inspect.h"
#include "onnxql/syntax.h"
#include "shell/interactive/dot_commands.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Kind = Lexeme::Kind;

// Gathers the names that begin like what is typed. Case counts only where that leaves any.
class Offers {
 public:
  Offers(std::size_t begin, std::string_view typed) : begin_(begin), typed_(typed) {}

  // With `anywhere`, also those that hold it further on.
  void add(std::span<const std::string> names, std::string_view suffix = "", bool anywhere = false) {
    for (const std::string& name : names) {
      const bool fits = equal_ignoring_case(std::string_view(name).substr(0, typed_.size()), typed_) ||
                        (anywhere && name.contains(typed_));
      if (fits && printable(name) == name && seen_.insert(name).second) {
        choices_.push_back({name, name.ends_with('/') ? "" : std::string(suffix)});
      }
    }
  }

  [[nodiscard]] bool empty() const { return choices_.empty(); }
  [[nodiscard]] const std::string& typed() const { return typed_; }

  // Each of `escaped` gets a backslash.
  Completions finish(std::string_view escaped = "") {
    const auto differs = [&](const Completions::Choice& choice) { return !choice.text.starts_with(typed_); };
    if (!std::ranges::all_of(choices_, differs)) std::erase_if(choices_, differs);
    for (auto& [text, suffix] : choices_) {
      for (std::size_t at = 0; (at = text.find_first_of(escaped, at)) != std::string::npos; at += 2)
        text.insert(at, "\\");
    }
    return {begin_, std::move(choices_)};
  }

 private:
  std::size_t begin_;
  std::string typed_;
  std::set<std::string> seen_;
  std::vector<Completions::Choice> choices_;
};

Names paths_like(const std::string& typed) {
  const std::string folder = typed.substr(0, typed.rfind('/') + 1);
  Names paths;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : expanded_path(folder), ignored)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') || typed.size() > folder.size())
      paths.push_back(folder + name + (entry.is_directory(ignored) ? "/" : ""));
  }
  std::ranges::sort(paths);
  return paths;
}

// The lexemes of a text. A place outside them has an empty word.
class Words {
 public:
  explicit Words(std::string_view text) : text_(text), lexemes_(tokenize(text)) {}

  [[nodiscard]] std::size_t size() const { return lexemes_.size(); }
  [[nodiscard]] const Lexeme& at(std::size_t i) const { return lexemes_[i]; }
  [[nodiscard]] bool is_name(std::size_t i) const { return i < size() && at(i).kind == Kind::kName; }
  std::string_view operator[](std::size_t i) const {
    return i < size() ? text_.substr(at(i).begin, at(i).end - at(i).begin) : "";
  }

  // The first word of the dotted name that ends with word `last`.
  [[nodiscard]] std::size_t name_start(std::size_t last) const {
    while ((*this)[last - 1] == "." && is_name(last - 2)) last -= 2;
    return last;
  }
  [[nodiscard]] std::string name_from(std::size_t first) const {
    std::string name((*this)[first]);
    for (; (*this)[first + 1] == "." && is_name(first + 2); first += 2) name += concat('.', (*this)[first + 2]);
    return name;
  }
  // The bracket that is open before word `i`, or SIZE_MAX.
  [[nodiscard]] std::size_t opener(std::size_t i) const {
    for (int depth = 0; i-- > 0;) {
      const std::string_view word = (*this)[i];
      if (word == ")" || word == "]" || word == "}") ++depth;
      if ((word == "(" || word == "[" || word == "{") && depth-- == 0) break;
    }
    return i;
  }
  // The op type that the property map at `brace` belongs to; empty for other braces.
  [[nodiscard]] std::string owner_of_map(std::size_t brace) const {
    if ((*this)[brace] != "{") return "";
    const std::size_t last = (*this)[brace - 1] == ")" ? opener(brace - 1) - 1 : brace - 1;
    return is_name(last) ? name_from(name_start(last)) : "";
  }

 private:
  std::string_view text_;
  std::vector<Lexeme> lexemes_;
};

class SessionCompleter {
 public:
  explicit SessionCompleter(Session& session) : session_(session) {}

  Completions operator()(std::string_view text, std::size_t cursor) {
    const std::string_view before = text.substr(0, cursor);
    return trimmed(before).starts_with('.') && !before.contains('\n') ? in_command(before) : in_statement(text, cursor);
  }

 private:
  Completions in_command(std::string_view line) {
    std::vector<Word> words = words_of(line);
    if (words.back().end < line.size()) words.push_back({.begin = line.size()});
    const Word& word = words.back();
    Offers offers(word.begin + (word.quoted ? 1 : 0), word.text);
    const std::string suffix = concat(line.substr(word.begin, word.quoted ? 1 : 0), ' ');
    if (words.size() == 1) {
      offers.add(dot_commands() | std::views::transform(&DotCommand::name) | std::ranges::to<Names>(), suffix);
    } else if (const DotCommand* command = find_dot_command(words[0].text)) {
      add_arguments(offers, command->takes, suffix);
    }
    return offers.finish(word.quoted ? "\\'\"" : "\\'\" ");
  }

  void add_arguments(Offers& offers, DotCommand::Takes takes, std::string_view suffix) {
    using enum DotCommand::Takes;
    if (takes == kTopic) offers.add(help_topics(), suffix);
    if (takes == kFormat) offers.add(row_formats(), suffix);
    if (takes == kScript) offers.add(shipped_scripts(), suffix);
    if (takes == kOperator) add_op_types(offers, suffix);
    if (takes == kPiece && session_.sole_model())
      offers.add(piece_names(session_.database(), session_.model()), suffix, true);
    if (takes == kPath || takes == kScript || (takes == kPiece && offers.empty()))
      offers.add(paths_like(offers.typed()), suffix);
    for (std::size_t model = 0; takes == kModel && model < session_.database().size(); ++model) {
      offers.add(Names{session_.name_of(model)}, suffix);
    }
  }

  // Those of the open models; the rest of ONNX's only if none of these fits.
  void add_op_types(Offers& offers, std::string_view suffix) {
    using namespace std::chrono_literals;
    if (std::exchange(revision_, session_.revision()) != session_.revision()) {
      Observer silent;
      op_types_ = session_.op_types(silent, 500ms) | std::views::keys | std::ranges::to<Names>();
      std::ranges::sort(op_types_);
    }
    offers.add(op_types_, suffix);
    if (offers.empty()) offers.add(known_operators(), suffix);
  }

  Completions in_statement(std::string_view text, std::size_t cursor) {
    const Words words(text);
    // The word that the cursor is in or behind, or else the place between words where one would begin.
    std::size_t here = 0;
    while (here < words.size() && words.at(here).end < cursor) ++here;
    std::size_t begin = cursor;
    if (here < words.size() && words.at(here).begin < cursor) {
      const bool is_symbol = words.at(here).kind == Kind::kSymbol;
      if (is_symbol) ++here;
      if (!is_symbol) begin = words.at(here).begin;
    }
    const std::string_view typed = text.substr(begin, cursor - begin);
    if (typed.starts_with('\'') || typed.starts_with('"')) {
      Offers offers(begin + 1, typed.substr(1));
      const bool is_script = equal_ignoring_case(words[here - 1], "INCLUDE");
      add_arguments(offers, is_script ? DotCommand::Takes::kScript : DotCommand::Takes::kPiece, typed.substr(0, 1));
      return offers.finish("\\'\"");
    }
    if (typed.starts_with('$')) {
      Offers offers(begin + 1, typed.substr(1));
      offers.add(session_.parameters().entries | std::views::keys | std::ranges::to<Names>());
      return offers.finish();
    }
    Offers offers(begin, typed);
    const std::string owner = words.owner_of_map(words.opener(here));
    if (words[here - 1] == ".") {
      const std::size_t first = words.name_start(here);
      Offers qualified(words.at(std::min(first, here - 1)).begin,
                       text.substr(0, cursor).substr(words.at(std::min(first, here - 1)).begin));
      if (words[first - 1] == ":" || words[first] == "com" || words[first] == "ai") add_op_types(qualified, "");
      if (!qualified.empty()) return qualified.finish();
      add_members(offers, words, here - 2);
    } else if (!owner.empty() && (words[here - 1] == "{" || words[here - 1] == ",")) {
      add_attributes(offers, owner, ": ");
      if (!typed.empty() || offers.empty()) offers.add(vocabulary().properties, ": ");
    } else if (words[here - 1] == ":" && words[words.opener(here)] != "{") {
      offers.add(vocabulary().labels);
      offers.add(defined_names());
      add_op_types(offers, "");
    } else {
      add_any(offers, words, typed.empty() ? SIZE_MAX : here);
    }
    return offers.finish();
  }

  void add_attributes(Offers& offers, const std::string& op, std::string_view suffix) {
    offers.add(attribute_names(session_.database(), session_.sole_model(), op), suffix);
  }

  // The attributes of the operators that the variable is declared as, and then properties.
  void add_members(Offers& offers, const Words& words, std::size_t variable) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (words[i] != words[variable] || words[i + 1] != ":") continue;
      for (std::size_t label = i + 2; words.is_name(label); label += 2) {
        if (words[label - 1] != ".") add_attributes(offers, words.name_from(label), "");
        if (words[label + 1] != "|" && words[label + 1] != ".") break;
      }
    }
    offers.add(vocabulary().properties);
  }

  // `own` is the word that is being typed.
  void add_any(Offers& offers, const Words& words, std::size_t own) {
    const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
    for (std::size_t i = 0; i < words.size(); ++i) {
      const bool is_member = words[i - 1] == "." || (words[i + 1] == ":" && words[words.opener(i)] == "{");
      if (i != own && words.is_name(i) && !is_member && words[i + 1] != "(" && !is_upper(words[i][0]))
        offers.add(Names{std::string(words[i])});
    }
    const bool begins_statement = words.size() == 0 || own == 0 || words[own - 1] == ";";
    Names keywords = vocabulary().keywords;
    if (begins_statement)
      keywords = {"CREATE",  "DEFAULT", "DEFINE", "EXPLAIN", "INCLUDE", "MATCH", "OPTIONAL",
                  "PROFILE", "REPEAT",  "RETURN", "RULE",    "UNWIND",  "WHY",   "WITH"};
    if (!offers.typed().empty() && std::ranges::none_of(offers.typed(), is_upper))
      std::ranges::transform(keywords, keywords.begin(), ascii_lower);
    if (!begins_statement) {
      offers.add(defined_names(), "(");
      offers.add(vocabulary().functions, "(");
    }
    offers.add(keywords, " ");
    if (!begins_statement) add_op_types(offers, "(");
  }

  [[nodiscard]] Names defined_names() const { return definition_names(session_.database()); }

  Session& session_;
  std::size_t revision_ = SIZE_MAX;
  Names op_types_;
};

}  // namespace

Completer make_completer(Session& session) { return SessionCompleter(session); }

}  // namespace onnxql::shell
