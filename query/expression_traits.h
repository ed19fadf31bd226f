#pragma once

#include "query/expression.h"

// Tests of one part of an expression, for `Expression::contains`.
namespace onnxql {

[[nodiscard]] inline bool is_random(const Expression& part) {
  return part.kind == Expression::Kind::kFunction && part.function == Builtin::kRand;
}

// Whether it may give another value for the same arguments.
[[nodiscard]] inline bool may_vary(const Expression& part) { return part.subquery || part.host || is_random(part); }

// Whether it needs inference, weights or a search.
[[nodiscard]] inline bool is_costly(const Expression& part) {
  const bool reads_weights = part.kind == Expression::Kind::kFunction && part.function >= Builtin::kStats;
  return reads_weights || part.subquery || part.host ||
         (part.kind == Expression::Kind::kProperty && property_named(part.name).costly);
}

}  // namespace onnxql
