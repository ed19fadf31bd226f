// Calls in expressions: functions, and operators to build.

#include <algorithm>

#include "base/text.h"
#include "onnxql/syntax.h"
#include "query/binder.h"

namespace onnxql {
namespace {

using syntax::Expr;
using Kind = Expression::Kind;

bool is_capitalized(std::string_view name) { return name[0] >= 'A' && name[0] <= 'Z'; }

}  // namespace

bool Binder::is_operator(const Expr& call) const {
  return !environment_.schemas().versions(op_id(call.domain, call.name)).empty();
}

Expression Binder::call(const Expr& expr, const Expr* attributes) {
  const bool plain = expr.domain.empty();
  const bool rewrites = purpose_ >= Purpose::kRewrite;
  const FunctionInfo* function = plain ? function_named(expr.name) : nullptr;
  const auto host = environment_.functions.find(plain ? expr.name : concat(expr.domain, '.', expr.name));
  const syntax::Definition* definition = definition_named(expr.domain, expr.name);
  const Variable* variable = plain ? find(expr.name) : nullptr;
  const bool copies = variable != nullptr &&
                      (variable->type.type == ValueType::kVertex || variable->type.type == ValueType::kAny) &&
                      (function == nullptr || (in_term_ && std::ssize(expr.args) > function->most));
  const bool names_operator = !plain || is_capitalized(expr.name);

  if (rewrites && definition != nullptr && attributes == nullptr)
    return build_definition(*definition, with_args(Kind::kList, expr).args, expr.span);
  if (rewrites && copies) {
    Expression result = build(OpId::kNone, with_args(Kind::kList, expr), attributes, expr.span);
    result.args[0] = this->variable(expr);
    return result;
  }
  const bool computes = (function != nullptr || host != environment_.functions.end()) &&
                        !(in_term_ && names_operator && is_operator(expr));
  if (rewrites && !computes && (names_operator || attributes != nullptr) && definition == nullptr) {
    return build(op_id(expr.domain, expr.name), with_args(Kind::kList, expr), attributes, expr.span);
  }
  if (computes || (rewrites && definition != nullptr)) {
    if (attributes != nullptr) fail_bind(attributes->span, "only an operator takes attributes");
    if (host == environment_.functions.end()) return builtin(expr, *function);
    Expression result = with_args(Kind::kHostFunction, expr);
    result.host = host->second;
    return result;
  }
  if (definition != nullptr || (names_operator && is_operator(expr))) {
    fail_bind(expr.span, concat(in_quotes(expr.name), " builds operators, which only a statement that rewrites can do"),
              concat("to test for it, write EXISTS { MATCH ", excerpt(expr.span), " }"));
  }
  std::vector<std::string> names = vocabulary().functions;
  for (const auto& entry : environment_.functions) names.push_back(entry.first);
  for (const auto& entry : environment_.definitions) names.push_back(entry.first);
  for (const OpId op : rewrites ? environment_.schemas().operators() : std::span<const OpId>())
    names.push_back(op_type(op).name());
  fail_bind(expr.span, concat("unknown function ", in_quotes(expr.name)), suggest(expr.name, names));
}

Expression Binder::builtin(const Expr& expr, const FunctionInfo& function) {
  if (std::ssize(expr.args) < function.least || std::ssize(expr.args) > function.most) {
    const std::string wanted = function.least == function.most ? counted(function.least, "argument")
                               : function.most == INT32_MAX
                                   ? "at least one argument"
                                   : concat(function.least, " or ", function.most, " arguments");
    fail_bind(expr.span, concat(function.name, " takes ", wanted, ", not ", expr.args.size()));
  }
  for (const Expr& arg : expr.args) {
    if (arg.absent() && function.id != Builtin::kCount) fail_bind(expr.span, "only count takes *");
    if (arg.kind == Expr::Kind::kSpread)
      fail_bind(arg.span, "only the inputs of an operator, lists and maps can be spread");
  }
  if (function.aggregates()) return aggregate(expr, function);
  if (expr.flag) fail_bind(expr.span, "only an aggregate takes DISTINCT");
  if (function.id == Builtin::kExists && expr.args[0].kind == Expr::Kind::kSubquery) return bind(expr.args[0]);
  if (function.id == Builtin::kSize && expr.args[0].kind == Expr::Kind::kSubquery &&
      expr.args[0].op == Operator::kExists && expr.args[0].flag) {
    Expr count = expr.args[0];  // `size((n)-->())` counts the pattern's rows.
    count.op = Operator::kCount;
    return bind(count);
  }
  const bool builds = function.id == Builtin::kTensor || function.id == Builtin::kFold;
  if (builds && purpose_ < Purpose::kRewrite)
    fail_bind(expr.span, concat(function.name, " makes a constant, which only a statement that rewrites can do"));
  const Setting<bool> in_term(in_term_, in_term_ || builds);
  Expression result = with_args(Kind::kFunction, expr);
  result.function = function.id;
  result.name = function.name;
  result.type = {.type = function.result, .element = function.element};
  if (function.id == Builtin::kHead || function.id == Builtin::kLast) result.type = item_of(result.args[0].type);
  return result;
}

Expression Binder::build(OpId op, Expression inputs, const Expr* attributes, const SourceSpan& span) {
  Expression map = attributes != nullptr ? bind(*attributes) : Expression{.kind = Kind::kMap};
  for (const Expression& entry : map.args) {
    if (entry.kind == Kind::kEntry && op != OpId::kNone) check_attribute({&op, 1}, entry.name, entry.span, {});
  }
  inputs.span = span;
  return {.kind = Kind::kBuild,
          .built = op,
          .args = {Expression(), std::move(inputs), std::move(map)},
          .type = {.type = ValueType::kNewTensor},
          .span = span};
}

}  // namespace onnxql
