#include <malloc.h>

#include <string>
#include <vector>

#include "shell/command_line.h"

int main(int argc, char** argv) {
  // One model's tensors reuse the memory of the last, since fresh pages cost more than most work on them.
  constexpr int kLargestReused = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestReused);  // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TOP_PAD, 4 * kLargestReused);     // NOLINT(concurrency-mt-unsafe)
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(onnxql::shell::run_command_line(arguments));
}
