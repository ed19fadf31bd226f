#include "onnxql/data_type.h"

#include <array>

namespace onnxql {
namespace {

enum class Family : std::uint8_t { kOther, kFloating, kSigned, kUnsigned, kComplex };

struct Facts {
  std::string_view name;
  int bits = 0;
  Family family = Family::kOther;
};

using enum Family;
constexpr std::array<Facts, kDataTypeCount> kFacts{{
    {"", 0, kOther},
    {"float", 32, kFloating},
    {"uint8", 8, kUnsigned},
    {"int8", 8, kSigned},
    {"uint16", 16, kUnsigned},
    {"int16", 16, kSigned},
    {"int32", 32, kSigned},
    {"int64", 64, kSigned},
    {"string", 0, kOther},
    {"bool", 8, kOther},
    {"float16", 16, kFloating},
    {"double", 64, kFloating},
    {"uint32", 32, kUnsigned},
    {"uint64", 64, kUnsigned},
    {"complex64", 64, kComplex},
    {"complex128", 128, kComplex},
    {"bfloat16", 16, kFloating},
    {"float8e4m3fn", 8, kFloating},
    {"float8e4m3fnuz", 8, kFloating},
    {"float8e5m2", 8, kFloating},
    {"float8e5m2fnuz", 8, kFloating},
    {"uint4", 4, kUnsigned},
    {"int4", 4, kSigned},
    {"float4e2m1", 4, kFloating},
    {"float8e8m0", 8, kFloating},
    {"uint2", 2, kUnsigned},
    {"int2", 2, kSigned},
}};

const Facts& facts(DataType type) {
  const auto code = static_cast<std::size_t>(type);
  return kFacts[code < kFacts.size() ? code : 0];
}

}  // namespace

std::string_view name_of(DataType type) { return facts(type).name; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (int code = 1; code < kDataTypeCount; ++code) {
    if (kFacts[code].name == name) return static_cast<DataType>(code);
  }
  return std::nullopt;
}

DataType data_type_coded(std::int64_t code) {
  return code > 0 && code <= UINT8_MAX ? static_cast<DataType>(code) : DataType::kUndefined;
}

int bits_of(DataType type) { return facts(type).bits; }
bool is_floating(DataType type) { return facts(type).family == kFloating; }
bool is_integer(DataType type) { return facts(type).family == kSigned || facts(type).family == kUnsigned; }
bool is_signed_integer(DataType type) { return facts(type).family == kSigned; }
bool is_complex(DataType type) { return facts(type).family == kComplex; }

}  // namespace onnxql
