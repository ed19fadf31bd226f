// What a model must hold for a pattern, or a whole plan, to give anything.

#include <algorithm>

#include "query/plan.h"

namespace onnxql {
namespace {

using Kind = Prefilter::Kind;

constexpr std::size_t kMostEdgeKinds = 16;

bool is_open(const Prefilter& filter) { return filter.kind == Kind::kAll && filter.parts.empty(); }

void require(Prefilter& all, Prefilter part) {
  if (part.kind == Kind::kAll) {
    for (Prefilter& inner : part.parts) require(all, std::move(inner));
    return;
  }
  const auto same = [&](const Prefilter& other) {
    return other.kind == part.kind && other.op == part.op && other.reader == part.reader;
  };
  if ((part.kind != Kind::kOperator && part.kind != Kind::kEdge) || std::ranges::none_of(all.parts, same))
    all.parts.push_back(std::move(part));
}

Prefilter any_of(std::vector<Prefilter> parts) {
  if (parts.empty() || std::ranges::any_of(parts, is_open)) return {};
  return parts.size() == 1 ? std::move(parts[0]) : Prefilter{.kind = Kind::kAny, .parts = std::move(parts)};
}

Prefilter for_any_op(std::span<const OpId> ops, const Prefilter& each) {
  std::vector<Prefilter> parts;
  for (const OpId op : ops) parts.emplace_back(each).op = op;
  return any_of(std::move(parts));
}

Prefilter edge_between(const VertexTest& producer, const VertexTest& reader) {
  if (producer.ops().size() * reader.ops().size() > kMostEdgeKinds) return {};
  std::vector<Prefilter> parts;
  for (const OpId op : reader.ops()) parts.push_back(for_any_op(producer.ops(), {.kind = Kind::kEdge, .reader = op}));
  return any_of(std::move(parts));
}

bool is_certain_place(const PatternTerm& term) {
  return term.is_place() && term.when_present == kNoRegister && term.when_taken == kNoRegister;
}

Prefilter needs_of(const PatternTerm& term) {
  if (term.when_present != kNoRegister) return {};
  if (term.when_taken != kNoRegister) return needs_of(term.operands[0]);
  if (term.kind == PatternTerm::Kind::kEither) {
    std::vector<Prefilter> parts;
    for (const PatternTerm& alternative : term.operands) parts.push_back(needs_of(alternative));
    return any_of(std::move(parts));
  }
  Prefilter all;
  require(all, for_any_op(term.test.ops(), {.kind = Kind::kOperator}));
  for (const PatternTerm& operand : term.operands) {
    require(all, needs_of(operand));
    if (is_certain_place(operand)) require(all, edge_between(operand.test, term.test));
  }
  return all;
}

Prefilter needs_of(const Expression& condition) {
  using enum Operator;
  const Operator op = condition.op;
  if (condition.kind != Expression::Kind::kBinary || (op != kEqual && (op < kLess || op > kGreaterOrEqual))) return {};
  const Expression& read = condition.args[0];
  if (read.kind != Expression::Kind::kProperty || read.property != Property::kOther ||
      read.args[0].kind != Expression::Kind::kSlot || condition.args[1].kind != Expression::Kind::kLiteral)
    return {};
  // In other domains, a function may give the attribute a default that no index has.
  if (!std::ranges::all_of(read.args[0].type.ops, [](OpId op) { return op_type(op).domain().empty(); })) return {};
  return for_any_op(read.args[0].type.ops, {.kind = op == kEqual     ? Kind::kAttribute
                                                    : op >= kGreater ? Kind::kAtLeast
                                                                     : Kind::kAtMost,
                                            .attribute = read.name,
                                            .value = condition.args[1].value,
                                            .inclusive = op == kLessOrEqual || op == kGreaterOrEqual});
}

}  // namespace

Prefilter prefilter_of(const Pattern& pattern) {
  Prefilter all;
  for (const TopTerm& top : pattern.terms) {
    if (top.guard == kNoRegister && !top.argument) require(all, needs_of(top.term));
  }
  for (const PatternNode& node : pattern.nodes) {
    if (node.guard == kNoRegister) require(all, for_any_op(node.test.ops(), {.kind = Kind::kOperator}));
  }
  for (const PatternArrow& arrow : pattern.arrows) {
    if (arrow.guard != kNoRegister || arrow.repeats || arrow.direction == Direction::kEither) continue;
    const bool down = arrow.direction == Direction::kDownstream;
    require(all, edge_between(pattern.nodes[down ? arrow.left : arrow.right].test,
                              pattern.nodes[down ? arrow.right : arrow.left].test));
  }
  for (const PatternCondition& condition : pattern.conditions) {
    if (condition.guard == kNoRegister && !condition.variables.empty()) require(all, needs_of(condition.expression));
  }
  return all;
}

Prefilter prefilter_of(const Plan& plan) {
  std::vector<Prefilter> branches;
  for (const std::vector<Step>& steps : plan.branches) {
    Prefilter all;
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::kEdit) break;
      if (step.kind == Step::Kind::kAggregate && step.slots.empty()) all = {};  // It gives a row for no rows.
      if (step.kind == Step::Kind::kMatch && !step.optional) require(all, step.search->needs);
    }
    branches.push_back(std::move(all));
  }
  return any_of(std::move(branches));
}

}  // namespace onnxql
