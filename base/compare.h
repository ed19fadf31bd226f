#pragma once

#include <compare>
#include <optional>
#include <span>

#include "onnxql/value.h"

namespace onnxql {

// Knows which tensor a piece of a model stands for.
class TensorResolver {
 public:
  TensorResolver() = default;
  TensorResolver(const TensorResolver&) = delete;
  TensorResolver& operator=(const TensorResolver&) = delete;
  virtual ~TensorResolver() = default;

  // Null if there is none.
  virtual Value tensor_for(const Value& piece) = 0;
};

[[nodiscard]] inline bool has_role(const Value& value, Map::Role role) {
  return value.is(Value::Kind::kMap) && value.as_map().role == role;
}

// Cypher's `=`; nothing where null leaves it open. With `tensors`, pieces of a model of different kinds are equal if
// they stand for one tensor.
[[nodiscard]] std::optional<bool> equals(const Value& a, const Value& b, TensorResolver* tensors = nullptr);
// Cypher's `<` and its kin: nothing for null or for kinds that do not compare, unordered for NaN.
[[nodiscard]] std::optional<std::partial_ordering> compare(const Value& a, const Value& b);
// The total order of ORDER BY. Its ties are what DISTINCT and grouping take for the same.
[[nodiscard]] std::weak_ordering order(const Value& a, const Value& b);
// Agrees with the ties of `order`.
[[nodiscard]] std::uint64_t hash_of(const Value& value);
[[nodiscard]] std::uint64_t hash_of(std::span<const Value> values);
[[nodiscard]] bool same_values(std::span<const Value> a, std::span<const Value> b);

// For a KeySet of rows.
struct ValueKeys {
  static std::uint64_t hash(std::span<const Value> row) { return hash_of(row); }
  static bool same(std::span<const Value> a, std::span<const Value> b) { return same_values(a, b); }
};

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
