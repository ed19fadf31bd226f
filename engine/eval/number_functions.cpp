#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/compare.h"
#include "base/text.h"
#include "engine/eval/functions.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using enum Builtin;

constexpr double kDegreesPerRadian = 180 / std::numbers::pi;
constexpr double kDefaultTolerance = 1e-5;

double of_one_float(Builtin id, double x) {
  switch (id) {
    case kSqrt:
      return std::sqrt(x);
    case kExp:
      return std::exp(x);
    case kLog:
      return std::log(x);
    case kLog10:
      return std::log10(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kTan:
      return std::tan(x);
    case kCot:
      return 1 / std::tan(x);
    case kAsin:
      return std::asin(x);
    case kAcos:
      return std::acos(x);
    case kAtan:
      return std::atan(x);
    case kDegrees:
      return x * kDegreesPerRadian;
    case kRadians:
      return x / kDegreesPerRadian;
    case kHaversin:
      return (1 - std::cos(x)) / 2;
    case kCeil:
      return std::ceil(x);
    default:
      return std::floor(x);
  }
}

// As in Cypher, a half goes up, unless a number of digits is given: then away from zero.
double rounded(const Call& call) {
  const double x = call.number(0);
  if (call.args.size() == 1) return x - std::floor(x) >= 0.5 ? std::ceil(x) + 0.0 : std::floor(x);
  const double scale = std::pow(10.0, static_cast<double>(call.integer(1)));
  return scale == 0 ? 0 : std::isfinite(x * scale) ? std::round(x * scale) / scale : x;
}

std::optional<bool> near(const Value& a, const Value& b, double tolerance) {
  if (a.is_null() || b.is_null()) return std::nullopt;
  if (a.is(Kind::kList) && b.is(Kind::kList) && a.as_list().size() == b.as_list().size()) {
    const NestingGuard guard;
    std::optional<bool> all = true;
    for (std::size_t i = 0; i < a.as_list().size() && all != false; ++i) {
      if (const auto part = near(a.as_list()[i], b.as_list()[i], tolerance); part != true) all = part;
    }
    return all;
  }
  for (const Value* value : {&a, &b}) {
    if (!value->is_number() && !value->is(Kind::kList)) fail_kind("near", "numbers or lists of them", *value);
  }
  if (!a.is_number() || !b.is_number()) return false;
  const double gap = std::abs(a.as_double() - b.as_double());
  return equals(a, b) == true ||
         (std::isfinite(gap) && gap <= tolerance * std::max(std::abs(a.as_double()), std::abs(b.as_double())));
}

}  // namespace

Value call_number_function(const Call& call) {
  switch (call.id()) {
    case kE:
      return Value::real(std::numbers::e);
    case kPi:
      return Value::real(std::numbers::pi);
    case kRound:
      return Value::real(rounded(call));
    case kAbs:
      return std::signbit(call.number(0)) ? negated(call.args[0]) : call.args[0];
    case kSign:
      return Value::integer(call.number(0) > 0 ? 1 : call.number(0) < 0 ? -1 : 0);
    case kAtan2:
      return Value::real(std::atan2(call.number(0), call.number(1)));
    case kIsNan:
      return Value::boolean(std::isnan(call.number(0)));
    case kNear: {
      const auto result = near(call.args[0], call.args[1], call.args.size() > 2 ? call.number(2) : kDefaultTolerance);
      return result ? Value::boolean(*result) : Value();
    }
    default:
      return Value::real(of_one_float(call.id(), call.number(0)));
  }
}

}  // namespace onnxql
