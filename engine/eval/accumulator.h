#pragma once

#include <span>

#include "onnxql/value.h"
#include "query/builtins.h"

namespace onnxql {

// One aggregate over one group. Each method takes the same function.
class Accumulator {
 public:
  void add_count(std::int64_t rows) { count_ += rows; }
  // `value` is not null. `fraction` is a percentile's second argument.
  void add(Builtin function, const Value& value, const Value& fraction);
  [[nodiscard]] Value result(Builtin function) &&;

  // All that it has seen, for `merge` elsewhere.
  [[nodiscard]] Value partial(Builtin function) &&;
  void merge(Builtin function, const Value& partial);
  // Of a function that keeps its values.
  [[nodiscard]] static std::span<const Value> items_of(const Value& partial) {
    return std::span(partial.as_list()).first(partial.as_list().size() - 2);
  }
  [[nodiscard]] static const Value& fraction_of(const Value& partial) { return partial.as_list().back(); }

 private:
  void include(Builtin function, const Value& value);
  [[nodiscard]] Value deviation(Builtin function) const;
  Value percentile(Builtin function);

  std::int64_t count_ = 0;
  Value value_;  // The sum, the extreme, or the percentile's fraction.
  List items_;
};

}  // namespace onnxql
