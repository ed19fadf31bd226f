#include "engine/verify/numbers.h"

#include <array>
#include <bit>
#include <cmath>

#include "base/small_float.h"
#include "base/text.h"

namespace onnxql {

void append_number(TensorData& data, double number) {
  constexpr double kLargestInteger = 9e18;
  const DataType type = data.dtype;
  if (bits_of(type) < 8 || is_complex(type)) fail_model("cannot make values of the type ", name_of(type));
  std::uint64_t bits = 0;
  if (type == DataType::kFloat) {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(number));
  } else if (type == DataType::kDouble) {
    bits = std::bit_cast<std::uint64_t>(number);
  } else if (is_floating(type)) {
    bits = encode_small_float(number, type);
  } else if (type == DataType::kBool) {
    bits = number != 0 ? 1 : 0;
  } else if (std::abs(number) < kLargestInteger) {
    bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(number));
  }
  data.bytes.append(std::bit_cast<std::array<char, sizeof bits>>(bits).data(), bits_of(type) / 8);
}

TensorData nudged(TensorData data) {
  if (data.dtype != DataType::kFloat && data.dtype != DataType::kDouble) return data;
  const Numbers numbers(data);
  for (std::uint64_t i = 0; i < numbers.size(); ++i) {
    char& lowest = data.bytes[byte_count(i, data.dtype)];
    if (std::trunc(numbers[i]) != numbers[i]) lowest = static_cast<char>(static_cast<unsigned char>(lowest) ^ 1U);
  }
  return data;
}

TensorData converted(const TensorData& data, DataType type) {
  if (data.dtype == type) return data;
  if (bits_of(data.dtype) == 0 || is_complex(data.dtype))
    fail_model("cannot convert ", name_of(data.dtype), " to ", name_of(type));
  TensorData result{.dtype = type, .dims = data.dims};
  const Numbers numbers(data);
  for (std::uint64_t i = 0; i < numbers.size(); ++i) append_number(result, numbers[i]);
  return result;
}

}  // namespace onnxql
