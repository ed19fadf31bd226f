#include "shell/help.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "shell/layout.h"

namespace onnxql::shell {
namespace {

constexpr std::size_t kHelpWidth = 100;

std::string indented(std::string_view lines) {
  std::string out;
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const auto line : std::views::split(lines, '\n')) out += concat("  ", std::string_view(line), '\n');
  return out;
}

}  // namespace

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
    for (const std::string& line : wrapped(meaning, kHelpWidth - width - 4)) {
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

std::string command_help(Command& command) {
  const Command::Help help = command.help();
  std::string usage = concat("Usage: onnxql ", help.name);
  std::vector<std::pair<std::string, std::string>> entries;
  for (const Option& option : command.options()) {
    const bool positional = !option.names.starts_with('-');
    std::string term = option.names + (option.value_name == "..." ? "..." : "");
    if (!positional) {
      term = join(option_names({&option, 1}), ", ") + (option.value_name.empty() ? "" : " ") + option.value_name;
    }
    if (positional || option.required) usage += option.required ? concat(' ', term) : concat(" [", term, ']');
    entries.emplace_back(std::move(term), option.help);
  }
  return concat(help.summary, ".\n\n", usage, " [OPTIONS]\n\n", two_columns(entries), "\nExamples:\n",
                indented(help.examples));
}

}  // namespace onnxql::shell
