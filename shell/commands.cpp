#include "shell/commands.h"

namespace onnxql::shell {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(shell_command());
  commands.push_back(query_command());
  commands.push_back(rewrite_command());
  commands.push_back(index_command());
  commands.push_back(audit_command());
  commands.push_back(scripts_command());
  commands.push_back(diff_command());
  commands.push_back(completion_command());
  return commands;
}

}  // namespace onnxql::shell
