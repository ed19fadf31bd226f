// Making tensors from values.

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/compare.h"
#include "base/small_float.h"
#include "base/text.h"
#include "storage/onnx_fields.h"
#include "storage/tensor.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

template <class Each>
void for_each_element(const Value& value, std::span<const std::int64_t> dims, Each& each) {
  if (value.is(Kind::kList) != !dims.empty() || (!dims.empty() && std::ssize(value.as_list()) != dims[0])) {
    fail_run("a tensor needs lists of equal lengths");
  }
  if (dims.empty()) {
    each(value);
    return;
  }
  const NestingGuard guard;
  for (const Value& item : value.as_list()) for_each_element(item, dims.subspan(1), each);
}

std::vector<std::int64_t> dims_of(const Value& value) {
  std::vector<std::int64_t> dims;
  for (const Value* level = &value; level != nullptr && level->is(Kind::kList);) {
    dims.push_back(std::ssize(level->as_list()));
    level = level->as_list().empty() ? nullptr : level->as_list().data();
  }
  return dims;
}

[[noreturn]] void fail_element(const Value& element, DataType type) {
  fail_run("a tensor of ", name_of(type), " cannot hold ", to_text(element));
}

std::uint64_t integer_code(const Value& element, DataType type) {
  const int bits = type == DataType::kBool ? 1 : bits_of(type);
  const long double number =
      element.is(Kind::kFloat) ? element.as_double() : static_cast<long double>(element.as_int());
  const long double limit = std::ldexp(1.0L, is_signed_integer(type) ? bits - 1 : bits);
  if (number != std::trunc(number) || number >= limit || number < (is_signed_integer(type) ? -limit : 0))
    fail_element(element, type);
  return number < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number))
                    : static_cast<std::uint64_t>(number);
}

std::uint64_t element_code(const Value& element, DataType type) {
  if (!element.is_number() && !element.is(Kind::kBool)) fail_element(element, type);
  if (!is_floating(type)) return integer_code(element, type);
  const double number = element.as_double();
  if (std::isfinite(number) && !std::isfinite(round_to(number, type))) fail_element(element, type);
  if (type == DataType::kDouble) return std::bit_cast<std::uint64_t>(number);
  if (type == DataType::kFloat) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  return encode_small_float(number, type);
}

}  // namespace

DataType TensorData::natural_type(const Value& value, bool as_stored) {
  DataType type = DataType::kInt64;
  bool fractional = false;
  auto note = [&](const Value& element) {
    if (fractional) return;
    fractional = element.is(Kind::kFloat);
    if (as_stored && element.stored_type() != DataType::kUndefined) {
      type = element.stored_type();
    } else if (!element.is(Kind::kInt)) {
      type = fractional ? DataType::kFloat : element.is(Kind::kBool) ? DataType::kBool : DataType::kString;
    }
    if (element.is_null() || element.kind() > Kind::kString) fail_run("a tensor cannot hold ", kind_name(element));
  };
  for_each_element(value, dims_of(value), note);
  return type;
}

TensorData TensorData::of(const StoredTensor& tensor) {
  TensorData data{.dtype = tensor.dtype(), .dims = tensor.dims()};
  if (tensor.dtype() == DataType::kString) {
    for (const std::string_view text : tensor.strings()) data.strings.emplace_back(text);
  } else {
    data.bytes = tensor.bytes();
  }
  return data;
}

TensorData TensorData::from_value(const Value& value, DataType type) {
  TensorData data{.dtype = type, .dims = dims_of(value)};
  DataType part = type;
  std::vector<std::int64_t> listed_dims = data.dims;
  if (is_complex(type)) {
    if (data.dims.empty() || data.dims.back() != 2) fail_run("a complex number is written as a list of two");
    data.dims.pop_back();
    part = type == DataType::kComplex64 ? DataType::kFloat : DataType::kDouble;
  }
  const auto bits = static_cast<unsigned>(bits_of(part));
  std::uint64_t count = 0;
  auto append = [&](const Value& element) {
    if (type == DataType::kString) {
      if (!element.is(Kind::kString)) fail_element(element, type);
      data.strings.push_back(element.as_string());
      return;
    }
    const std::uint64_t code = element_code(element, part);
    if (bits >= 8) {
      data.bytes.append(reinterpret_cast<const char*>(&code), bits / 8);
      return;
    }
    const std::uint64_t shift = count++ * bits % 8;
    if (shift == 0) data.bytes += '\0';
    data.bytes.back() =
        static_cast<char>(static_cast<unsigned char>(data.bytes.back()) | ((code & ((1U << bits) - 1)) << shift));
  };
  for_each_element(value, listed_dims, append);
  return data;
}

std::string TensorData::record(std::optional<std::string_view> element_fields) const {
  namespace f = fields::tensor;
  std::string out;
  for (const std::int64_t dim : dims) wire::put_integer(out, f::kDims, dim);
  wire::put_integer(out, f::kDataType, static_cast<int>(dtype));
  if (element_fields) return out += *element_fields;
  for (const std::string& text : strings) wire::put_bytes(out, f::kStringData, text);
  if (dtype != DataType::kString) wire::put_bytes(out, f::kRawData, bytes);
  return out;
}

}  // namespace onnxql
