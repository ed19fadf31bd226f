// The clauses that change a model.

#include <algorithm>

#include "base/text.h"
#include "query/binder.h"

namespace onnxql {

using syntax::Clause;
using syntax::Expr;

void Binder::edit(const Clause& clause, Branch& branch) {
  if (!branch.described && (clause.edits() || purpose_ != Purpose::kRewrite))
    fail_bind(clause.span, "a subquery or CHECK cannot change a model");
  const Setting<bool> in_term(in_term_, true);
  if (branch.steps.empty() || branch.steps.back().kind != Step::Kind::kEdit) {
    Step& step =
        branch.steps.emplace_back(Step{.kind = Step::Kind::kEdit, .span = clause.span, .slots = {branch.vertices}});
    // The rows that UNWIND makes of a collected list all hold that list, but are about one item each.
    const bool unwound = std::ranges::contains(branch.steps, Step::Kind::kUnwind, &Step::kind);
    for (const Variable& variable : scope_) {
      if (branch.regrouped && !(unwound && variable.type.type == ValueType::kList)) step.slots.push_back(variable.slot);
    }
    std::erase(step.slots, kNoSlot);
  }
  Step& step = branch.steps.back();
  step.span.end = clause.span.end;
  if (!clause.edits()) {
    let(clause, step.edits);
    return;
  }
  EditPlan edit{.kind = EditPlan::Kind::kReplace, .span = clause.span};
  const bool assigns = clause.kind == Clause::Kind::kSet || clause.kind == Clause::Kind::kRemove;
  for (const Expr& arg : clause.args) edit.args.push_back(assigns && edit.args.empty() ? Expression() : bind(arg));
  switch (clause.kind) {
    using enum EditPlan::Kind;
    case Clause::Kind::kCreateInput:
      edit.kind = kCreateInput;
      edit.target = declare(clause.names[0], {.type = ValueType::kNewTensor});
      break;
    case Clause::Kind::kCreateOutput:
      edit.kind = kCreateOutput;
      break;
    case Clause::Kind::kInsertAfter:
      edit.kind = kInsertAfter;
      break;
    case Clause::Kind::kInsertBetween:
      edit.kind = kInsertBetween;
      break;
    case Clause::Kind::kSetEach:
      edit.kind = kSetEach;
      break;
    case Clause::Kind::kDelete:
      edit.kind = kDelete;
      break;
    case Clause::Kind::kSet:
    case Clause::Kind::kRemove:
      edit.kind = clause.kind == Clause::Kind::kSet ? kSet : kRemove;
      assignment(clause.args[0], edit);
      break;
    case Clause::Kind::kWrap:
      if (clause.label.domain.empty())
        fail_bind(clause.label.span, "a function needs a domain", concat("write local.", clause.label.name));
      edit.kind = kWrap;
      edit.function = op_id(clause.label.domain, clause.label.name);
      break;
    default:
      break;
  }
  if (purpose_ == Purpose::kRewrite || edit.kind == EditPlan::Kind::kCreateInput) step.edits.push_back(std::move(edit));
}

void Binder::let(const Clause& clause, std::vector<EditPlan>& edits) {
  const auto add = [&](const syntax::Name& name, Expression value) {
    const Slot slot = declare(name, value.type);
    edits.push_back({.kind = EditPlan::Kind::kLet, .args = {std::move(value)}, .target = slot, .span = clause.span});
    return slot;
  };
  Expression value = bind(clause.args[0]);
  if (clause.kind == Clause::Kind::kLet) {
    add(clause.names[0], std::move(value));
    return;
  }
  const bool each = clause.kind == Clause::Kind::kLetEach;
  Expression count = each ? Expression::literal(Value::integer(std::ssize(clause.names))) : bind(clause.args[1]);
  const Slot list = add(each ? syntax::Name() : clause.names[0], {.kind = Expression::Kind::kOutputs,
                                                                  .args = {std::move(value), std::move(count)},
                                                                  .type = {.type = ValueType::kList},
                                                                  .span = clause.span});
  for (std::int64_t i = 0; each && i < std::ssize(clause.names); ++i) {
    add(clause.names[i], {.kind = Expression::Kind::kIndex,
                          .args = {Expression::of_slot(list, {}), Expression::literal(Value::integer(i))},
                          .span = clause.span});
  }
}

// Resolves what SET or REMOVE changes.
void Binder::assignment(const Expr& target, EditPlan& edit) {
  const bool sets = edit.kind == EditPlan::Kind::kSet;
  if (!sets && target.kind == Expr::Kind::kHasLabel && target.label->kind == syntax::Label::Kind::kName) {
    edit.kind = EditPlan::Kind::kRemoveLabel;
    edit.args[0] = bind(target.args[0]);
    edit.property = target.label->name;
  } else if (sets && target.kind == Expr::Kind::kIndex && target.args[0].kind == Expr::Kind::kProperty &&
             target.args[0].name == "inputs") {
    edit.kind = EditPlan::Kind::kSetInput;
    edit.args[0] = bind(target.args[0].args[0]);
    edit.args.push_back(bind(target.args[1]));
  } else if (target.kind == Expr::Kind::kProperty) {
    edit.args[0] = bind(target.args[0]);
    edit.property = target.name;
    if (edit.args[0].type.type == ValueType::kMap) {
      fail_bind(target.span, "a map cannot be changed in part",
                "write SET n.axis = 1, or SET m.metadata = {...m.metadata, key: 'value'}");
    }
    if (target.name == "op" &&
        edit.args[0].kind == Expression::Kind::kSlot) {  // Its attributes are then another type's.
      for (Variable& variable : scope_) {
        if (variable.slot == edit.args[0].slot) variable.type.ops.clear();
      }
    }
    if (sets) check_property(edit.args[0].type, target.name, target.span);
  } else {
    fail_bind(target.span, sets ? "SET changes a property, such as n.axis, or an input, such as n.inputs[0]"
                                : "REMOVE takes an attribute, such as n.axis, or i:Input");
  }
}

}  // namespace onnxql
