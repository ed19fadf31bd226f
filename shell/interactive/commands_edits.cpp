// Commands that review, take back and save edits.

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "shell/diff_report.h"
#include "shell/interactive/dot_commands.h"
#include "shell/layout.h"
#include "shell/reporter.h"
#include "shell/rewrite_report.h"

namespace onnxql::shell {
namespace {

std::vector<std::size_t> edited_in_use(Session& session) {
  std::vector<std::size_t> models = session.workspace().edited();
  std::erase_if(models, [&](std::size_t model) { return session.in_use().value_or(model) != model; });
  return models;
}

void say(Session& session, std::string_view line) { session.screen.report_output().write(concat(line, '\n')); }

}  // namespace

void print_diff(Session& session, const Arguments& arguments) {
  bool no_weights = false;
  const std::vector options{flag("--no-weights", "", no_weights)};
  const std::vector<Word> words = arguments.take(0, 2, options);
  Database& database = session.database();
  const Output& output = session.screen.output();
  std::vector<std::string> lines;
  // The totals come first, where paging leaves them in sight.
  const auto add = [&](const std::string& title, const Diff& found) {
    if (session.screen.mode.starts_with("json")) return append_json(lines.emplace_back(), found.to_value());
    lines.push_back(output.styled(Style::kBold, printable(title)));
    lines.push_back(diff_totals(found));
    lines.append_range(diff_lines(found, output));
  };
  if (const Reporter progress; words.size() == 2) {
    const std::size_t before = session.model_named(words[0].text);
    const std::size_t after = session.model_named(words[1].text);
    add(concat(database.path(before), " -> ", database.path(after)),
        diff(database, before, database, after, {.weights = !no_weights}));
  } else {
    for (const std::size_t model :
         words.empty() ? edited_in_use(session) : std::vector{session.model_named(words[0].text)}) {
      add(database.path(model), diff_edits(database, model, {.weights = !no_weights}));
    }
  }
  if (lines.empty()) return say(session, "There are no edits.");
  session.screen.page(std::move(lines));
}

void undo_edit(Session& session, const Arguments& arguments) {
  constexpr std::size_t kShown = 70;
  std::ignore = arguments.take(0, 0);
  const std::optional<Script> script = session.undo();
  if (!script)
    fail_usage(session.journal().has_edits() ? "what was saved in place cannot be undone" : "there is nothing to undo");
  std::vector<std::string> words;
  for (const Word& word : words_of(script->text))
    words.push_back(script->text.substr(word.begin, word.end - word.begin));
  say(session, "Undid " + cut(printable(script->name.starts_with("std:") ? script->name : join(words, " ")), kShown));
}

void verify_edits(Session& session, const Arguments& arguments) {
  VerifyOptions options;
  bool customised = false;
  std::ignore = arguments.take(0, 0, verify_options(options, customised));
  if (edited_in_use(session).empty()) return say(session, "There are no edits to verify.");
  Reporter reporter;
  for (const ModelReport& report : session.workspace().verify(options, reporter, session.in_use())) {
    write_report(report, session.screen.report_output());
  }
  // An error, so that a script does not go on to save.
  if (reporter.failures() > 0) fail_model(counted(reporter.failures(), "model"), " did not pass");
}

void save_models(Session& session, const Arguments& arguments) {
  std::string weights;
  const std::vector options{choice_option("--weights", "", {"keep", "embed", "external"}, weights)};
  const std::vector<Word> words = arguments.take(0, 1, options);
  if (!words.empty() && ascii_lower(words[0].text).ends_with(".oql")) return save_script(session, arguments);
  if (session.database().size() == 0) std::ignore = session.model();
  Destination destination = words.empty() ? Destination::in_place() : Destination::at(expanded_path(words[0].text));
  destination.weights = weights_named(weights);
  Reporter reporter;
  const std::size_t edited = session.workspace().edited().size();
  std::vector<ModelReport> reports = session.workspace().save(destination, reporter, session.in_use());
  if (session.workspace().edited().size() != edited) session.outdate_result();
  session.note_failures(reporter.failures());
  std::erase_if(reports, [](const ModelReport& report) { return report.output.empty(); });
  if (reports.size() == 1) return say(session, concat("Wrote ", printable(reports[0].output), '.'));
  if (reports.empty())
    return say(session, reporter.failures() == 0 ? "There are no edits to save." : "Nothing was written.");
  say(session, concat("Wrote ", counted(reports.size(), "model"),
                      words.empty() ? " in place" : " to " + printable(destination.path), '.'));
}

void save_script(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  const std::string path = words.empty() ? "" : expanded_path(words[0].text);
  const std::string script =
      session.journal().script((std::filesystem::current_path() / path).remove_filename().string());
  if (script.empty()) fail_usage("there are no edits or definitions to make a script of");
  if (path.empty()) return session.screen.output().write(script);
  session.options().check_text_target(path);
  write_file(path, [&](Output& file) { file.write(script); });
  say(session, concat("Wrote ", printable(path), ", for: onnxql rewrite SOURCE -f ", printable(path), " -o OUT"));
}

}  // namespace onnxql::shell
