#pragma once

#include <optional>
#include <vector>

#include "storage/inference/operator_call.h"
#include "storage/model.h"
#include "storage/symbolic/algebra.h"

namespace onnxql {

// What the rules for sizes and elements see of an operator. Each accessor gives nothing for what is absent or unknown.
struct Operands {
  [[nodiscard]] std::string_view op() const { return op_type(call.op).name(); }
  [[nodiscard]] std::size_t count() const { return call.inputs.size(); }
  [[nodiscard]] bool has(std::size_t slot) const { return slot < count() && call.inputs[slot]; }
  [[nodiscard]] const Shape* shape(std::size_t slot) const;
  [[nodiscard]] const Shape* elements(std::size_t slot) const;
  // The elements of a small constant of any type.
  [[nodiscard]] List constant(std::size_t slot) const;
  [[nodiscard]] Value attribute(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  // An attribute of integers, or else the input that has replaced it, or else `otherwise` if both are absent.
  [[nodiscard]] std::optional<Shape> setting(std::string_view name, std::size_t slot,
                                             std::optional<Shape> otherwise = {}) const;

  const Model& model;
  const TypeTable& table;
  const OperatorCall& call;
  Algebra& algebra;
};

// Counted from the front; nothing if it is unknown or out of range.
[[nodiscard]] std::optional<std::size_t> position_in(std::size_t count, std::optional<std::int64_t> index);

// What a Slice does to one axis.
struct AxisSlice {
  struct Taken {
    std::int64_t first;
    std::int64_t count;
  };
  // Nothing unless all is known.
  [[nodiscard]] std::optional<Taken> of(const Dim& size) const;

  std::size_t axis;
  Dim start;
  Dim end;
  Dim step;
};
[[nodiscard]] std::optional<std::vector<AxisSlice>> slices_of(const Operands& slice);

}  // namespace onnxql
