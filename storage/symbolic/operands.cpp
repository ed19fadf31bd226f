#include "storage/symbolic/operands.h"

#include <algorithm>

#include "storage/attribute.h"

namespace onnxql {

const Shape* Operands::shape(std::size_t slot) const {
  const auto& found = table.types[has(slot) ? call.inputs[slot].value_or(Facts()).type : TypeId::kUnknown].shape;
  return found ? &*found : nullptr;
}

const Shape* Operands::elements(std::size_t slot) const {
  static const Shape none;
  if (shape(slot) != nullptr && *shape(slot) == Shape{Algebra::number(0)}) return &none;
  const ElementsId id = has(slot) ? call.inputs[slot].value_or(Facts()).elements : ElementsId::kNone;
  return id == ElementsId::kNone ? nullptr : &table.elements[id];
}

List Operands::constant(std::size_t slot) const {
  const ConstantId id = has(slot) ? call.inputs[slot].value_or(Facts()).constant : ConstantId::kNone;
  return id == ConstantId::kNone ? List() : StoredTensor::of_record(model, table.constants[id]).flat();
}

Value Operands::attribute(std::string_view name) const {
  const auto found = find_attribute(call.attributes, name);
  return found ? found->value(model) : Value();
}

std::int64_t Operands::integer(std::string_view name, std::int64_t otherwise) const {
  const Value value = attribute(name);
  return value.is(Value::Kind::kInt) ? value.as_int() : otherwise;
}

std::optional<Shape> Operands::setting(std::string_view name, std::size_t slot, std::optional<Shape> otherwise) const {
  if (const Value written = attribute(name); written.is(Value::Kind::kList)) {
    Shape numbers;
    for (const Value& item : written.as_list())
      numbers.push_back(item.is(Value::Kind::kInt) ? Algebra::number(item.as_int()) : Dim());
    return numbers;
  }
  if (!has(slot)) return otherwise;
  return elements(slot) != nullptr ? std::optional(*elements(slot)) : std::nullopt;
}

std::optional<std::size_t> position_in(std::size_t count, std::optional<std::int64_t> index) {
  const auto size = static_cast<std::int64_t>(count);
  if (!index || *index < -size || *index >= size) return std::nullopt;
  return *index < 0 ? *index + size : *index;
}

std::optional<AxisSlice::Taken> AxisSlice::of(const Dim& size) const {
  if (!size.size || !start.size || !end.size || !step.size || step.size == 0 || step.size == INT64_MIN)
    return std::nullopt;
  // Backwards to the largest integer is nothing to ONNX, and everything to ONNX Runtime.
  if (step.size < 0 && end.size >= INT32_MAX) return std::nullopt;
  const std::int64_t length = *size.size;
  if (length == 0) return Taken{0, 0};
  const bool forwards = step.size > 0;
  const auto clamped = [&](std::int64_t index, std::int64_t lowest) {
    return std::clamp(index < 0 ? index + length : index, lowest, forwards ? length : length - 1);
  };
  const std::int64_t first = clamped(*start.size, 0);
  const std::int64_t span = forwards ? clamped(*end.size, 0) - first : first - clamped(*end.size, -1);
  return Taken{first, span <= 0 ? 0 : ((span - 1) / std::abs(*step.size)) + 1};
}

std::optional<std::vector<AxisSlice>> slices_of(const Operands& slice) {
  const auto starts = slice.setting("starts", 1);
  const auto ends = slice.setting("ends", 2);
  if (!starts || !ends || slice.shape(0) == nullptr) return std::nullopt;
  const std::size_t count = starts->size();
  Shape leading;
  while (leading.size() < count) leading.push_back(Algebra::number(std::ssize(leading)));
  const auto axes = slice.setting("axes", 3, leading);
  const auto steps = slice.setting("steps", 4, Shape(count, Algebra::number(1)));
  if (!axes || !steps || ends->size() != count || axes->size() != count || steps->size() != count) return std::nullopt;
  std::vector<AxisSlice> slices;
  for (std::size_t i = 0; i < count; ++i) {
    const auto axis = position_in(slice.shape(0)->size(), (*axes)[i].size);
    if (!axis) return std::nullopt;
    slices.push_back({*axis, (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return slices;
}

}  // namespace onnxql
