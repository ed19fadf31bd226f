#pragma once

#include <string>

#include "engine/eval/functions.h"

// Expressions that describe something to build. They give NewTensors (engine/eval/edits.h), and change nothing.
namespace onnxql {

[[nodiscard]] Value build_operator(const Expression& expression, Evaluator& evaluator);
[[nodiscard]] Value build_constant(const Call& call);
[[nodiscard]] Value build_fold(const Value& operand, const SourceSpan& span);
// From the map of `CREATE (:Input {...})`.
[[nodiscard]] Value build_input(const Value& properties, const SourceSpan& span);
// A list of that many outputs of the term.
[[nodiscard]] Value outputs_of(const Value& term, const Value& count);

// Why a row that uses the operand is skipped; empty if it is not.
[[nodiscard]] std::string_view skip_reason(const Value& operand);
[[nodiscard]] std::string null_attribute_reason(std::string_view name);
// Whether the script says `null` itself, so that it is no accident.
[[nodiscard]] inline bool is_literal_null(const Expression& expression) {
  return expression.kind == Expression::Kind::kLiteral && expression.value.is_null();
}

}  // namespace onnxql
