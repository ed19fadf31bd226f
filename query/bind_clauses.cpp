#include <algorithm>

#include "base/text.h"
#include "query/binder.h"

namespace onnxql {

using syntax::Clause;
using syntax::Expr;

const Binder::Variable* Binder::find(std::string_view name) const {
  const auto found = std::ranges::find(scope_.rbegin(), scope_.rend(), name, &Variable::name);
  return found == scope_.rend() ? nullptr : &*found;
}

Slot Binder::declare(const syntax::Name& name, StaticType type) {
  if (name.text.empty() || name.text == "_") return new_slot();
  if (find(name.text) != nullptr)
    fail_bind(name.span, concat("the variable ", in_quotes(name.text), " exists already"));
  return scope_.emplace_back(name.text, new_slot(), std::move(type)).slot;
}

bool Binder::in_model() const {
  return in_pattern_ || std::ranges::any_of(scope_, [](const Variable& variable) { return variable.type.in_model(); });
}

std::vector<Slot> Binder::anchors() const {
  std::vector<Slot> slots;
  if (in_pattern_ || purpose_ == Purpose::kRewrite) return slots;
  for (const auto& [name, slot, type] : scope_) {
    if (type.type >= ValueType::kVertex && type.type <= ValueType::kEdge && !type.nullable) return {slot};
    if (type.in_model() || type.type == ValueType::kAny) slots.push_back(slot);
  }
  return slots;
}

void Binder::statement(const syntax::Query& query, Purpose purpose, Statement& statement) {
  purpose_ = purpose;
  Plan result = plan(query, statement.kind != Statement::Kind::kCheck, statement.columns);
  for (const std::vector<Clause>& branch : query.branches) {
    const Clause& last = branch.back();
    if (last.kind == Clause::Kind::kReturn || last.edits()) continue;
    fail_bind(last.span, "a statement must end with RETURN, or with a clause that changes the model",
              last.kind >= Clause::Kind::kLet ? "CREATE only names a tensor; REPLACE or INSERT puts it to use" : "");
  }
  finish_plan(result, new_slot());
  result.slot_count = slot_count_;
  result.subquery_count = subquery_count_;
  result.labels = std::move(labels_);
  result.unknown_edge_types = std::move(unknown_edge_types_);
  statement.needs = prefilter_of(result);
  statement.plan = std::make_shared<const Plan>(std::move(result));
}

Value Binder::constant(const Expr& expr) {
  const Setting<Scope> scope(scope_, {});
  const Setting<Projecting> projecting(projecting_, {});
  const Expression expression = bind(expr);
  if (expression.contains([](const Expression& part) { return part.subquery != nullptr; }))
    fail_bind(expr.span, "this must be a constant");
  return environment_.evaluate(expression, slot_count_);
}

Plan Binder::plan(const syntax::Query& query, bool described, std::vector<std::string>& columns) {
  Plan result{.distinct = query.distinct};
  for (const std::vector<Clause>& written : query.branches) {
    const Setting<Scope> scope(scope_, scope_);
    Branch branch{.imported = scope_.size(),
                  .described = described,
                  .tracks_vertices = described && purpose_ == Purpose::kRewrite};
    const bool drops_return = branch.tracks_vertices && written.back().kind == Clause::Kind::kReturn;
    clauses(std::span(written).first(written.size() - (drops_return ? 1 : 0)), branch);
    std::vector<std::string> names;
    for (const Variable& column : branch.columns) names.push_back(column.name);
    if (result.branches.empty()) {
      columns = names;
      for (const Variable& column : branch.columns)
        result.results.push_back(query.branches.size() == 1 ? column.slot : new_slot());
    }
    if (!std::ranges::is_permutation(names, columns)) {
      fail_bind(written.back().span,
                concat("each part of a UNION must return the same columns: ", join(columns, ", ")));
    }
    if (query.branches.size() > 1) {
      Step& copy = branch.steps.emplace_back(Step{.slots = result.results});
      for (const std::string& name : columns) {
        copy.expressions.push_back(
            Expression::of_slot(std::ranges::find(branch.columns, name, &Variable::name)->slot, {}));
      }
    }
    result.branches.push_back(std::move(branch.steps));
  }
  return result;
}

void Binder::clauses(std::span<const Clause> clauses, Branch& branch) {
  for (const Clause& clause : clauses) {
    if (clause.kind == Clause::Kind::kMatch) {
      match(clause, branch);
    } else if (clause.kind == Clause::Kind::kUnwind) {
      Expression list = bind(clause.args[0]);
      const Slot item = declare(clause.names[0], item_of(list.type));
      branch.steps.push_back(
          {.kind = Step::Kind::kUnwind, .span = clause.span, .expressions = {std::move(list)}, .slots = {item}});
    } else if (clause.kind == Clause::Kind::kWith || clause.kind == Clause::Kind::kReturn) {
      projection(clause, branch);
    } else {
      edit(clause, branch);
    }
  }
}

void Binder::match(const Clause& clause, Branch& branch) {
  Step step{.kind = Step::Kind::kMatch,
            .span = clause.span,
            .optional = clause.optional,
            .anchors = anchors(),
            .in_model = in_model()};
  const auto search = std::make_shared<Search>();
  search->pattern = pattern(clause.pattern, clause.optional);
  plan_search(*search, clause.explained);
  step.search = search;
  for (const PatternVariable& variable : search->pattern.variables) {
    if (variable.given && !step.anchors.empty()) step.anchors.insert(step.anchors.begin(), variable.slot);
  }
  if (branch.tracks_vertices) {
    step.earlier_vertices = branch.vertices;
    step.vertices = branch.vertices = new_slot();
  }
  if (clause.explained) explain(step);
  branch.steps.push_back(std::move(step));
}

void Binder::explain(Step& step) {
  step.kind = Step::Kind::kWhy;
  scope_.clear();
  for (const char* name : {"model", "operator", "matched", "of", "reason"}) step.slots.push_back(declare({name}, {}));
}

Expression Binder::subquery(const Expr& expr) {
  if (expr.flag && expr.op == Operator::kExists) {
    const syntax::Path& path = expr.query->branches[0][0].pattern.paths[0];
    const auto check_bound = [&](const syntax::Name& name) {
      if (!name.text.empty() && find(name.text) == nullptr) variable({.span = name.span, .name = name.text});
    };
    for (const syntax::Node& node : path.nodes) check_bound(node.variable);
    for (const syntax::Arrow& arrow : path.arrows) check_bound(arrow.variable);
  }
  const auto inner = std::make_shared<Subquery>(Subquery{.number = subquery_count_++, .in_model = in_model()});
  const Setting<Projecting> projecting(projecting_, {});
  const Setting<bool> in_term(in_term_, false);
  std::vector<std::string> columns;
  inner->plan = plan(*expr.query, false, columns);
  if (expr.op == Operator::kCollect && columns.size() != 1)
    fail_bind(expr.span, "COLLECT needs a RETURN of one column");
  for (std::vector<Step>& steps : inner->plan.branches) {
    if (expr.op == Operator::kExists) steps.push_back({.kind = Step::Kind::kLimit, .count = 1});
  }
  Plan unanchored = inner->plan;
  for (std::vector<Step>& steps : unanchored.branches) {
    for (Step& step : steps) step.anchors.clear();
  }
  const Slot spare = new_slot();
  inner->correlated = !finish_plan(unanchored, spare).empty();
  inner->reads = finish_plan(inner->plan, spare);
  const ValueType type = expr.op == Operator::kExists  ? ValueType::kBool
                         : expr.op == Operator::kCount ? ValueType::kNumber
                                                       : ValueType::kList;
  return {.kind = Expression::Kind::kSubquery, .op = expr.op, .subquery = inner, .type = {.type = type}};
}

}  // namespace onnxql
