// Calls in expressions: functions, operators to build, and definitions to build.

#include <algorithm>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "onnxql/syntax.h"
#include "query/binder.h"

namespace onnxql {
namespace {

using syntax::Expr;
using syntax::Term;
using Kind = Expression::Kind;

bool mentions(const Term& term, const std::string& name) {
  return std::ranges::any_of(term.operands, [&](const Term& operand) {
    return (operand.kind == Term::Kind::kAny && operand.tensor.text == name) || mentions(operand, name);
  });
}

bool is_capitalized(std::string_view name) { return name[0] >= 'A' && name[0] <= 'Z'; }

}  // namespace

std::size_t result_term(const syntax::Definition& definition) {
  const std::vector<Term>& terms = definition.pattern.terms;
  const auto is_read = [&](const syntax::Name& name) {
    return !name.text.empty() &&
           std::ranges::any_of(terms, [&](const Term& other) { return mentions(other, name.text); });
  };
  const auto is_root = [&](const Term& term) {
    return !is_read(term.tensor) && !is_read(term.vertex) && std::ranges::none_of(term.outputs, is_read, &Term::tensor);
  };
  if (terms.size() == 1) return 0;
  if (std::ranges::count_if(terms, is_root) != 1)
    fail_bind(definition.name.span, concat(in_quotes(definition.name.text), " must say what it gives"),
              "add YIELD and a variable");
  return std::ranges::find_if(terms, is_root) - terms.begin();
}

// Turns a definition's pattern into a term. Each named part is built once, into a slot.
class DefinitionBuilder {
 public:
  DefinitionBuilder(Binder& binder, const syntax::Definition& definition, const SourceSpan& use)
      : binder_(binder), definition_(definition), use_(use) {}

  Expression build(std::vector<Expression> args) {
    const Binder::Setting<Binder::Scope> scope(binder_.scope_, {});
    for (std::size_t i = 0; i < args.size(); ++i) let(definition_.parameters[i].text, std::move(args[i]));
    if (!definition_.pattern.paths.empty()) refuse("an arrow pattern");
    for (const Term& term : definition_.pattern.terms) note_names(term);
    Expression result{.kind = Kind::kList, .span = use_};
    for (const syntax::Name& name : definition_.yields) result.args.push_back(named(name.text));
    if (result.args.empty()) result.args.push_back(term(definition_.pattern.terms[result_term(definition_)]));
    all_.args.push_back(result.args.size() == 1 ? std::move(result.args[0]) : std::move(result));
    return std::move(all_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail_bind(use_, concat(in_quotes(definition_.name.text), " cannot be built: it has ", what));
  }

  void note_names(const Term& term) {
    if (term.kind == Term::Kind::kCall || term.kind == Term::Kind::kConstant) {
      for (const syntax::Name* name : {&term.tensor, &term.vertex}) unbuilt_.emplace(name->text, &term);
      for (const Term& output : term.outputs) unbuilt_.emplace(output.tensor.text, &term);
    }
    for (const Term& operand : term.operands) note_names(operand);
  }

  Expression let(const std::string& name, Expression value) {
    const Slot slot = binder_.new_slot();
    binder_.scope_.push_back({name, slot, value.type});
    all_.args.push_back({.kind = Kind::kLet, .slot = slot, .args = {std::move(value)}, .span = use_});
    return Expression::of_slot(slot, {}, use_);
  }

  Expression named(const std::string& name) {
    if (name.empty()) refuse("a wildcard");
    if (const auto entry = unbuilt_.extract(name); entry && binder_.find(name) == nullptr) term(*entry.mapped());
    const Binder::Variable* variable = binder_.find(name);
    if (variable == nullptr) refuse(concat("the variable ", in_quotes(name), ", which is no parameter"));
    return Expression::of_slot(variable->slot, {}, use_);
  }

  Expression term(const Term& term) {
    if (const auto found = built_.find(&term); found != built_.end()) return found->second;
    switch (term.kind) {
      case Term::Kind::kAbsent:
        return Expression::literal(Value(), use_);
      case Term::Kind::kAny:
        return named(term.tensor.text);
      case Term::Kind::kLabelled:
        return named(term.vertex.text);
      case Term::Kind::kRest:
        return {.kind = Kind::kSpread, .args = {named(term.tensor.text)}, .span = use_};
      case Term::Kind::kEither:
        refuse("alternatives");
      default:
        break;
    }
    Expression value = let("", term.kind == Term::Kind::kCall ? call(term) : binder_.bind(term.value));
    if (term.lists_outputs) {
      const Expression count = Expression::literal(Value::integer(std::ssize(term.outputs)));
      const Expression list = let("", {.kind = Kind::kOutputs, .args = {value, count}, .span = use_});
      for (std::int64_t port = std::ssize(term.outputs) - 1; port >= 0; --port) {
        if (term.outputs[port].kind != Term::Kind::kAny) refuse("an open list of outputs");
        value = let(term.outputs[port].tensor.text,
                    {.kind = Kind::kIndex, .args = {list, Expression::literal(Value::integer(port))}, .span = use_});
      }
    }
    for (const syntax::Name* name : {&term.tensor, &term.vertex})
      binder_.scope_.push_back({name->text, value.slot, {}});
    return built_[&term] = value;
  }

  Expression call(const Term& call) {
    if (call.may_be_skipped) refuse("an optional operator");
    if (call.label.kind != syntax::Label::Kind::kName || call.label.name == "Op") refuse("a choice of op types");
    Expression inputs{.kind = Kind::kList, .span = use_};
    for (const Term& operand : call.operands) inputs.args.push_back(term(operand));
    if (const syntax::Definition* inner = binder_.definition_named(call.label.domain, call.label.name)) {
      return binder_.build_definition(*inner, std::move(inputs.args), use_);
    }
    return binder_.build(op_id(call.label.domain, call.label.name), std::move(inputs),
                         call.properties.absent() ? nullptr : &call.properties, call.span);
  }

  Binder& binder_;
  const syntax::Definition& definition_;
  const SourceSpan& use_;
  std::map<std::string, const Term*> unbuilt_;
  std::map<const Term*, Expression> built_;
  Expression all_{.kind = Kind::kLast};
};

const syntax::Definition* Binder::definition_named(std::string_view domain, std::string_view name) const {
  const auto found = domain.empty() ? environment_.definitions.find(name) : environment_.definitions.end();
  const bool of_pattern =
      found != environment_.definitions.end() && found->second->label.kind == syntax::Label::Kind::kAbsent;
  return of_pattern ? found->second.get() : nullptr;
}

void Binder::enter(const syntax::Definition& definition, std::size_t arguments, const SourceSpan& span) {
  const std::string name = in_quotes(definition.name.text);
  if (std::ranges::contains(expanding_, &definition)) fail_bind(span, concat("the definition ", name, " is recursive"));
  if (arguments != definition.parameters.size())
    fail_bind(span, concat(name, " takes ", counted(definition.parameters.size(), "operand"), ", not ", arguments));
  if (++expansions_ > limits::kPatternPlaces || expanding_.size() > limits::kIncludeNesting) {
    fail_bind(span, concat("definitions are nested more than ", limits::kIncludeNesting, " deep, or used more than ",
                           limits::kPatternPlaces, " times"));
  }
  expanding_.push_back(&definition);
}

Expression Binder::build_definition(const syntax::Definition& definition, std::vector<Expression> args,
                                    const SourceSpan& span) {
  enter(definition, args.size(), span);
  Expression result = DefinitionBuilder(*this, definition, span).build(std::move(args));
  result.span = span;
  expanding_.pop_back();
  return result;
}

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
  if (function.id == Builtin::kHead || function.id == Builtin::kLast) result.type.type = result.args[0].type.element;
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
