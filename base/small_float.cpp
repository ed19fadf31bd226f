#include "base/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxql {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  int mantissa_bits;
  int bias;
  std::uint32_t sign;     // The sign bit, or 0.
  std::uint32_t largest;  // The code of the largest finite number.
  std::uint32_t nan;
  bool has_infinity;

  // E8M0 has neither zero nor subnormal numbers.
  [[nodiscard]] int least_exponent() const { return sign == 0 ? -bias : 1 - bias; }
};

Format format_of(DataType type) {
  switch (type) {
    case DataType::kFloat16:
      return {10, 15, 0x8000, 0x7BFF, 0x7E00, true};
    case DataType::kBfloat16:
      return {7, 127, 0x8000, 0x7F7F, 0x7FC0, true};
    case DataType::kFloat8E4M3Fn:
      return {3, 7, 0x80, 0x7E, 0x7F, false};
    case DataType::kFloat8E4M3Fnuz:
      return {3, 8, 0x80, 0x7F, 0x80, false};
    case DataType::kFloat8E5M2:
      return {2, 15, 0x80, 0x7B, 0x7E, true};
    case DataType::kFloat8E5M2Fnuz:
      return {2, 16, 0x80, 0x7F, 0x80, false};
    case DataType::kFloat4E2M1:
      return {1, 1, 0x8, 0x7, 0x7, false};
    default:
      return {0, 127, 0, 0xFE, 0xFF, false};
  }
}

double magnitude_of(std::uint32_t code, const Format& format) {
  const auto shift = static_cast<unsigned>(format.mantissa_bits);
  const std::uint32_t one = 1U << shift;
  const int exponent = static_cast<int>(code >> shift) - format.bias;
  const std::uint32_t mantissa = (code & (one - 1)) + (exponent < format.least_exponent() ? 0 : one);
  return std::ldexp(mantissa, std::max(exponent, format.least_exponent()) - format.mantissa_bits);
}

}  // namespace

bool is_small_float(DataType type) { return is_floating(type) && bits_of(type) <= 16; }

float decode_small_float(std::uint32_t bits, DataType type) {
  const Format format = format_of(type);
  const std::uint32_t code = bits & ~format.sign;
  const bool infinite = format.has_infinity && code == format.largest + 1;
  if (!infinite && (code > format.largest || (format.nan == format.sign && bits == format.nan))) {
    return std::numeric_limits<float>::quiet_NaN();
  }
  const double magnitude = infinite ? kInfinity : magnitude_of(code, format);
  return static_cast<float>((bits & format.sign) != 0 ? -magnitude : magnitude);
}

double round_to(double value, DataType type) {
  if (type == DataType::kFloat) return static_cast<float>(value);
  if (!is_small_float(type) || !std::isfinite(value) || value == 0) return value;
  const Format format = format_of(type);
  const int step = std::max(std::ilogb(value), format.least_exponent()) - format.mantissa_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
  return std::abs(rounded) > magnitude_of(format.largest, format) ? std::copysign(kInfinity, value) : rounded;
}

std::uint32_t encode_small_float(double value, DataType type) {
  const Format format = format_of(type);
  if (std::isnan(value)) return format.nan;
  const double magnitude = std::abs(round_to(value, type));
  const std::uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isinf(magnitude)) return sign | (format.largest + (format.has_infinity ? 1 : 0));
  if (magnitude == 0) return format.nan == format.sign ? 0 : sign;
  const int exponent = std::max(std::ilogb(magnitude), format.least_exponent());
  const auto mantissa = static_cast<std::uint32_t>(std::ldexp(magnitude, format.mantissa_bits - exponent));
  const std::uint32_t one = 1U << static_cast<unsigned>(format.mantissa_bits);
  return sign | ((static_cast<std::uint32_t>(exponent + format.bias) * one) + mantissa - one);
}

}  // namespace onnxql
