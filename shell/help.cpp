#include "shell/help.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

std::size_t help_width() {
  constexpr std::size_t kNarrowest = 60;
  constexpr std::size_t kWidest = 100;
  return standard_output().is_terminal() ? std::clamp(standard_output().width(), kNarrowest, kWidest) : kWidest;
}

std::string term_of(const Option& option) {
  if (!option.names.starts_with('-')) return option.names + (option.value_name == "..." ? "..." : "");
  return join(option_names({&option, 1}), ", ") + (option.value_name.empty() ? "" : " ") + option.value_name;
}

}  // namespace

std::string indented(std::string_view lines) {
  std::string out;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const auto line : std::views::split(lines, '\n')) out += concat("  ", std::string_view(line), '\n');
  return out;
}

std::vector<std::string> option_names(std::span<const Option> options) {
  std::vector<std::string> names;
  for (const Option& option : options) {
    if (!option.names.starts_with('-')) continue;
    for (const auto name : std::views::split(option.names, ',')) names.emplace_back(std::string_view(name));
  }
  return names;
}

std::string two_columns(std::span<const std::pair<std::string, std::string>> entries) {
  constexpr std::size_t kWidestTerm = 28;
  std::size_t width = 0;
  for (const auto& [term, meaning] : entries) {
    if (display_width(term) <= kWidestTerm) width = std::max(width, display_width(term));
  }
  std::string out;
  for (const auto& [term, meaning] : entries) {
    std::string_view left = term;
    if (display_width(term) > width) out += concat("  ", std::exchange(left, ""), '\n');
    for (const std::string& line : wrapped(meaning, help_width() - width - 4)) {
      out += concat("  ", padded(std::exchange(left, ""), width), "  ", line, '\n');
    }
  }
  return out;
}

std::string program_help(std::span<const std::unique_ptr<Command>> commands) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::string examples;
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    entries.emplace_back(help.name, help.summary);
    examples += indented(help.examples.substr(0, help.examples.find('\n')));
  }
  return concat("Search and rewrite ONNX models with a Cypher-like language.\n\n",
                "Usage: onnxql [SOURCE...]           the interactive shell\n",
                "       onnxql COMMAND [ARGUMENTS]   'onnxql COMMAND --help' lists them\n",
                "       onnxql --version\n\n",
                "A SOURCE is a model (.onnx, .onnxtxt), a folder of models, or a catalog made by 'index'.\n\n",
                "Commands:\n", two_columns(entries), "\nExamples:\n", examples,
                "\nExit status: 0 done, 1 findings or differences, 2 a wrong call or script, 3 some model failed.\n");
}

std::string options_help(std::span<const Option> options) {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const Option& option : options) entries.emplace_back(term_of(option), option.help);
  return two_columns(entries);
}

std::string command_help(Command& command) {
  const Command::Help help = command.help();
  const std::vector<Option> options = command.options();
  std::string usage = concat("Usage: onnxql ", help.name);
  for (const Option& option : options) {
    if (option.required) usage += concat(' ', term_of(option));
    if (!option.required && !option.names.starts_with('-')) usage += concat(" [", term_of(option), ']');
  }
  return concat(help.summary, ".\n\n", usage, " [OPTIONS]\n\n", options_help(options), "\nExamples:\n",
                indented(help.examples));
}

}  // namespace onnxql::shell
