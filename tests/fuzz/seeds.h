#pragma once

#include <string>
#include <vector>

namespace onnxql::fuzz {

// Serialized ModelProtos that hold every kind of record between them.
[[nodiscard]] std::vector<std::string> seed_models();
// Scripts that hold every clause between them.
[[nodiscard]] std::vector<std::string> seed_scripts();

}  // namespace onnxql::fuzz
