#include "query/vertex_test.h"

#include <bit>

#include "base/text.h"

namespace onnxql {
namespace {

using Kind = Label::Kind;

std::vector<OpId> op_types_of(const Label& label) {
  if (label.kind == Kind::kOp) return {label.op};
  std::vector<OpId> ops;
  if (label.kind == Kind::kNot) return ops;
  for (const Label& part : label.parts) {
    const std::vector<OpId> more = op_types_of(part);
    if (more.empty() != (label.kind == Kind::kAnd)) return more;
    for (const OpId op : more) {
      if (!std::ranges::contains(ops, op)) ops.push_back(op);
    }
  }
  return ops;
}

bool lists_op_types(const Label& label) {
  return label.kind == Kind::kOp || (label.kind == Kind::kOr && std::ranges::all_of(label.parts, lists_op_types));
}

Roles named_roles(const Label& label) {
  Roles roles = label.roles;
  for (const Label& part : label.parts) roles |= label.kind == Kind::kNot ? 0 : named_roles(part);
  return roles;
}

// Whatever satisfies the label has one of these.
Roles implied_roles(const Label& label) {
  if (label.kind == Kind::kOp) return role::kOp;
  if (label.kind == Kind::kRole) return label.roles;
  Roles roles = label.kind == Kind::kOr ? 0 : kEveryRole;
  for (const Label& part : label.parts) {
    const Roles implied = implied_roles(part);
    if (label.kind == Kind::kOr) roles |= implied;
    if (label.kind == Kind::kAnd && std::popcount(implied) < std::popcount(roles)) roles = implied;
  }
  return roles;
}

}  // namespace

bool Label::holds(OpId vertex_op, Roles vertex_roles) const {
  if (kind == Kind::kOp) return vertex_op == op;
  if (kind == Kind::kRole) return (vertex_roles & roles) != 0;
  const auto part_holds = [&](const Label& part) { return part.holds(vertex_op, vertex_roles); };
  if (kind == Kind::kNot) return !part_holds(parts[0]);
  return kind == Kind::kAnd ? std::ranges::all_of(parts, part_holds) : std::ranges::any_of(parts, part_holds);
}

std::string Label::text() const {
  if (kind == Kind::kOp) return op_type(op).qualified();
  if (kind == Kind::kRole) return std::string(role::label(std::countr_zero(roles)));
  std::vector<std::string> texts;
  for (const Label& part : parts)
    texts.push_back(part.parts.size() > 1 && kind != Kind::kOr ? concat('(', part.text(), ')') : part.text());
  if (texts.empty()) return "vertex";
  return kind == Kind::kNot ? '!' + texts[0] : join(texts, kind == Kind::kAnd ? "&" : "|");
}

VertexTest::VertexTest(Label label, Roles unasked)
    : label_(std::move(label)),
      ops_(op_types_of(label_)),
      ops_decide_(lists_op_types(label_)),
      roles_(implied_roles(label_) & (unasked | named_roles(label_))) {
  if (ops_decide_ && ops_.size() == 1) only_op_ = ops_[0];
}

bool VertexTest::rivals(const VertexTest& other) const {
  if ((roles_ & other.roles_ & role::kOp) == 0) return false;
  return ops_.empty() || other.ops_.empty() || std::ranges::find_first_of(ops_, other.ops_) != ops_.end();
}

}  // namespace onnxql
