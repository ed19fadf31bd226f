#include "query/plan.h"

#include <algorithm>

#include "query/expression_traits.h"

namespace onnxql {
namespace {

using Kind = Step::Kind;

void tidy(std::vector<Slot>& slots) {
  std::erase(slots, kNoSlot);
  std::ranges::sort(slots);
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
}

void add_reads(std::span<const Expression> expressions, std::vector<Slot>& slots) {
  for (const Expression& expression : expressions) expression.collect_reads(slots);
}

// Turns what is needed after a match into what is needed before it.
void pass_match(Step& step, std::vector<Slot>& needed) {
  const Pattern& pattern = step.search->pattern;
  for (std::uint32_t i = 0; i < pattern.variables.size(); ++i) {
    if (!pattern.variables[i].given && std::ranges::contains(needed, pattern.variables[i].slot))
      step.yields.push_back(i);
  }
  for (const PatternCondition& condition : pattern.conditions) condition.expression.collect_reads(needed);
  add_reads(pattern.exposing, needed);
  for (const PatternArrow& arrow : pattern.arrows) {
    arrow.edge_filter.collect_reads(needed);
    std::erase(needed, arrow.each_edge);
  }
  for (const PatternVariable& variable : pattern.variables) {
    std::erase(needed, variable.slot);
    if (variable.given) needed.push_back(variable.slot);
  }
  std::erase(needed, step.vertices);
  needed.push_back(step.earlier_vertices);
  needed.append_range(step.anchors);
}

void pass(Step& step, std::vector<Slot>& needed) {
  const bool writes = step.kind == Kind::kCompute || step.kind == Kind::kUnwind || step.kind == Kind::kDescribe ||
                      step.kind == Kind::kWhy;
  for (const Slot slot : step.slots) {
    std::erase(needed, slot);
    if (!writes) needed.push_back(slot);
  }
  add_reads(step.expressions, needed);
  for (const Aggregation& aggregation : step.aggregations) {
    std::erase(needed, aggregation.target);
    add_reads(aggregation.args, needed);
  }
  for (const EditPlan& edit : step.edits) add_reads(edit.args, needed);
  for (const EditPlan& edit : step.edits) std::erase(needed, edit.target);
  if (step.search) pass_match(step, needed);
  tidy(needed);
  step.needed = needed;
}

// Whether the expression is the same for all operators of one type and model.
bool sees_only_type(const Expression& expression, Slot vertex) {
  if (expression.kind == Expression::Kind::kProperty && expression.args[0].slot == vertex &&
      expression.args[0].args.empty()) {
    return expression.property == Property::kOp || expression.property == Property::kDomain ||
           expression.property == Property::kModel;
  }
  if (expression.kind == Expression::Kind::kSlot) return expression.slot != vertex;
  return !may_vary(expression) &&
         std::ranges::all_of(expression.args, [&](const Expression& arg) { return sees_only_type(arg, vertex); });
}

// `MATCH (n:Op) RETURN n.op, count(*)` is answered from the op counts.
void count_by_type(std::span<Step> steps, Slot weight) {
  Step& match = steps[0];
  const Pattern& pattern = match.search->pattern;
  const bool lone =
      pattern.nodes.size() == 1 && pattern.arrows.empty() && pattern.terms.empty() && pattern.variables.size() <= 1;
  if (!lone || match.optional || match.in_model || match.vertices != kNoSlot || !pattern.nodes[0].test.by_op_type())
    return;
  if (!pattern.variables.empty() &&
      (pattern.variables[0].given || pattern.variables[0].kind != PatternVariable::Kind::kVertex))
    return;
  const Slot vertex = pattern.variables.empty() ? kNoSlot - 1 : pattern.variables[0].slot;
  const auto by_type = [&](const Expression& expression) { return sees_only_type(expression, vertex); };
  if (!std::ranges::all_of(pattern.conditions, by_type, &PatternCondition::expression)) return;
  const auto after = std::ranges::find_if(steps.subspan(1), [&](const Step& step) {
    return step.kind != Kind::kCompute || !std::ranges::all_of(step.expressions, by_type);
  });
  if (after == steps.end() || after->kind != Kind::kAggregate || std::ranges::contains(after->slots, vertex)) return;
  const auto counts = [&](const Aggregation& aggregation) {
    return aggregation.function == Builtin::kCount && !aggregation.distinct &&
           (aggregation.args.empty() || aggregation.args[0].kind == Expression::Kind::kSlot);
  };
  if (std::ranges::all_of(after->aggregations, counts)) match.weight = after->weight = weight;
}

}  // namespace

std::vector<Slot> finish_plan(Plan& plan, Slot spare) {
  std::vector<Slot> outer;
  for (std::vector<Step>& steps : plan.branches) {
    std::vector<Slot> needed = plan.results;
    for (std::size_t i = steps.size(); i-- > 0;) {
      pass(steps[i], needed);
      if (steps[i].kind == Kind::kMatch) count_by_type(std::span(steps).subspan(i), spare);
    }
    outer.append_range(needed);
  }
  tidy(outer);
  return outer;
}

}  // namespace onnxql
