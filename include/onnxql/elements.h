#pragma once

#include "onnxql/onnxql.h"
#include "onnxql/rewrite.h"

namespace onnxql {

// The elements of an initializer or constant that a result described, dense, however the model stores them. Types of
// less than a byte are packed from the low bits up. Nothing if the model does not hold them.
[[nodiscard]] std::optional<InputTensor> elements_of(Database& database, const Value& description);

}  // namespace onnxql
