#include <string>
#include <vector>

#include "shell/command_line.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(onnxql::shell::run_command_line(arguments));
}
