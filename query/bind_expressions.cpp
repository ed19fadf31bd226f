#include <algorithm>
#include <array>

#include "base/text.h"
#include "query/binder.h"

namespace onnxql {
namespace {

using syntax::Expr;
using Kind = Expression::Kind;

}  // namespace

std::string_view type_name(ValueType type) {
  constexpr std::array kNames{"a value",      "a boolean", "a number", "a string", "a list", "a map",
                              "a new tensor", "a vertex",  "a tensor", "an edge",  "a path", "a definition's match"};
  return kNames[static_cast<std::size_t>(type)];
}

Expression Binder::bind(const Expr& expr) {
  const auto known =
      std::ranges::find_if(projecting_.known, [&](const auto& entry) { return same_expression(*entry.first, expr); });
  Expression result = known != projecting_.known.end() ? known->second : bind_node(expr);
  result.span = expr.span;
  return result;
}

Expression Binder::with_args(Kind kind, const Expr& expr) {
  Expression result{.kind = kind, .op = expr.op, .flag = expr.flag, .name = expr.name};
  for (const Expr& arg : expr.args) result.args.push_back(arg.absent() ? Expression() : bind(arg));
  return result;
}

Expression Binder::condition(const Expr& expr) {
  Expression result = bind(expr);
  if (result.type.type != ValueType::kAny && result.type.type != ValueType::kBool) {
    fail_bind(expr.span, concat("expected a boolean, found ", type_name(result.type.type)));
  }
  return result;
}

Expression Binder::bind_node(const Expr& expr) {
  Expression result;
  switch (expr.kind) {
    case Expr::Kind::kAbsent:
      fail_bind(expr.span, "only count takes *");
    case Expr::Kind::kLiteral:
      return Expression::literal(expr.value);
    case Expr::Kind::kParameter:
      return parameter(expr);
    case Expr::Kind::kVariable:
      return variable(expr);
    case Expr::Kind::kProperty:
      return property(bind(expr.args[0]), expr.name, expr.span);
    case Expr::Kind::kList:
    case Expr::Kind::kMap:
      return collection(expr);
    case Expr::Kind::kEntry:
      return with_args(Kind::kEntry, expr);
    case Expr::Kind::kSpread:
      return with_args(Kind::kSpread, expr);
    case Expr::Kind::kBinary:
      return binary(expr);
    case Expr::Kind::kCall:
      return call(expr, nullptr);
    case Expr::Kind::kWithAttributes:
      return call(expr.args[0], &expr.args[1]);
    case Expr::Kind::kComprehension:
    case Expr::Kind::kQuantifier:
    case Expr::Kind::kReduce:
      return iteration(expr);
    case Expr::Kind::kSubquery:
      return subquery(expr);
    case Expr::Kind::kIndex:
      result = with_args(Kind::kIndex, expr);
      result.type = item_of(result.args[0].type);
      break;
    case Expr::Kind::kSlice:
      result = with_args(Kind::kSlice, expr);
      if (expr.args[1].absent()) result.args[1].value = Value::integer(0);
      if (expr.args[2].absent()) result.args[2].value = Value::integer(INT64_MAX);
      result.type = list_of(item_of(result.args[0].type));
      break;
    case Expr::Kind::kUnary:
      result = {.kind = Kind::kUnary,
                .op = expr.op,
                .args = {expr.op == Operator::kNot ? condition(expr.args[0]) : bind(expr.args[0])}};
      result.type.type = expr.op >= Operator::kNot ? ValueType::kBool : ValueType::kNumber;
      break;
    case Expr::Kind::kLogic:
      result = {.kind = Kind::kLogic, .op = expr.op, .type = {.type = ValueType::kBool}};
      for (const Expr& arg : expr.args) result.args.push_back(condition(arg));
      break;
    case Expr::Kind::kHasLabel:
      result = with_args(Kind::kHasLabel, expr);
      result.test = std::make_shared<const VertexTest>(label(*expr.label), kEveryRole);
      if (result.args[0].type.type == ValueType::kTensor) check_label_of_tensor(*result.test, expr.span);
      result.type.type = ValueType::kBool;
      break;
    case Expr::Kind::kCase:
      result = with_args(Kind::kCase, expr);
      result.flag = !expr.args[0].absent();
      break;
  }
  return result;
}

Expression Binder::variable(const Expr& expr) {
  if (const Variable* found = find(expr.name)) return Expression::of_slot(found->slot, found->type);
  if (projecting_.incoming != nullptr && std::ranges::contains(*projecting_.incoming, expr.name, &Variable::name)) {
    fail_bind(expr.span, concat(in_quotes(expr.name), " has no single value after DISTINCT or an aggregate"),
              "return it too, or put it inside an aggregate");
  }
  std::vector<std::string> names;
  for (const Variable& known : scope_) names.push_back(known.name);
  std::string hint = suggest(expr.name, names);
  if (hint.empty() && !names.empty()) hint = concat("in scope here: ", join(names, ", "));
  fail_bind(expr.span, concat("unknown variable ", in_quotes(expr.name)), hint);
}

Expression Binder::parameter(const Expr& expr) {
  for (const Map* values : {&environment_.parameters, &environment_.defaults}) {
    if (const Value* value = values->find(expr.name)) return Expression::literal(*value);
  }
  if (lenient_) return Expression::literal(Value());
  std::vector<std::string> names;
  for (const auto& [name, value] : environment_.parameters.entries) names.push_back(name);
  const std::string hint = suggest(expr.name, names);
  fail_bind(expr.span, concat("the parameter $", expr.name, " has no value"),
            hint.empty() ? concat("give it with --param ", expr.name, "=VALUE") : hint);
}

Expression Binder::collection(const Expr& expr) {
  const bool list = expr.kind == Expr::Kind::kList;
  Expression result = with_args(list ? Kind::kList : Kind::kMap, expr);
  result.type.type = list ? ValueType::kList : ValueType::kMap;
  if (!list || !std::ranges::all_of(result.args, [](const Expression& item) { return item.kind == Kind::kLiteral; }))
    return result;
  List items;
  for (const Expression& item : result.args) items.push_back(item.value);
  return Expression::literal(Value::list(std::move(items)));
}

Expression Binder::binary(const Expr& expr) {
  Expression result = with_args(Kind::kBinary, expr);
  const auto is = [&](std::size_t i, ValueType type) { return result.args[i].type.type == type; };
  if (expr.op >= Operator::kEqual) {
    result.type.type = ValueType::kBool;
  } else if (expr.op != Operator::kAdd || (is(0, ValueType::kNumber) && is(1, ValueType::kNumber))) {
    result.type.type = ValueType::kNumber;
  }
  if (!expr.flag || result.args[0].kind == Kind::kSlot) return result;
  Expression chain = std::move(result.args[0]);
  if (chain.kind == Kind::kBinary) chain.chain = {chain.op};
  chain.kind = Kind::kChain;
  chain.chain.push_back(expr.op);
  chain.args.push_back(std::move(result.args[1]));
  return chain;
}

Expression Binder::iteration(const Expr& expr) {
  const bool reduces = expr.kind == Expr::Kind::kReduce;
  Expression result{.kind = reduces                                ? Kind::kReduce
                            : expr.kind == Expr::Kind::kQuantifier ? Kind::kQuantifier
                                                                   : Kind::kComprehension,
                    .op = expr.op,
                    .slot = new_slot(),
                    .args = {bind(expr.args[0])}};
  if (reduces) result.args.push_back(bind(expr.args[1]));
  const Setting<Scope> scope(scope_, scope_);
  const Setting<std::vector<Aggregation>*> aggregations(projecting_.aggregations, nullptr);
  scope_.push_back({expr.name, result.slot, item_of(result.args[0].type)});
  if (reduces) {
    scope_.push_back({expr.domain, result.second_slot = new_slot(), {}});
    result.args.push_back(bind(expr.args[2]));
    return result;
  }
  result.args.push_back(expr.args[1].absent() ? Expression::literal(Value::boolean(true)) : condition(expr.args[1]));
  result.type.type = ValueType::kBool;
  if (result.kind == Kind::kQuantifier) return result;
  result.args.push_back(expr.args[2].absent() ? Expression::of_slot(result.slot, scope_.back().type)
                                              : bind(expr.args[2]));
  result.type = list_of(result.args[2].type);
  return result;
}

// In a call, a plain name is an op type, even `Const`: TensorFlow has one. Only `Op` stays a label.
Label Binder::label(const syntax::Label& label, bool in_call) {
  using Written = syntax::Label::Kind;
  if (label.kind == Written::kName) {
    const auto role = label.domain.empty() ? role::labelled(label.name) : std::nullopt;
    if (role && (!in_call || role == role::kOp)) return {.kind = Label::Kind::kRole, .roles = *role};
    const auto defined =
        label.domain.empty() ? environment_.definitions.find(label.name) : environment_.definitions.end();
    if (defined != environment_.definitions.end() && defined->second->label.kind != Written::kAbsent) {
      enter(*defined->second, 0, label.span);
      Label result = this->label(defined->second->label);
      expanding_.pop_back();
      return result;
    }
    if (in_call && defined != environment_.definitions.end()) {
      fail_bind(label.span, concat(in_quotes(label.name), " is a definition, and no op type"), "write (f(x) | g(x))");
    }
    labels_.push_back({op_id(label.domain, label.name), label.span});
    return {.kind = Label::Kind::kOp, .op = labels_.back().op};
  }
  Label result{.kind = label.kind == Written::kNot  ? Label::Kind::kNot
                       : label.kind == Written::kOr ? Label::Kind::kOr
                                                    : Label::Kind::kAnd};
  for (const syntax::Label& part : label.parts)
    result.parts.push_back(this->label(part, in_call && label.kind == Written::kOr));
  return result;
}

}  // namespace onnxql
