#pragma once

#include "storage/model.h"
#include "storage/type.h"

// Sizes, and the values of shape arithmetic, in a form that rewrites can rely on: every one is a number or a symbol,
// and equal symbols are equal at every run. They follow from the inputs and the operators. The names that a file gives
// its dimensions prove nothing, since exporters reuse them freely. After an edit, only what changed is inferred again.
// Pointers last as long as the model.
namespace onnxql {

// Null if the rank is unknown.
[[nodiscard]] const Shape* symbolic_shape(const Model& model, TensorId t);
// The elements of a scalar or short vector of int32, int64 or bool (as 0 and 1). Null for other tensors.
[[nodiscard]] const Shape* symbolic_value(const Model& model, TensorId t);
// The number of operators on the longest path to the tensor, Const aside.
[[nodiscard]] std::uint32_t depth_of(const Model& model, TensorId t);

}  // namespace onnxql
