#pragma once

#include <vector>

#include "storage/model.h"

namespace onnxql {

// By vertex: whether it depends on itself.
[[nodiscard]] std::vector<bool> vertices_on_cycles(const Model& model);

}  // namespace onnxql
