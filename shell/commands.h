#pragma once

#include <memory>
#include <vector>

#include "shell/command.h"

namespace onnxql::shell {

// Every subcommand, in the order in which help lists them. The first runs when none is named.
[[nodiscard]] std::vector<std::unique_ptr<Command>> all_commands();

[[nodiscard]] std::unique_ptr<Command> shell_command();
[[nodiscard]] std::unique_ptr<Command> query_command();
[[nodiscard]] std::unique_ptr<Command> rewrite_command();
[[nodiscard]] std::unique_ptr<Command> index_command();
[[nodiscard]] std::unique_ptr<Command> audit_command();
[[nodiscard]] std::unique_ptr<Command> scripts_command();
[[nodiscard]] std::unique_ptr<Command> diff_command();
[[nodiscard]] std::unique_ptr<Command> completion_command();

}  // namespace onnxql::shell
