#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxql/value.h"

namespace onnxql {

// A size, a symbol, or neither.
struct Dim {
  bool operator==(const Dim&) const = default;
  [[nodiscard]] bool known() const { return size || !symbol.empty(); }

  std::optional<std::int64_t> size;
  std::string symbol;
};
using Shape = std::vector<Dim>;

// What is known of a tensor's type.
struct Type {
  enum class Kind : std::uint8_t { kUnknown, kTensor, kContainer };

  // From a TypeProto. A negative size reads as unknown, and a sparse tensor as a dense one, as runtimes take them.
  static Type parse(std::string_view record);
  static Type tensor(DataType dtype, std::optional<Shape> shape) {
    return {Kind::kTensor, dtype, std::move(shape), {}};
  }

  bool operator==(const Type&) const = default;
  [[nodiscard]] bool known() const { return kind != Kind::kUnknown; }
  // The TypeProto.
  [[nodiscard]] std::string record() const;
  // "float", "seq(float)"; empty if unknown.
  [[nodiscard]] std::string element_text() const;
  // "float[N,3]".
  [[nodiscard]] std::string text() const;
  // Nothing unless every size is known.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> sizes() const;
  [[nodiscard]] std::optional<std::uint64_t> elements() const;

  Kind kind = Kind::kUnknown;
  DataType dtype = DataType::kUndefined;
  std::optional<Shape> shape;
  std::string container;  // The TypeProto of a sequence, map, optional or opaque value.
};

// A TensorShapeProto, with its numbers as they are.
[[nodiscard]] Shape parse_shape(std::string_view record);
[[nodiscard]] std::string shape_record(const Shape& shape);
// A list of integers, strings for symbols, and null for unknown.
[[nodiscard]] Value shape_value(const Shape& shape);

// All that both say, or nothing if they contradict each other. A size wins over a symbol, and the symbols of
// `preferred` over those of `other`.
[[nodiscard]] std::optional<Type> merge(const Type& preferred, const Type& other);
// Whether all that `before` says is also said by `now`.
[[nodiscard]] bool refines(const Type& now, const Type& before);

}  // namespace onnxql
