#include "query/expression.h"

#include <algorithm>

#include "query/plan.h"

namespace onnxql {

Expression Expression::literal(Value value, SourceSpan span) {
  using enum Value::Kind;
  const ValueType type = value.is(kBool)     ? ValueType::kBool
                         : value.is_number() ? ValueType::kNumber
                         : value.is(kString) ? ValueType::kString
                         : value.is(kList)   ? ValueType::kList
                         : value.is(kMap)    ? ValueType::kMap
                                             : ValueType::kAny;
  return {.value = std::move(value), .type = {.type = type}, .span = std::move(span)};
}

Expression Expression::of_slot(Slot slot, StaticType type, SourceSpan span) {
  return {.kind = Kind::kSlot, .slot = slot, .type = std::move(type), .span = std::move(span)};
}

void Expression::collect_reads(std::vector<Slot>& slots) const {
  for (const Expression& arg : args) arg.collect_reads(slots);
  if (subquery) slots.append_range(subquery->reads);
  if (kind == Kind::kSlot) slots.push_back(slot);
  if (kind == Kind::kComprehension || kind == Kind::kQuantifier || kind == Kind::kReduce) {
    std::erase_if(slots, [&](Slot read) { return read == slot || read == second_slot; });
  }
  if (kind == Kind::kLast)
    std::erase_if(slots, [&](Slot read) {
      return std::ranges::contains(std::span(args).first(args.size() - 1), read, &Expression::slot);
    });
}

}  // namespace onnxql
