// The conditions of a pattern: WHERE, property maps and the types of edges.

#include <algorithm>

#include "base/text.h"
#include "query/pattern_binder.h"

namespace onnxql {

using syntax::Expr;
using VariableKind = PatternVariable::Kind;

void PatternBinder::add_properties(const Expr& properties, const syntax::Name& name, Register reg,
                                   const VertexTest& test) {
  if (properties.absent()) return;
  const std::uint32_t subject = add_variable(VariableKind::kVertex, {"", name.span}, reg);
  types_[subject].holders = holders_of(test);
  types_[subject].ops = test.ops();
  pending_.push_back({&properties, names_, guard_, subject});
}

void PatternBinder::bind_pending(const Pending& pending) {
  const Binder::Setting<std::vector<const syntax::Definition*>> inside(
      binder_.expanding_, pending.names == names_ ? binder_.expanding_ : pending.names->inside);
  if (pending.types != nullptr && pending.types->repeats) {
    PatternArrow& arrow = pattern_.arrows[pending.arrow];
    arrow.each_edge = binder_.new_slot();
    arrow.edge_filter = {.kind = Expression::Kind::kLogic,
                         .op = Operator::kAnd,
                         .args = tests_of(pending, Expression::of_slot(arrow.each_edge, {.type = ValueType::kEdge})),
                         .span = arrow.span};
    return;
  }
  const Binder::Setting<Binder::Scope> scope(binder_.scope_, scope_of(*pending.names));
  if (pending.subject == kNoVariable) {
    add_condition(binder_.condition(*pending.expr), pending.guard, kNoRegister);
    return;
  }
  const PatternVariable& subject = pattern_.variables[pending.subject];
  StaticType type = types_[pending.subject];
  // The label may be written at another place of the same variable.
  for (const auto& [name, index] : pending.names->variables) {
    if (type.ops.empty() && pattern_.variables[index].reg == subject.reg) type.ops = types_[index].ops;
  }
  for (Expression& test : tests_of(pending, Expression::of_slot(subject.slot, type))) {
    add_condition(std::move(test), pending.guard, subject.kind == VariableKind::kVertex ? subject.reg : kNoRegister);
  }
}

// The op types that the arrow's edges lead to; empty if they may be any.
std::span<const OpId> PatternBinder::readers_of(const PatternArrow& arrow) const {
  if (arrow.repeats || arrow.direction == Direction::kEither) return {};
  return pattern_.nodes[arrow.direction == Direction::kDownstream ? arrow.right : arrow.left].test.ops();
}

// The conditions that a property map and the types of an edge stand for.
std::vector<Expression> PatternBinder::tests_of(const Pending& pending, const Expression& subject) {
  std::vector<Expression> tests;
  if (pending.types != nullptr && !pending.types->types.empty()) {
    List names;
    for (const syntax::Name& name : pending.types->types) {
      binder_.check_edge_type(readers_of(pattern_.arrows[pending.arrow]), name);
      names.push_back(Value::string(name.text));
    }
    const SourceSpan& span = pending.types->span;
    Expression type{.kind = Expression::Kind::kFunction,
                    .function = Builtin::kType,
                    .args = {subject},
                    .name = "type",
                    .span = span};
    tests.push_back({.kind = Expression::Kind::kBinary,
                     .op = Operator::kIn,
                     .args = {std::move(type), Expression::literal(Value::list(names))},
                     .span = span});
  }
  for (const Expr& entry : pending.expr->args) {
    if (entry.kind != Expr::Kind::kEntry || entry.flag) fail_bind(entry.span, "a pattern's map holds only key: value");
    tests.push_back({.kind = Expression::Kind::kBinary,
                     .op = Operator::kEqual,
                     .args = {binder_.property(subject, entry.name, entry.span), binder_.bind(entry.args[0])},
                     .span = entry.span});
  }
  return tests;
}

// A part of the pattern that is not taken leaves the tensor null, and asks nothing of the vertex.
void PatternBinder::require_same_tensor(const PatternVariable& vertex, const PatternVariable& tensor) {
  const auto wording =
      std::make_shared<const Script>(concat("that the vertex ", vertex.name, " stands for the tensor ", vertex.name));
  const SourceSpan span{wording, 0, static_cast<std::uint32_t>(wording->text.size())};  // For WHY and EXPLAIN.
  const Expression read = Expression::of_slot(tensor.slot, {}, span);
  Expression same{.kind = Expression::Kind::kBinary,
                  .op = Operator::kEqual,
                  .args = {Expression::of_slot(vertex.slot, {}, span), read},
                  .span = span};
  Expression unset{.kind = Expression::Kind::kUnary, .op = Operator::kIsNull, .args = {read}, .span = span};
  add_condition({.kind = Expression::Kind::kLogic,
                 .op = Operator::kOr,
                 .args = {std::move(same), std::move(unset)},
                 .span = span},
                guard_, kNoRegister);
}

void PatternBinder::add_condition(Expression condition, Register guard, Register subject) {
  if (condition.kind == Expression::Kind::kLogic && condition.op == Operator::kAnd) {
    for (Expression& part : condition.args) add_condition(std::move(part), guard, subject);
    return;
  }
  std::vector<std::uint32_t> variables = variables_in(condition);
  pattern_.conditions.push_back({std::move(condition), std::move(variables), guard, subject});
}

std::vector<std::uint32_t> PatternBinder::variables_in(const Expression& expression) const {
  std::vector<Slot> slots;
  expression.collect_reads(slots);
  std::vector<std::uint32_t> found;
  for (std::uint32_t i = 0; i < pattern_.variables.size(); ++i) {
    if (!pattern_.variables[i].given && std::ranges::contains(slots, pattern_.variables[i].slot)) found.push_back(i);
  }
  return found;
}

}  // namespace onnxql
