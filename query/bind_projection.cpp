// WITH and RETURN.

#include <algorithm>

#include "base/compare.h"
#include "base/text.h"
#include "query/binder.h"
#include "query/expression_traits.h"

namespace onnxql {
namespace {

using syntax::Clause;
using syntax::Expr;
using syntax::Item;

std::string_view text_of(const SourceSpan& span) {
  return std::string_view(span.script->text).substr(span.begin, span.end - span.begin);
}

bool aggregates(const Expr& expr) {
  const FunctionInfo* function =
      expr.kind == Expr::Kind::kCall && expr.domain.empty() ? function_named(expr.name) : nullptr;
  return (function != nullptr && function->aggregates()) || std::ranges::any_of(expr.args, aggregates);
}

bool names_one_model(const StaticType& type) { return type.type >= ValueType::kVertex && !type.nullable; }

void add_unless_idle(std::vector<Step>& steps, Step compute) {
  if (!compute.slots.empty()) steps.push_back(std::move(compute));
}

}  // namespace

bool same_expression(const Expr& a, const Expr& b) {
  if (a.kind != b.kind || a.op != b.op || a.flag != b.flag || a.domain != b.domain) return false;
  if (a.label || a.query) return text_of(a.span) == text_of(b.span);
  return (a.kind == Expr::Kind::kCall ? equal_ignoring_case(a.name, b.name) : a.name == b.name) &&
         a.value.kind() == b.value.kind() && std::is_eq(order(a.value, b.value)) &&
         std::ranges::equal(a.args, b.args, same_expression);
}

// With `*` spelled out, and every item named.
std::vector<Item> Binder::items_of(const Clause& clause, const Branch& branch) const {
  std::vector<Item> items;
  for (std::size_t i = branch.imported; clause.star && i < scope_.size(); ++i) {
    items.push_back({.expr = {.kind = Expr::Kind::kVariable, .span = clause.span, .name = scope_[i].name}});
  }
  std::ranges::sort(items, {}, [](const Item& item) { return item.expr.name; });
  items.append_range(clause.items);
  if (items.empty() && clause.kind == Clause::Kind::kReturn && branch.described)
    fail_bind(clause.span, "RETURN * needs a variable in scope");
  for (auto item = items.begin(); item != items.end(); ++item) {
    if (item->alias.text.empty()) {
      const bool plain = item->expr.kind == Expr::Kind::kVariable;
      if (!plain && clause.kind == Clause::Kind::kWith)
        fail_bind(item->expr.span, "an expression in WITH needs a name", "add AS name");
      item->alias = {plain ? item->expr.name : std::string(text_of(item->expr.span)), item->expr.span};
    }
    if (std::ranges::any_of(items.begin(), item,
                            [&](const Item& other) { return other.alias.text == item->alias.text; })) {
      fail_bind(item->alias.span, concat("there are two columns named ", in_quotes(item->alias.text)));
    }
  }
  return items;
}

// The expression as a slot, which `compute` fills unless it is one already.
Expression Binder::computed(Expression expression, Step& compute) {
  if (expression.kind == Expression::Kind::kSlot) return expression;
  Expression result = Expression::of_slot(compute.slots.emplace_back(new_slot()), expression.type, expression.span);
  compute.expressions.push_back(std::move(expression));
  return result;
}

Expression Binder::aggregate(const Expr& call, const FunctionInfo& function) {
  std::vector<Aggregation>* aggregations = projecting_.aggregations;
  if (aggregations == nullptr) {
    fail_bind(call.span, concat("the aggregate ", function.name, " cannot stand here"),
              "aggregates belong to the items of WITH or RETURN, and do not nest");
  }
  Aggregation aggregation{.function = function.id, .distinct = call.flag, .target = new_slot(), .span = call.span};
  StaticType type{.type = function.result};
  if (function.id != Builtin::kCount || !call.args[0].absent()) {
    const Setting<Scope> scope(scope_, *projecting_.incoming);
    const Setting<Projecting> projecting(projecting_, {});
    for (const Expr& arg : call.args) aggregation.args.push_back(bind(arg));
    if (aggregation.args[0].contains(is_random)) {
      fail_bind(call.span, "rand() cannot stand inside an aggregate", "name its value in an earlier WITH");
    }
    if (function.id == Builtin::kCollect) type = list_of(aggregation.args[0].type);
  }
  aggregations->push_back(std::move(aggregation));
  return Expression::of_slot(aggregations->back().target, type, call.span);
}

void Binder::projection(const Clause& clause, Branch& branch) {
  const std::vector<Item> items = items_of(clause, branch);
  const bool groups = std::ranges::any_of(items, aggregates, &Item::expr);
  const Scope incoming = scope_;
  const Scope imported(incoming.begin(), incoming.begin() + static_cast<std::ptrdiff_t>(branch.imported));
  Step before{.span = clause.span};
  Step grouping{.kind = groups ? Step::Kind::kAggregate : Step::Kind::kDistinct, .span = clause.span};
  Step after{.span = clause.span};
  const Setting<Projecting> projecting(projecting_, {.incoming = &incoming});

  std::vector<Expression> values(items.size());
  Scope keys = imported;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (aggregates(items[i].expr)) continue;
    values[i] = computed(bind(items[i].expr), before);
    grouping.slots.push_back(values[i].slot);
    grouping.in_model |= names_one_model(values[i].type);
    if (items[i].expr.kind == Expr::Kind::kVariable)
      keys.push_back({items[i].expr.name, values[i].slot, values[i].type});
  }
  const auto learn = [&](std::size_t i) {
    if (items[i].expr.kind != Expr::Kind::kVariable && (groups || clause.distinct))
      projecting_.known.emplace_back(&items[i].expr, values[i]);
  };
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!aggregates(items[i].expr)) learn(i);
  }
  if (groups || clause.distinct) scope_ = keys;
  if (groups) projecting_.aggregations = &grouping.aggregations;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!aggregates(items[i].expr)) continue;
    values[i] = computed(bind(items[i].expr), after);
    learn(i);
  }

  Scope projected;
  for (std::size_t i = 0; i < items.size(); ++i)
    projected.push_back({items[i].alias.text, values[i].slot, values[i].type});
  scope_.append_range(projected);
  std::vector<Step> ordering = order_and_cut(clause);
  projecting_.aggregations = nullptr;
  if (!clause.where.absent())
    ordering.push_back(
        {.kind = Step::Kind::kFilter, .span = clause.where.span, .expressions = {condition(clause.where)}});

  add_unless_idle(branch.steps, std::move(before));
  if (groups || clause.distinct) {
    branch.steps.push_back(std::move(grouping));
    branch.vertices = kNoSlot;
    branch.regrouped = true;
  }
  add_unless_idle(branch.steps, std::move(after));
  if (clause.kind == Clause::Kind::kReturn) {
    branch.columns = projected;
    if (branch.described) describe(branch.columns, ordering);
  }
  branch.steps.append_range(ordering);
  scope_ = imported;
  scope_.append_range(projected);
  if (clause.explained) explain(branch.steps.back());
}

std::vector<Step> Binder::order_and_cut(const Clause& clause) {
  std::vector<Step> steps;
  Step keys{.span = clause.span};
  Step sort{.kind = Step::Kind::kSort};
  for (const Item& item : clause.order) {
    sort.slots.push_back(computed(bind(item.expr), keys).slot);
    sort.descending.push_back(item.descending);
    sort.span = {item.expr.span.script, clause.order[0].expr.span.begin, item.expr.span.end};
  }
  add_unless_idle(steps, std::move(keys));
  add_unless_idle(steps, std::move(sort));
  for (const Expr* expr : {&clause.skip, &clause.limit}) {
    if (expr->absent()) continue;
    const Value count = constant(*expr);
    if (!count.is(Value::Kind::kInt) || count.as_int() < 0)
      fail_bind(expr->span, concat("expected a number of rows, found ", to_text(count)));
    steps.push_back({.kind = expr == &clause.skip ? Step::Kind::kSkip : Step::Kind::kLimit,
                     .span = expr->span,
                     .count = static_cast<std::uint64_t>(count.as_int())});
  }
  return steps;
}

// Describing needs the model, so it comes before a sort, while that is open, unless a LIMIT leaves far less to do.
void Binder::describe(std::vector<Variable>& columns, std::vector<Step>& ordering) {
  Step step{.kind = Step::Kind::kDescribe};
  for (auto& [name, slot, type] : columns) {
    if (type.type >= ValueType::kBool && type.type <= ValueType::kString) continue;
    step.expressions.push_back(Expression::of_slot(slot, type));
    slot = step.slots.emplace_back(new_slot());
  }
  if (step.slots.empty()) return;
  const bool limited =
      std::ranges::contains(ordering, Step::Kind::kSort, &Step::kind) && ordering.back().kind == Step::Kind::kLimit;
  ordering.insert(limited ? ordering.end() : ordering.begin(), std::move(step));
}

}  // namespace onnxql
