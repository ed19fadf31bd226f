#include "base/compare.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <tuple>

#include "base/hash.h"
#include "base/limits.h"
#include "base/small_float.h"
#include "base/text.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

thread_local int nesting = 0;

std::partial_ordering compare_exactly(const Value& a, const Value& b) {
  if (a.is(Kind::kInt) && b.is(Kind::kInt)) return a.as_int() <=> b.as_int();
  if (a.kind() == b.kind()) return a.as_double() <=> b.as_double();
  const auto wide = [](const Value& v) {  // Holds every integer and every double.
    return v.is(Kind::kInt) ? static_cast<long double>(v.as_int()) : static_cast<long double>(v.as_double());
  };
  return wide(a) <=> wide(b);
}

bool is_stored_float(const Value& value) {
  return value.is(Kind::kFloat) && value.stored_type() != DataType::kUndefined;
}

// Zero and infinity stand for themselves alone, not for all that rounds to them.
bool rounds_to(const Value& number, const Value& stored) {
  const double target = stored.as_double();
  return is_stored_float(stored) && !is_stored_float(number) && target != 0 && std::isfinite(target) &&
         round_to(number.as_double(), stored.stored_type()) == target;
}

std::partial_ordering compare_numbers(const Value& a, const Value& b) {
  return rounds_to(a, b) || rounds_to(b, a) ? std::partial_ordering::equivalent : compare_exactly(a, b);
}

bool names(const Value& code, const Value& name) {
  return code.names_type() && name.is(Kind::kString) && !name.as_string().empty() &&
         name_of(data_type_coded(code.as_int())) == name.as_string();
}

bool is_piece(const Value& value) { return value.is_handle() || has_role(value, Map::Role::kDefinition); }

// Two pieces of a model may look alike, and are still two.
bool both_describe(const Value& a, const Value& b) {
  return has_role(a, Map::Role::kDescription) && has_role(b, Map::Role::kDescription);
}

// Folds the results of comparing the parts of two values: one false decides, and a null leaves it open.
class Conjunction {
 public:
  bool add(std::optional<bool> part) {
    if (part != true) result_ = part;
    return result_ != false;
  }
  [[nodiscard]] std::optional<bool> result() const { return result_; }

 private:
  std::optional<bool> result_ = true;
};

std::optional<bool> lists_equal(const List& a, const List& b, TensorResolver* tensors) {
  if (a.size() != b.size()) return false;
  const NestingGuard guard;
  Conjunction all;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!all.add(equals(a[i], b[i], tensors))) break;
  }
  return all.result();
}

std::optional<bool> maps_equal(const Map& a, const Map& b, TensorResolver* tensors) {
  if (a.entries.size() != b.entries.size()) return false;
  const NestingGuard guard;
  Conjunction all;
  for (const auto& [key, value] : a.entries) {
    const Value* other = b.find(key);
    if (!all.add(other == nullptr ? false : equals(value, *other, tensors))) break;
  }
  return all.result();
}

int rank(const Value& value) {
  switch (value.kind()) {
    case Kind::kMap:
      return 0;
    case Kind::kVertex:
      return 1;
    case Kind::kTensor:
      return 2;
    case Kind::kEdge:
      return 3;
    case Kind::kList:
      return 4;
    case Kind::kPath:
      return 5;
    case Kind::kOpaque:
      return 6;
    case Kind::kString:
      return 7;
    case Kind::kBool:
      return 8;
    case Kind::kInt:
      return 9;
    case Kind::kFloat:
      return std::isnan(value.as_double()) ? 10 : 9;
    case Kind::kNull:
      break;
  }
  return 11;
}

std::weak_ordering order_lists(const List& a, const List& b) {
  const NestingGuard guard;
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), order);
}

List sorted_entries(const Map& map) {
  auto entries = map.entries;
  std::ranges::sort(entries, {}, &std::pair<std::string, Value>::first);
  List flat;
  for (auto& [key, value] : entries) {
    flat.push_back(Value::string(key));
    flat.push_back(std::move(value));
  }
  return flat;
}

std::uint64_t hash_number(const Value& value) {
  const double number = value.as_double();
  if (std::isnan(number) || number == 0) return 0;
  return hash_mix(1, std::rotl(std::bit_cast<std::uint64_t>(number), 32));
}

}  // namespace

NestingGuard::NestingGuard() {
  if (nesting >= limits::kValueNesting) fail_run("a value is nested more than ", limits::kValueNesting, " deep");
  ++nesting;
}

NestingGuard::~NestingGuard() { --nesting; }

std::optional<bool> equals(const Value& a, const Value& b, TensorResolver* tensors) {
  if (a.is_null() || b.is_null()) return std::nullopt;
  if (a.is_number() && b.is_number()) return std::is_eq(compare_numbers(a, b));
  if (a.kind() != b.kind() && tensors != nullptr && is_piece(a) && is_piece(b)) {
    return equals(tensors->tensor_for(a), tensors->tensor_for(b)) == true;
  }
  if (a.kind() != b.kind()) return names(a, b) || names(b, a);
  switch (a.kind()) {
    case Kind::kString:
      return a.as_string() == b.as_string();
    case Kind::kList:
    case Kind::kPath:
      return lists_equal(a.as_list(), b.as_list(), tensors);
    case Kind::kMap:
      return both_describe(a, b) ? std::is_eq(order(a, b)) : maps_equal(a.as_map(), b.as_map(), tensors);
    default:
      return std::is_eq(order(a, b));
  }
}

std::optional<std::partial_ordering> compare(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return compare_numbers(a, b);
  if (a.kind() != b.kind()) return std::nullopt;
  if (a.is(Kind::kString) || a.is(Kind::kBool) || a.is_handle()) return order(a, b);
  if (!a.is(Kind::kList)) return std::nullopt;
  const NestingGuard guard;
  const List& left = a.as_list();
  const List& right = b.as_list();
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    const auto part = compare(left[i], right[i]);
    if (!part || std::is_neq(*part)) return part;
  }
  return left.size() <=> right.size();
}

std::weak_ordering order(const Value& a, const Value& b) {
  if (a.is(Kind::kInt) && b.is(Kind::kInt)) return a.as_int() <=> b.as_int();
  if (a.is(Kind::kString) && b.is(Kind::kString)) {
    return &a.as_string() == &b.as_string() ? std::weak_ordering::equivalent : a.as_string() <=> b.as_string();
  }
  if (const auto by_rank = rank(a) <=> rank(b); std::is_neq(by_rank)) return by_rank;
  switch (a.kind()) {
    case Kind::kNull:
      return std::weak_ordering::equivalent;
    case Kind::kBool:
      return a.as_bool() <=> b.as_bool();
    case Kind::kInt:
    case Kind::kFloat: {
      const auto exact = compare_exactly(a, b);
      return std::is_lt(exact)   ? std::weak_ordering::less
             : std::is_gt(exact) ? std::weak_ordering::greater
                                 : std::weak_ordering::equivalent;
    }
    case Kind::kList:
    case Kind::kPath:
      return order_lists(a.as_list(), b.as_list());
    case Kind::kMap:
      if (both_describe(a, b)) return order(a.as_map().subject, b.as_map().subject);
      return order_lists(sorted_entries(a.as_map()), sorted_entries(b.as_map()));
    case Kind::kOpaque:
      return std::compare_three_way()(&a.as_opaque(), &b.as_opaque());
    default:
      return std::tuple(a.model(), a.id(), a.slot()) <=> std::tuple(b.model(), b.id(), b.slot());
  }
}

std::uint64_t hash_of(const Value& value) {
  switch (value.kind()) {
    case Kind::kNull:
    case Kind::kOpaque:
      return 0;
    case Kind::kInt:
    case Kind::kFloat:
      return hash_number(value);
    case Kind::kString:
      return hash_bytes(value.as_string());
    case Kind::kList:
    case Kind::kPath: {
      const NestingGuard guard;
      return hash_of(value.as_list());
    }
    case Kind::kMap: {
      const NestingGuard guard;
      std::uint64_t sum = 0;  // The order of keys has no meaning.
      for (const auto& [key, item] : value.as_map().entries) sum += hash_mix(hash_bytes(key), hash_of(item));
      return sum;
    }
    default:
      return hash_mix(hash_mix(1, value.model()), value.as_int());
  }
}

std::uint64_t hash_of(std::span<const Value> values) {
  std::uint64_t hash = values.size();
  for (const Value& value : values) hash = hash_mix(hash, hash_of(value));
  return hash;
}

bool same_values(std::span<const Value> a, std::span<const Value> b) {
  return std::ranges::equal(a, b, [](const Value& x, const Value& y) { return std::is_eq(order(x, y)); });
}

std::string_view kind_name(const Value& value) {
  constexpr std::array kNames{"null",  "a boolean", "an integer",   "a float",  "a string", "a list",
                              "a map", "a path",    "a new tensor", "a vertex", "a tensor", "an edge"};
  return kNames[static_cast<std::size_t>(value.kind())];
}

}  // namespace onnxql
