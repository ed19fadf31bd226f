#pragma once

#include <span>

#include "engine/eval/arithmetic.h"
#include "query/expression.h"

// The functions that do not aggregate: one file for each group of `Builtin`.
namespace onnxql {

class Evaluator;

// The accessors fail, naming the function, on an argument of another kind.
struct Call {
  [[nodiscard]] Builtin id() const { return expression.function; }
  [[noreturn]] void refuse(std::size_t i, std::string_view wanted) const {
    fail_kind(expression.name, wanted, args[i]);
  }
  [[nodiscard]] const Value& expect(std::size_t i, Value::Kind kind, std::string_view wanted) const {
    if (!args[i].is(kind)) refuse(i, wanted);
    return args[i];
  }
  [[nodiscard]] double number(std::size_t i) const {
    return (args[i].is_number() ? args[i] : expect(i, Value::Kind::kFloat, "a number")).as_double();
  }
  [[nodiscard]] std::int64_t integer(std::size_t i) const {
    return expect(i, Value::Kind::kInt, "an integer").as_int();
  }
  [[nodiscard]] const std::string& text(std::size_t i) const {
    return expect(i, Value::Kind::kString, "a string").as_string();
  }
  [[nodiscard]] const List& list(std::size_t i) const { return expect(i, Value::Kind::kList, "a list").as_list(); }

  const Expression& expression;
  std::span<const Value> args;
};

[[nodiscard]] Value call_function(const Call& call, Evaluator& evaluator);

// No argument of these is null.
[[nodiscard]] Value call_number_function(const Call& call);
[[nodiscard]] Value call_string_function(const Call& call);
[[nodiscard]] Value call_conversion(const Call& call);
[[nodiscard]] Value call_graph_function(const Call& call, Evaluator& evaluator);

// Each character of the text.
[[nodiscard]] std::vector<std::string_view> characters_of(std::string_view text);

}  // namespace onnxql
