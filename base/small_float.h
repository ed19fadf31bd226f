#pragma once

#include <cstdint>

#include "onnxql/data_type.h"

// The floating types of 16 bits and fewer.
namespace onnxql {

[[nodiscard]] bool is_small_float(DataType type);
[[nodiscard]] float decode_small_float(std::uint32_t bits, DataType type);
// Rounds to nearest even. Past the type's range comes infinity, or the largest number where the type has none.
[[nodiscard]] std::uint32_t encode_small_float(double value, DataType type);
// The nearest value of any floating type, or infinity past its range. Other types leave `value` as it is.
[[nodiscard]] double round_to(double value, DataType type);

}  // namespace onnxql
