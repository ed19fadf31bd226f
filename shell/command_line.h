#pragma once

#include <span>
#include <string>

#include "shell/command.h"

namespace onnxql::shell {

// Runs the subcommand that the arguments name, and reports whatever stops it.
[[nodiscard]] Status run_command_line(std::span<const std::string> arguments);

}  // namespace onnxql::shell
