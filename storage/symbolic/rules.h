#pragma once

#include "storage/symbolic/operands.h"

// What ONNX's inference functions cannot work out, because they do no arithmetic on symbols. Both take any operator of
// the standard domain, valid or not.
namespace onnxql {

// The shape of the first output, with unknown Dims where there is nothing to add. Nothing if there is no rule.
[[nodiscard]] std::optional<Shape> symbolic_sizes(const Operands& operands);
// The `count` elements of a first output that is a scalar or vector of integers or booleans; else any other number.
[[nodiscard]] Shape symbolic_elements(const Operands& operands, DataType dtype, std::size_t count);

}  // namespace onnxql
