#pragma once

#include <cstdint>

namespace onnxql {

// Where a saved model keeps its tensors of more than 1 KiB.
enum class Weights : std::uint8_t {
  kKeep,      // Where they were, unless the file would pass 2 GB.
  kEmbed,     // In the model's file. Fails past 2 GB.
  kExternal,  // In data files beside it.
};

}  // namespace onnxql
