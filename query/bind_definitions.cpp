// Definitions: finding them, checking them, and building them as terms.

#include <algorithm>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "query/binder.h"

namespace onnxql {
namespace {

using syntax::Term;
using Kind = Expression::Kind;

bool mentions(const Term& term, const std::string& name) {
  return std::ranges::any_of(term.operands, [&](const Term& operand) {
    return (operand.kind == Term::Kind::kAny && operand.tensor.text == name) || mentions(operand, name);
  });
}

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

void Binder::check(const syntax::Definition& definition) {
  lenient_ = true;
  const SourceSpan& span = definition.name.span;
  if (definition.label.kind != syntax::Label::Kind::kAbsent) {
    if (role::labelled(definition.name.text))
      fail_bind(span, concat(in_quotes(definition.name.text), " is a label already"));
    label(definition.label);
    return;
  }
  Term use{.kind = Term::Kind::kCall,
           .span = span,
           .label = {.kind = syntax::Label::Kind::kName, .name = definition.name.text}};
  for (const syntax::Name& parameter : definition.parameters) {
    if (std::ranges::count(definition.parameters, parameter.text, &syntax::Name::text) > 1)
      fail_bind(parameter.span, "this parameter is named twice");
    use.operands.push_back({.span = span});
  }
  pattern({.span = span, .terms = {std::move(use)}}, false);
}

}  // namespace onnxql
