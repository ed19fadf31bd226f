#pragma once

#include "query/builtins.h"
#include "onnxql/value.h"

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

 private:
  void include(Builtin function, const Value& value);
  [[nodiscard]] Value deviation(Builtin function) const;
  Value percentile(Builtin function);

  std::int64_t count_ = 0;
  Value value_;  // The sum, the extreme, or the percentile's fraction.
  List items_;
};

}  // namespace onnxql
