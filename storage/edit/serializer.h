#pragma once

#include <string>

#include "storage/model.h"

namespace onnxql {

// The model as a skeleton whose payloads refer to `model.stores()`. Records that no edit touched keep their bytes, and
// an unedited model gives the skeleton that it was read from. Tensors have the names that `model.name` gives.
[[nodiscard]] std::string skeleton_of(const Model& model);

}  // namespace onnxql
