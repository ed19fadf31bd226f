// The table of commands, how a line reaches one, and those that only set something.

#include "shell/interactive/dot_commands.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "shell/help.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

void set_mode(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  if (words.empty())
    return print_note(concat("The mode is ", session.screen.mode, ", of ", join(row_formats(), ", "), '.'));
  choice_option(".mode", "", row_formats(), session.screen.mode).accept(words[0].text);
}

void set_output(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  const std::string path = words.empty() || words[0].text == "stdout" ? "" : expanded_path(words[0].text);
  if (!path.empty()) session.options().check_text_target(path);
  session.screen.redirect(path);
  if (!path.empty()) session.screen.remark(concat("Results go to ", printable(path), " until .output is given alone."));
}

void set_page_size(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  session.screen.chosen_page_size =
      words.empty() ? std::nullopt : std::optional(parse_count(words[0].text, ".maxrows"));
}

void show_more(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  std::string extent;
  if (!words.empty()) choice_option(".more", "", {"all"}, extent).accept(words[0].text);
  session.screen.more(!extent.empty());
}

void set_parameter(Session& session, const Arguments& arguments) {
  std::string_view text = arguments.text();
  if (text.empty()) {
    Table table{.columns = {"parameter", "value"}};
    for (const auto& [name, value] : session.parameters().entries)
      table.rows.push_back({Value::string(name), Value::string(to_text(value))});
    return session.screen.page(std::move(table));
  }
  if (text.starts_with('$')) text.remove_prefix(1);
  const std::string name(text.substr(0, text.find_first_of(" \t=")));
  std::string_view value = trimmed(text.substr(name.size()));
  if (name.empty() || value.empty()) fail_usage(".param wants a name and a value");
  if (value.starts_with('=')) value = trimmed(value.substr(1));
  session.set_parameter(name, parse_parameter(value));
}

void read_file(Session& session, const Arguments& arguments) {
  static int depth = 0;
  const Script script = read_script(expanded_path(arguments.take(1, 1)[0].text));
  if (depth >= limits::kIncludeNesting) fail_usage(".read is nested more than ", limits::kIncludeNesting, " deep");
  const std::unique_ptr<int, void (*)(int*)> level(&++depth, [](int* count) { --*count; });
  run_entries(session, script);
}

void quit(Session& session, const Arguments& arguments) {
  std::ignore = arguments.take(0, 0);
  session.ended = session.may_drop_edits("Leave");
}

using enum DotCommand::Takes;

constexpr auto kCommands = std::to_array<DotCommand>({
    {".help", "[TOPIC]", "Explain a clause or a command, with examples", ".help replace\n.help .save", kTopic,
     print_help},
    {".open", "SOURCE...", "Add models, folders or catalogs to those that are open",
     ".open model.onnx\n.open zoo/ more.db", kPath, open_models},
    {".close", "", "Close all models; definitions stay", "", kNothing, close_models},
    {".models", "[TEXT]", "List the open models, or those with TEXT in their paths", "", kNothing, list_models},
    {".use", "[MODEL]", "Work on one model; alone, on all again",
     ".use resnet50    its name, or a part of its path\n.use 3           its number in .models", kModel, use_model},
    {".summary", "[MODEL]", "Inputs, outputs, parameters and a chart of operators", "", kModel, print_summary},
    {".schema", "OP", "An operator's inputs, attributes and defaults at this opset",
     ".schema Conv\n.schema ai.onnx.ml.Scaler", kOperator, print_schema},
    {".show", "[PART] [FILE]", "Draw the last result, or a part, with its neighbours",
     ".show                    the last result; before the first, the whole model\n"
     ".show 2 match.svg        its second row, as .svg, .html, .dot or .txt\n"
     ".show conv1              a tensor or operator\n"
     ".show pool1 relu3        all from one to the other\n"
     ".show --neighbours 3     more steps around it\n"
     ".show --nodes 1000       more of a large result",
     kPiece, show_picture},
    {".pattern", "[PART]", "Print a call pattern that matches a part",
     ".pattern pool1 relu3     from one tensor or operator to another\n"
     ".pattern q k v -> out    from several tensors\n"
     ".pattern 2               a row of the last result; the first by default",
     kPiece, print_pattern},
    {".export", "[PART] FILE", "Save a part as a small model of its own",
     ".export block.onnx                 the first row of the last result\n"
     ".export pool1 relu3 block.onnx     from one tensor or operator to another\n"
     ".export block.onnx --no-weights    constants of more than 1 KiB become inputs",
     kPiece, export_model},
    {".diff", "[MODEL [MODEL]]", "What the edits changed; or how two models differ",
     ".diff\n.diff 1 2\n.diff 1 2 --no-weights", kModel, print_diff},
    {".undo", "", "Take back the last edit", "", kNothing, undo_edit},
    {".verify", "[OPTIONS]", "Compare edited models with their files in ONNX Runtime",
     ".verify\n.verify --dim sequence=128 --tolerance 1e-3", kNothing, verify_edits},
    {".save", "[FILE_OR_DIR]", "Write the models there; alone, over their own files",
     ".save fused.onnx\n.save fused/\n.save big.onnx --weights external    or embed", kPath, save_models},
    {".script", "[FILE]", "The edits so far, as a script for 'onnxql rewrite'", ".script\n.script fuse.oql", kPath,
     save_script},
    {".read", "FILE", "Run the statements and commands of a file, or of std:NAME",
     ".read rules.oql\n.read std:simplify", kScript, read_file},
    {".param", "[NAME VALUE]", "Set $NAME; alone, list the parameters", ".param width 512\n.param ops ['Relu', 'Clip']",
     kNothing, set_parameter},
    {".mode", "[FORMAT]", "Print rows as table, csv, json, jsonl or markdown", "", kFormat, set_mode},
    {".output", "[FILE]", "Send results to a file; alone, back to the screen", "", kPath, set_output},
    {".more", "[all]", "Go on with what was cut short", "", kNothing, show_more},
    {".maxrows", "[N]", "Rows on a page: 0 for all; alone, as many as fit", "", kNothing, set_page_size},
    {".quit", "", "Leave, as Ctrl-D does", "", kNothing, quit},
});

void run_command(Session& session, std::string_view line) {
  if (line.ends_with(';')) line.remove_suffix(1);
  const std::string_view name = line.substr(0, line.find_first_of(" \t"));
  const DotCommand* command = find_dot_command(name);
  if (command == nullptr) {
    std::vector<std::string> names;
    for (const DotCommand& known : kCommands) names.emplace_back(known.name);
    const std::string nearest = suggest(name, names);
    throw Error(Error::Stage::kUsage, concat("unknown command ", in_quotes(name)), {},
                nearest.empty() ? ".help lists them" : nearest);
  }
  const Arguments arguments(command->name, trimmed(line.substr(name.size())));
  if (arguments.text() == "--help") return print_help(session, {".help", command->name});
  command->run(session, arguments);
}

}  // namespace

std::vector<Word> Arguments::take(std::size_t least, std::size_t most, std::span<const Option> options) const {
  const std::string see_help = concat("see .help ", name_);
  const std::vector<Word> words = words_of(text_);
  std::vector<Word> rest;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->quoted || !word->text.starts_with("--")) {
      rest.push_back(*word);
      continue;
    }
    const std::string name = word->text.substr(0, word->text.find('='));
    const auto option = std::ranges::find(options, name, &Option::names);
    if (option == options.end()) {
      const std::string nearest = suggest(name, option_names(options));
      throw Error(Error::Stage::kUsage, concat("unknown option ", in_quotes(name)), {},
                  nearest.empty() ? see_help : nearest);
    }
    const bool value_follows = !option->value_name.empty() && name == word->text;
    if (value_follows && ++word == words.end()) fail_usage(name, " wants ", option->value_name);
    option->accept(value_follows ? word->text : word->text.substr(word->text.find('=') + 1));
  }
  if (rest.size() < least)
    throw Error(Error::Stage::kUsage, concat(name_, " wants ", find_dot_command(name_)->arguments), {}, see_help);
  if (rest.size() > most)
    throw Error(Error::Stage::kUsage, concat("one argument too many: ", in_quotes(rest[most].text)), {}, see_help);
  return rest;
}

std::span<const DotCommand> dot_commands() { return kCommands; }

const DotCommand* find_dot_command(std::string_view name) {
  if (name.starts_with('.')) name.remove_prefix(1);
  const std::string wanted = concat('.', name == "exit" ? "quit" : name);
  const auto* exact = std::ranges::find(kCommands, wanted, &DotCommand::name);
  if (exact != kCommands.end()) return exact;
  const auto begins = [&](const DotCommand& command) { return command.name.starts_with(wanted); };
  return std::ranges::count_if(kCommands, begins) == 1 ? std::ranges::find_if(kCommands, begins) : nullptr;
}

void run_entry(Session& session, const Entry& entry, const std::string& source) {
  try {
    if (entry.is_command) {
      run_command(session, entry.text);
    } else {
      session.run({entry.text, source});
    }
    session.screen.output().flush();
  } catch (Error& error) {
    // Places count from the beginning of the source.
    SourceSpan& span = error.span;
    if (entry.is_command && !source.empty() && !span.script)
      span = {std::make_shared<Script>(entry.text, source), 0, static_cast<std::uint32_t>(entry.text.size())};
    if (span.script && span.script->text == entry.text && !source.empty()) {
      const auto lines = static_cast<std::uint32_t>(entry.first_line);
      span = {std::make_shared<Script>(std::string(lines, '\n') + entry.text, source), span.begin + lines,
              span.end + lines};
    }
    throw;
  }
}

void run_entries(Session& session, const Script& script) {
  for (const Entry& entry : entries_of(script.text)) {
    if (!session.ended) run_entry(session, entry, script.name);
  }
}

}  // namespace onnxql::shell
