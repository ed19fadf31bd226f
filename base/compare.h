#pragma once

#include <compare>
#include <optional>
#include <span>

#include "onnxql/value.h"

namespace onnxql {

// Cypher's `=`; nothing where null leaves it open. Handles are equal only within their kind.
[[nodiscard]] std::optional<bool> equals(const Value& a, const Value& b);
// Cypher's `<` and its kin: nothing for null or for kinds that do not compare, unordered for NaN.
[[nodiscard]] std::optional<std::partial_ordering> compare(const Value& a, const Value& b);
// The total order of ORDER BY. Its ties are what DISTINCT and grouping take for the same.
[[nodiscard]] std::weak_ordering order(const Value& a, const Value& b);
// Agrees with the ties of `order`.
[[nodiscard]] std::uint64_t hash_of(const Value& value);
[[nodiscard]] std::uint64_t hash_of(std::span<const Value> values);
[[nodiscard]] bool same_values(std::span<const Value> a, std::span<const Value> b);

// "an integer", "a list": for messages.
[[nodiscard]] std::string_view kind_name(const Value& value);

// Guards a recursion over a value: fails past the limit of nesting.
class NestingGuard {
 public:
  NestingGuard();
  NestingGuard(const NestingGuard&) = delete;
  NestingGuard& operator=(const NestingGuard&) = delete;
  ~NestingGuard();
};

}  // namespace onnxql
