#pragma once

#include <cstddef>
#include <string_view>

#include "onnxql/value.h"
#include "query/operators.h"

// Cypher's operators on numbers, strings and lists. Null gives null; a wrong kind or an overflow fails.
namespace onnxql {

// Precondition: `op` is one of + - * / % ^.
[[nodiscard]] Value calculate(Operator op, const Value& a, const Value& b);
[[nodiscard]] Value negated(const Value& value);
// A number, boolean or string as `toString` gives it.
[[nodiscard]] std::string plain_text(const Value& value);
// Fails if a list of this many items is past the limit or the memory budget.
void check_list_size(std::uint64_t items);
void check_text_size(std::uint64_t bytes);
// "X takes A, not B".
[[noreturn]] void fail_kind(std::string_view taker, std::string_view wanted, const Value& found);

}  // namespace onnxql
