#include "storage/type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "storage/onnx_fields.h"
#include "storage/split_messages.h"
#include "storage/tensor.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

namespace f = fields;

DataType dtype_in(std::string_view record, std::uint32_t number) {
  return data_type_coded(static_cast<std::int32_t>(wire::find_varint(record, number).value_or(0)));
}

std::string dtype_text(DataType type) {
  if (type == DataType::kUndefined || !name_of(type).empty()) return std::string(name_of(type));
  return concat("type", static_cast<int>(type));
}

// What a TypeProto is. Of its alternatives the last counts, with all its pieces since any other.
struct Alternative {
  explicit Alternative(std::string_view record) {
    constexpr std::array kAll{f::type::kTensor, f::type::kSparseTensor, f::type::kSequence,
                              f::type::kMap,    f::type::kOptional,     f::type::kOpaque};
    for (const wire::Field& field : wire::Fields(record)) {
      if (!std::ranges::contains(kAll, field.bytes_number())) continue;
      if (std::exchange(number, field.number()) != field.number()) content.clear();
      content += field.bytes;
    }
  }
  [[nodiscard]] bool is_tensor() const { return number == f::type::kTensor || number == f::type::kSparseTensor; }

  std::uint32_t number = 0;
  std::string content;
};

std::string container_text(std::string_view record, int depth) {
  constexpr int kDeepestShown = 16;
  if (depth > kDeepestShown) return "...";
  const Alternative type(record);
  if (type.is_tensor()) return dtype_text(dtype_in(type.content, f::tensor_type::kElement));
  const auto inner = [&](std::uint32_t number) {
    return container_text(joined(type.content, number).value_or(""), depth + 1);
  };
  switch (type.number) {
    case f::type::kSequence:
      return concat("seq(", inner(f::container_type::kElement), ')');
    case f::type::kOptional:
      return concat("optional(", inner(f::container_type::kElement), ')');
    case f::type::kMap:
      return concat("map(", dtype_text(dtype_in(type.content, f::container_type::kMapKey)), ", ",
                    inner(f::container_type::kMapValue), ')');
    case f::type::kOpaque:
      return "opaque";
    default:
      return "";
  }
}

}  // namespace

Shape parse_shape(std::string_view record) {
  Shape shape;
  for (const wire::Field& entry : wire::Fields(record)) {
    if (!entry.is_bytes(f::shape::kDim)) continue;
    Dim& dim = shape.emplace_back();
    for (const wire::Field& field : wire::Fields(entry.bytes)) {
      if (field.is_varint(f::dim::kSize)) dim = {.size = static_cast<std::int64_t>(field.varint)};
      if (field.is_bytes(f::dim::kSymbol)) dim = {.symbol = std::string(field.bytes)};
    }
  }
  return shape;
}

std::string shape_record(const Shape& shape) {
  std::string out;
  for (const Dim& dim : shape) {
    wire::put_bytes(out, f::shape::kDim,
                    dim.size      ? wire::integer_field(f::dim::kSize, *dim.size)
                    : dim.known() ? wire::bytes_field(f::dim::kSymbol, dim.symbol)
                                  : "");
  }
  return out;
}

Value shape_value(const Shape& shape) {
  List dims;
  dims.reserve(shape.size());
  for (const Dim& dim : shape)
    dims.push_back(dim.size ? Value::integer(*dim.size) : dim.known() ? Value::string(dim.symbol) : Value());
  return Value::list(std::move(dims));
}

Type Type::parse(std::string_view record) {
  const Alternative alternative(record);
  if (alternative.number == 0) return {};
  if (!alternative.is_tensor())
    return {.kind = Kind::kContainer, .container = wire::bytes_field(alternative.number, alternative.content)};
  Type type = tensor(dtype_in(alternative.content, f::tensor_type::kElement),
                     joined(alternative.content, f::tensor_type::kShape).transform(parse_shape));
  if (!type.shape) return type.dtype == DataType::kUndefined ? Type() : type;
  for (Dim& dim : *type.shape) {
    if (dim.size < 0) dim.size.reset();
  }
  return type;
}

std::string Type::record() const {
  if (kind != Kind::kTensor) return container;
  std::string content;
  if (dtype != DataType::kUndefined) wire::put_integer(content, f::tensor_type::kElement, static_cast<int>(dtype));
  if (shape) wire::put_bytes(content, f::tensor_type::kShape, shape_record(*shape));
  return wire::bytes_field(f::type::kTensor, content);
}

std::string Type::element_text() const {
  return kind == Kind::kContainer ? container_text(container, 0) : dtype_text(dtype);
}

std::string Type::text() const {
  if (!shape) return known() ? element_text() : "?";
  std::vector<std::string> dims;
  for (const Dim& dim : *shape) dims.push_back(dim.size ? std::to_string(*dim.size) : dim.known() ? dim.symbol : "?");
  return concat(element_text(), '[', join(dims, ","), ']');
}

std::optional<std::vector<std::int64_t>> Type::sizes() const {
  if (!shape) return std::nullopt;
  std::vector<std::int64_t> all;
  for (const Dim& dim : *shape) {
    if (!dim.size) return std::nullopt;
    all.push_back(*dim.size);
  }
  return all;
}

std::optional<std::uint64_t> Type::elements() const {
  const auto all = sizes();
  return all ? element_count(*all) : std::nullopt;
}

std::optional<Type> merge(const Type& preferred, const Type& other) {
  if (!preferred.known() || !other.known()) return preferred.known() ? preferred : other;
  if (preferred.kind != other.kind) return std::nullopt;
  if (preferred.kind == Type::Kind::kContainer) {
    if (preferred.element_text() != other.element_text()) return std::nullopt;
    return preferred.container.size() >= other.container.size() ? preferred : other;
  }
  Type merged = preferred;
  if (merged.dtype == DataType::kUndefined) merged.dtype = other.dtype;
  if (other.dtype != DataType::kUndefined && other.dtype != merged.dtype) return std::nullopt;
  if (!merged.shape) merged.shape = other.shape;
  if (!merged.shape || !other.shape) return merged;
  if (merged.shape->size() != other.shape->size()) return std::nullopt;
  for (std::size_t axis = 0; axis < other.shape->size(); ++axis) {
    Dim& dim = (*merged.shape)[axis];
    const Dim& also = (*other.shape)[axis];
    if (dim.size && also.size && dim.size != also.size) return std::nullopt;
    if (also.size || !dim.known()) dim = also;
  }
  return merged;
}

bool refines(const Type& now, const Type& before) {
  if (!before.known()) return true;
  if (now.kind != before.kind || now.container != before.container) return false;
  if (before.dtype != DataType::kUndefined && now.dtype != before.dtype) return false;
  if (!before.shape) return true;
  return now.shape &&
         std::ranges::equal(*now.shape, *before.shape, [](const Dim& a, const Dim& b) { return !b.known() || a == b; });
}

}  // namespace onnxql
