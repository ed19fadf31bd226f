#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/op_type.h"

namespace onnxql {

inline constexpr Roles kEveryRole = (1U << role::kLabelCount) - 1;

// A label expression, with its names resolved.
struct Label {
  enum class Kind : std::uint8_t { kAnd, kOr, kNot, kOp, kRole };

  bool operator==(const Label&) const = default;
  [[nodiscard]] bool holds(OpId vertex_op, Roles vertex_roles) const;
  [[nodiscard]] std::string text() const;

  Kind kind = Kind::kAnd;  // Of nothing, it always holds.
  OpId op = OpId::kNone;
  Roles roles = 0;
  std::vector<Label> parts;
};

// A label, and what follows from it.
class VertexTest {
 public:
  VertexTest() = default;
  // Vertices without one of the `unasked` roles pass only if the label names theirs.
  explicit VertexTest(Label label, Roles unasked = role::kDataflow);

  [[nodiscard]] bool holds(OpId op, Roles roles) const {
    if (only_op_ != OpId::kNone) return op == only_op_;
    return ops_decide_ ? std::ranges::find(ops_, op) != ops_.end() : (roles & roles_) != 0 && label_.holds(op, roles);
  }
  [[nodiscard]] const Label& label() const { return label_; }
  // If not empty, whatever passes is an operator of one of these types.
  [[nodiscard]] const std::vector<OpId>& ops() const { return ops_; }
  // Whatever passes has one of these roles.
  [[nodiscard]] Roles roles() const { return roles_; }
  // Whether only the outputs of graphs pass. Nothing reads them, and they produce no tensor.
  [[nodiscard]] bool only_outputs() const { return roles_ != 0 && (roles_ & ~role::kAnyOutput) == 0; }
  // Whether one operator that is not Const may pass both.
  [[nodiscard]] bool rivals(const VertexTest& other) const;
  // Whether only operators pass, and their type alone decides.
  [[nodiscard]] bool by_op_type() const {
    return ops_decide_ || (label_.kind == Label::Kind::kRole && label_.roles == role::kOp);
  }

 private:
  Label label_;
  std::vector<OpId> ops_;
  OpId only_op_ = OpId::kNone;
  bool ops_decide_ = false;
  Roles roles_ = role::kDataflow;
};

}  // namespace onnxql
