#include "engine/eval/arithmetic.h"

#include <array>
#include <cmath>

#include "base/compare.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using enum Operator;

std::string_view symbol_of(Operator op) {
  constexpr std::array kSymbols{"+", "-", "*", "/", "%", "^"};
  return kSymbols.at(static_cast<std::size_t>(op));
}

Value of_integers(Operator op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflows = false;
  if (op == kAdd) {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (op == kSubtract) {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (op == kMultiply) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (b == 0) {
    fail_run("division by zero");
  } else if (b == -1) {  // The processor traps on the smallest integer.
    overflows = op == kDivide && __builtin_sub_overflow(0, a, &result);
  } else {
    result = op == kDivide ? a / b : a % b;
  }
  if (overflows) fail_run(a, ' ', symbol_of(op), ' ', b, " does not fit in 64 bits");
  return Value::integer(result);
}

double of_floats(Operator op, double a, double b) {
  switch (op) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kModulo:
      return std::fmod(a, b);
    default:
      return std::pow(a, b);
  }
}

// An item counts as a list of one.
Value joined_lists(const Value& a, const Value& b) {
  const auto items_of = [](const Value& value) {
    return value.is(Kind::kList) ? std::span(value.as_list()) : std::span(&value, 1);
  };
  const std::size_t size = items_of(a).size() + items_of(b).size();
  check_list_size(size);
  List items;
  items.reserve(size);
  for (const Value* part : {&a, &b}) items.insert(items.end(), items_of(*part).begin(), items_of(*part).end());
  return Value::list(std::move(items));
}

}  // namespace

Value calculate(Operator op, const Value& a, const Value& b) {
  if (a.is(Kind::kInt) && b.is(Kind::kInt) && op != kPower) return of_integers(op, a.as_int(), b.as_int());
  if (a.is_number() && b.is_number()) return Value::real(of_floats(op, a.as_double(), b.as_double()));
  if (a.is_null() || b.is_null()) return {};
  if (op == kAdd && (a.is(Kind::kList) || b.is(Kind::kList))) return joined_lists(a, b);
  if (op == kAdd && a.kind() <= Kind::kString && b.kind() <= Kind::kString &&
      (a.is(Kind::kString) || b.is(Kind::kString))) {
    const std::string text = plain_text(a) + plain_text(b);
    check_text_size(text.size());
    return Value::string(text);
  }
  const bool has_tensor = a.kind() >= Kind::kOpaque || b.kind() >= Kind::kOpaque;
  throw Error(Error::Stage::kRun, concat("cannot compute ", kind_name(a), ' ', symbol_of(op), ' ', kind_name(b)), {},
              has_tensor ? "a constant's number is .scalar; an operator is built by name, as in Add(a, b)" : "");
}

Value negated(const Value& value) {
  if (value.is(Kind::kInt)) return of_integers(kSubtract, 0, value.as_int());
  if (!value.is_null() && !value.is(Kind::kFloat)) fail_kind("-", "a number", value);
  return value.is_null() ? value : Value::real(-value.as_double(), value.stored_type());
}

std::string plain_text(const Value& value) { return value.is(Kind::kString) ? value.as_string() : to_text(value); }

void check_list_size(std::uint64_t items) {
  if (items > limits::kListItems) fail_run("a list would have more than ", limits::kListItems, " items");
  watch::reserve(items * sizeof(Value));
  watch::tick(items);
}

void check_text_size(std::uint64_t bytes) {
  if (bytes > limits::kStringBytes) fail_run("a string would have more than ", limits::kStringBytes, " bytes");
  watch::reserve(bytes);
  watch::tick(bytes / 16);
}

void fail_kind(std::string_view taker, std::string_view wanted, const Value& found) {
  fail_run(taker, " takes ", wanted, ", not ", kind_name(found));
}

}  // namespace onnxql
