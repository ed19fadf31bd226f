#include <algorithm>

#include "storage/attribute_history.h"
#include "storage/symbolic/rules.h"

namespace onnxql {
namespace {

constexpr auto number = &Algebra::number;

Dim truth(bool holds) { return number(holds ? 1 : 0); }

Dim less(Algebra& algebra, const Dim& a, const Dim& b) {
  if (algebra.nonnegative(algebra.difference(a, b))) return truth(false);
  return algebra.nonnegative(algebra.difference(algebra.difference(b, a), number(1))) ? truth(true) : Dim();
}

Dim negation(const Dim& a) { return a.size ? truth(a.size == 0) : Dim(); }

Dim cast(const Operands& in, const Dim& a, DataType to) {
  if (to == DataType::kBool) return a.size ? truth(a.size != 0) : Dim();
  // Sizes are taken to fit 32 bits, and arbitrary values are not.
  return to == DataType::kInt64 || in.algebra.nonnegative(a) || a.size ? a : Dim();
}

Dim element(const Operands& in, std::size_t index, DataType dtype) {
  const auto operand = [&](std::size_t slot) {
    const Shape* all = in.elements(slot);
    return all == nullptr ? Dim() : all->size() == 1 ? all->front() : index < all->size() ? (*all)[index] : Dim();
  };
  Algebra& algebra = in.algebra;
  const std::string_view op = in.op();
  Dim a = operand(0);
  const Dim b = operand(1);
  if (lists_word("Identity Reshape Squeeze Unsqueeze Expand", op)) return a;
  if (op == "Cast") return cast(in, a, dtype);
  if (op == "Add") return algebra.sum(a, b);
  if (op == "Sub") return algebra.difference(a, b);
  if (op == "Neg") return algebra.difference(number(0), a);
  if (op == "Mul") return algebra.product(a, b);
  if (op == "Div") return algebra.quotient(a, b);
  if (op == "Mod" && algebra.nonnegative(a) && algebra.nonnegative(b))
    return algebra.difference(a, algebra.product(algebra.quotient(a, b), b));
  if (op == "Not") return negation(a);
  if (op == "Less") return less(algebra, a, b);
  if (op == "Greater") return less(algebra, b, a);
  if (op == "GreaterOrEqual") return negation(less(algebra, a, b));
  if (op == "LessOrEqual") return negation(less(algebra, b, a));
  if (op == "Where" && a.size) return a.size != 0 ? b : operand(2);
  if (op != "Equal" || !a.known()) return {};
  return a == b ? truth(true) : less(algebra, a, b).size == 1 || less(algebra, b, a).size == 1 ? truth(false) : Dim();
}

Shape sizes_taken(const Operands& in, const Shape& shape) {
  const auto rank = std::ssize(shape);
  const auto place = [&](std::int64_t axis) {
    return shape.begin() + std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const auto first = place(in.integer("start", 0));
  return {first, std::max(first, place(in.integer("end", rank)))};
}

Shape concatenated(const Operands& in) {
  Shape result;
  for (std::size_t slot = 0; slot < in.count(); ++slot) {
    if (in.elements(slot) == nullptr) return {};
    result.append_range(*in.elements(slot));
  }
  return result;
}

Shape gathered(const Shape& data, const Shape& indices) {
  Shape result;
  for (const Dim& index : indices) {
    const auto position = position_in(data.size(), index.size);
    result.push_back(position ? data[*position] : Dim());
  }
  return result;
}

Shape sliced(const Operands& in, const Shape& data) {
  const auto slices = slices_of(in);
  if (!slices || slices->size() != 1) return {};
  const auto taken = slices->front().of(number(std::ssize(data)));
  Shape result;
  for (std::int64_t i = 0; taken && i < taken->count; ++i)
    result.push_back(data[taken->first + (i * slices->front().step.size.value_or(1))]);
  return result;
}

Shape filled(const Operands& in, std::size_t count) {
  const Value value = in.attribute("value");
  const bool integer =
      value.is(Value::Kind::kList) && value.as_list().size() == 1 && value.as_list()[0].is(Value::Kind::kInt);
  return integer ? Shape(count, number(value.as_list()[0].as_int())) : Shape();
}

}  // namespace

Shape symbolic_elements(const Operands& operands, DataType dtype, std::size_t count) {
  const std::string_view op = operands.op();
  const Shape* shape = operands.shape(0);
  const Shape* data = operands.elements(0);
  if (op == "Shape" && shape != nullptr) return sizes_taken(operands, *shape);
  if (op == "Size" && shape != nullptr) return {operands.algebra.product(*shape)};
  if (op == "ConstantOfShape") return filled(operands, count);
  if (data == nullptr) return {};
  if (op == "Concat") return concatenated(operands);
  if (op == "Gather" && operands.elements(1) != nullptr) return gathered(*data, *operands.elements(1));
  if (op == "Slice") return sliced(operands, *data);
  if (op == "ReduceProd" && operands.integer("noop_with_empty_axes", 0) == 0) return {operands.algebra.product(*data)};
  Shape result;
  while (result.size() < count) result.push_back(element(operands, result.size(), dtype));
  return result;
}

}  // namespace onnxql
