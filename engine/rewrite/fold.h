#pragma once

#include "storage/model.h"

namespace onnxql {

// Whether `fold` would accept this operator: it is not random, all that it reads is Const, and its results are tensors
// that stay within the limit as far as their types tell. False for any other vertex.
[[nodiscard]] bool foldable(const Model& model, VertexId v);

}  // namespace onnxql
