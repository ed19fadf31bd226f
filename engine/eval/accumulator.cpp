#include "engine/eval/accumulator.h"

#include <algorithm>
#include <cmath>

#include "base/compare.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/eval/arithmetic.h"

namespace onnxql {

using enum Builtin;

void Accumulator::add(Builtin function, const Value& value, const Value& fraction) {
  ++count_;
  const bool takes_numbers = function == kSum || function == kAvg || function >= kStDev;
  if (takes_numbers && !value.is_number()) fail_kind("this aggregate", "numbers", value);
  if (function < kCollect) {
    include(function, function == kAvg ? Value::real(value.as_double()) : value);
    return;
  }
  if (count_ > limits::kListItems) check_list_size(count_);
  items_.push_back(value);
  if (function < kPercentileCont) return;
  if (!fraction.is_number() || !(fraction.as_double() >= 0 && fraction.as_double() <= 1))
    fail_run("a percentile lies between 0 and 1, not at ", to_text(fraction));
  value_ = fraction;
}

void Accumulator::include(Builtin function, const Value& value) {
  if (function == kCount || value.is_null()) return;
  if (value_.is_null() || function >= kCollect) {
    value_ = value;
  } else if (function == kSum || function == kAvg) {
    value_ = calculate(Operator::kAdd, value_, value);
  } else if (function == kMin ? std::is_lt(order(value, value_)) : std::is_gt(order(value, value_))) {
    value_ = value;
  }
}

Value Accumulator::result(Builtin function) && {
  switch (function) {
    case kCount:
      return Value::integer(count_);
    case kSum:
      return count_ == 0 ? Value::integer(0) : value_;
    case kAvg:
      return count_ == 0 ? Value() : Value::real(value_.as_double() / static_cast<double>(count_));
    case kCollect:
      return Value::list(std::move(items_));
    case kStDev:
    case kStDevP:
      return deviation(function);
    case kPercentileCont:
    case kPercentileDisc:
      return percentile(function);
    default:
      return value_;
  }
}

Value Accumulator::deviation(Builtin function) const {
  if (count_ < 2) return Value::real(0);
  double mean = 0;
  double squares = 0;
  for (const Value& item : items_) mean += item.as_double();
  mean /= static_cast<double>(count_);
  for (const Value& item : items_) squares += (item.as_double() - mean) * (item.as_double() - mean);
  return Value::real(std::sqrt(squares / static_cast<double>(function == kStDev ? count_ - 1 : count_)));
}

Value Accumulator::percentile(Builtin function) {
  if (items_.empty()) return {};
  std::ranges::stable_sort(items_, [](const Value& a, const Value& b) { return std::is_lt(order(a, b)); });
  const auto at = [&](double position) { return items_[static_cast<std::size_t>(std::max(position, 0.0))]; };
  const auto size = static_cast<double>(items_.size());
  if (function == kPercentileDisc) return at(std::ceil(value_.as_double() * size) - 1);
  const double position = value_.as_double() * (size - 1);
  return Value::real(
      std::lerp(at(position).as_double(), at(std::ceil(position)).as_double(), position - std::floor(position)));
}

Value Accumulator::partial(Builtin function) && {
  if (function == kCount) return Value::integer(count_);
  items_.insert(items_.end(), {Value::integer(count_), value_});
  return Value::list(std::move(items_));
}

void Accumulator::merge(Builtin function, const Value& partial) {
  if (function == kCount) {
    count_ += partial.as_int();
    return;
  }
  const List& parts = partial.as_list();
  count_ += parts[parts.size() - 2].as_int();
  include(function, parts.back());
  items_.append_range(items_of(partial));
  if (std::ssize(items_) > limits::kListItems) check_list_size(items_.size());
}

}  // namespace onnxql
