// libFuzzer's entry points: `onnxql_fuzz --TARGET FOLDER [-FLAG=VALUE]...`, or with files to replay them.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

onnxql::fuzz::Target chosen;

void write_seeds(const std::filesystem::path& folder) {
  for (std::size_t i = 0; i < chosen.seeds.size(); ++i)
    std::ofstream(folder / ("seed-" + std::to_string(i)), std::ios::binary) << chosen.seeds[i];
}

}  // namespace

// libFuzzer itself passes over options that begin with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (onnxql::fuzz::Target& target : onnxql::fuzz::targets()) {
    if (*count > 2 && "--" + target.name == (*arguments)[1]) chosen = std::move(target);
  }
  if (chosen.name.empty()) {
    std::cerr << "usage: onnxql_fuzz --model|--script|--catalog FOLDER_OR_FILE... [-FLAG=VALUE]...\n";
    std::exit(2);
  }
  if (std::filesystem::is_directory((*arguments)[2])) write_seeds((*arguments)[2]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::ignore = chosen.accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
