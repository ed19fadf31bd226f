#pragma once

#include <optional>

#include "storage/model.h"
#include "storage/type.h"

namespace onnxql {

// Whether `fold` would accept this operator: it is not random, all that it reads is Const, and its results are tensors
// that stay within the limit as far as their types tell. False for any other vertex.
[[nodiscard]] bool foldable(const Model& model, VertexId v);

// The memory that a tensor takes, counted up to a little past the limit of `fold`. Nothing if the type does not tell.
[[nodiscard]] std::optional<std::uint64_t> bytes_to_hold(const Type& type);

}  // namespace onnxql
