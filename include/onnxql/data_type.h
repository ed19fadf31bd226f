#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnxql {

// A tensor's element type, numbered as in ONNX. Files may hold codes newer than these.
enum class DataType : std::uint8_t {
  kUndefined,
  kFloat,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kDouble,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3Fn,
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
};
inline constexpr int kDataTypeCount = static_cast<int>(DataType::kInt2) + 1;

// ONNX's text name ("float16"), or empty for a code that this version does not know.
[[nodiscard]] std::string_view name_of(DataType type);
[[nodiscard]] std::optional<DataType> data_type_named(std::string_view name);
// A code from a file. Codes that no byte holds become kUndefined.
[[nodiscard]] DataType data_type_coded(std::int64_t code);
// The size of one element; 0 for strings and unknown codes.
[[nodiscard]] int bits_of(DataType type);
[[nodiscard]] bool is_floating(DataType type);
[[nodiscard]] bool is_integer(DataType type);
[[nodiscard]] bool is_signed_integer(DataType type);
[[nodiscard]] bool is_complex(DataType type);

}  // namespace onnxql
