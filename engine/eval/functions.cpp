// Finds a function's group, and has the functions on lists.

#include "engine/eval/functions.h"

#include <algorithm>
#include <ranges>

#include "base/compare.h"
#include "base/text.h"
#include "engine/eval/evaluator.h"
#include "engine/eval/terms.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using enum Builtin;

Value size_of(const Call& call) {
  const Value& value = call.args[0];
  if (value.is(Kind::kString)) return Value::integer(std::ssize(characters_of(value.as_string())));
  if (value.is(Kind::kMap) && call.id() == kIsEmpty) return Value::integer(std::ssize(value.as_map().entries));
  return Value::integer(std::ssize(call.expect(0, Kind::kList, "a list or a string").as_list()));
}

Value range(const Call& call) {
  const std::int64_t first = call.integer(0);
  const std::int64_t last = call.integer(1);
  const std::int64_t step = call.args.size() > 2 ? call.integer(2) : 1;
  if (step == 0) fail_run("the step of a range cannot be 0");
  List items;
  if (step > 0 ? last < first : last > first) return Value::list(std::move(items));
  const auto distance = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t steps = distance(first, last) / distance(step, 0);
  check_list_size(std::max(steps, steps + 1));
  items.reserve(steps + 1);
  items.push_back(Value::integer(first));
  while (items.size() <= steps) items.push_back(Value::integer(items.back().as_int() + step));
  return Value::list(std::move(items));
}

Value call_list_function(const Call& call) {
  if (call.id() == kSize) return size_of(call);
  if (call.id() == kIsEmpty) return Value::boolean(size_of(call).as_int() == 0);
  if (call.id() == kRange) return range(call);
  if (call.id() == kReverse && call.args[0].is(Kind::kString)) {
    std::string text;
    for (const std::string_view character : characters_of(call.text(0)) | std::views::reverse) text += character;
    return Value::string(text);
  }
  const List& items = call.list(0);
  if (call.id() == kHead || call.id() == kLast)
    return items.empty() ? Value() : call.id() == kHead ? items.front() : items.back();
  check_list_size(items.size());
  List result(items.begin() + (call.id() == kTail && !items.empty() ? 1 : 0), items.end());
  if (call.id() == kReverse) std::ranges::reverse(result);
  if (call.id() == kSorted)
    std::ranges::stable_sort(result, [](const Value& a, const Value& b) { return std::is_lt(order(a, b)); });
  return Value::list(std::move(result));
}

bool is_static(const Value& value) {
  const NestingGuard guard;
  return value.is(Kind::kList) ? std::ranges::all_of(value.as_list(), is_static)
                               : value.is_number() || value.is(Kind::kBool);
}

}  // namespace

Value call_function(const Call& call, Evaluator& evaluator) {
  const Builtin id = call.id();
  if (id == kRand) return Value::real(evaluator.random());
  if (id == kExists) return Value::boolean(!call.args[0].is_null());
  if (id == kIsStatic) return Value::boolean(is_static(call.args[0]));
  if (id == kError) fail_model(call.text(0));
  if (id == kNullIf) return equals(call.args[0], call.args[1], &evaluator) == true ? Value() : call.args[0];
  if (id == kTensor) return build_constant(call);
  if (std::ranges::any_of(call.args, &Value::is_null)) return {};
  if (id == kFold) return build_fold(call.args[0], call.expression.span);
  if (id >= kKeys) return call_graph_function(call, evaluator);
  if (id >= kSize) return call_list_function(call);
  if (id >= kToInteger) return call_conversion(call);
  return id >= kToUpper ? call_string_function(call) : call_number_function(call);
}

}  // namespace onnxql
