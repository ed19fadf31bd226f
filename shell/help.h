#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shell/command.h"

namespace onnxql::shell {

[[nodiscard]] std::string program_help(std::span<const std::unique_ptr<Command>> commands);
[[nodiscard]] std::string command_help(Command& command);
[[nodiscard]] std::string options_help(std::span<const Option> options);
[[nodiscard]] std::string indented(std::string_view lines);
// Each spelling of each option: "-e", "--execute". Positional arguments have none.
[[nodiscard]] std::vector<std::string> option_names(std::span<const Option> options);
// Terms on the left and what they mean on the right, indented.
[[nodiscard]] std::string two_columns(std::span<const std::pair<std::string, std::string>> entries);

}  // namespace onnxql::shell
