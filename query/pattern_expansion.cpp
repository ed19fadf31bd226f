// The uses of definitions in a pattern.

#include <algorithm>

#include "base/text.h"
#include "query/pattern_binder.h"

namespace onnxql {

using syntax::Term;

const syntax::Definition* PatternBinder::definition_of(const Term& term) const {
  const bool named = term.kind == Term::Kind::kCall && term.label.kind == syntax::Label::Kind::kName;
  return named ? binder_.definition_named(term.label.domain, term.label.name) : nullptr;
}

PatternTerm PatternBinder::expand(const syntax::Definition& definition, const Term& use, Register wanted) {
  if (use.may_be_skipped) return optional_use(use, wanted);
  if (!use.properties.absent())
    fail_bind(use.properties.span, "a definition has no attributes", "name it, and test its parts in WHERE");
  if (use.order != OperandOrder::kByOperator)
    fail_bind(use.span, "a definition takes its operands as written", "write (f(a, b) | f(b, a))");
  Names& inner = all_names_.emplace_back();
  for (std::size_t i = 0; i < std::min(use.operands.size(), definition.parameters.size()); ++i)
    pass(use.operands[i], definition.parameters[i].text, inner);
  const std::size_t results = std::max<std::size_t>(definition.yields.size(), 1);
  if (use.lists_outputs && (use.outputs.size() != results || !std::ranges::all_of(use.outputs, [](const Term& output) {
                              return output.kind == Term::Kind::kAny;
                            }))) {
    fail_bind(use.span, concat(in_quotes(definition.name.text), " gives ", counted(results, "tensor")));
  }
  std::vector<Register> given;
  for (std::size_t i = 0; i < results; ++i)
    given.push_back(use.lists_outputs                 ? term(use.outputs[i]).tensor
                    : i == 0 && wanted != kNoRegister ? wanted
                                                      : new_registers());
  for (std::size_t i = 0; i < definition.yields.size(); ++i) {
    if (!inner.passed.emplace(definition.yields[i].text, given[i]).second)
      fail_bind(definition.yields[i].span, "YIELD names each variable once, and no parameter");
  }

  const std::size_t first_place = pattern_.places.size();
  binder_.enter(definition, use.operands.size(), use.span);
  inner.inside = binder_.expanding_;
  PatternTerm result = body(definition, inner, given[0]);
  binder_.expanding_.pop_back();
  if (!use.vertex.text.empty()) name_use(use.vertex, inner, given[0], first_place);
  result = at_register(std::move(result), wanted != kNoRegister ? wanted : given[0]);
  if (result.kind == PatternTerm::Kind::kAny) result.span = use.span;
  return result;
}

// `f?(x)` is `(f(x) | x)`.
PatternTerm PatternBinder::optional_use(const Term& use, Register wanted) {
  if (use.operands.empty()) fail_bind(use.span, "an optional definition needs a first operand to stand in its place");
  Term& either =
      rewritten_.emplace_back(Term{.kind = Term::Kind::kEither, .span = use.span, .operands = {use, use.operands[0]}});
  either.operands[0].may_be_skipped = either.operands[0].may_be_absent = false;
  either.operands[0].tensor = {};
  return plain_term(either, wanted);
}

void PatternBinder::pass(const Term& operand, const std::string& parameter, Names& inner) {
  if (operand.kind == Term::Kind::kRest || operand.kind == Term::Kind::kAbsent)
    fail_bind(operand.span, "a definition takes one tensor for each parameter");
  PatternTerm argument = term(operand);
  inner.passed[parameter] = argument.tensor;
  if (argument.when_present != kNoRegister) inner.absent_allowed.push_back(parameter);
  if (argument.kind != PatternTerm::Kind::kAny) pattern_.terms.push_back({std::move(argument), guard_, true});
}

PatternTerm PatternBinder::body(const syntax::Definition& definition, Names& inner, Register result) {
  const Binder::Setting<Names*> names(names_, &inner);
  declare_all(definition.pattern);
  for (const auto* list : {&definition.parameters, &definition.yields}) {
    for (const syntax::Name& name : *list) {
      if (!inner.variables.contains(name.text))
        fail_bind(name.span, concat(in_quotes(name.text), " does not occur in the definition's pattern"));
    }
  }
  const std::size_t own = definition.yields.empty() ? result_term(definition) : SIZE_MAX;
  add_parts(definition.pattern, own);
  return own == SIZE_MAX ? PatternTerm{.tensor = result}
                         : at_register(term(definition.pattern.terms[own], result), result);
}

// One name may stand for a use in each of several alternatives. The one that matched counts.
void PatternBinder::name_use(const syntax::Name& name, const Names& inner, Register result, std::size_t first_place) {
  PatternVariable::Use match{.guard = guard_, .result = result};
  for (const auto& [field, index] : inner.variables) {
    match.fields.push_back(index);
    binder_.fields_[variable(name).slot].push_back({field, pattern_.variables[index].slot});
  }
  match.places.assign(pattern_.places.begin() + static_cast<std::ptrdiff_t>(first_place), pattern_.places.end());
  variable(name).uses.push_back(std::move(match));
  // So that the name can stand for the result elsewhere in the pattern.
  pattern_.terms.push_back({at_register({.span = name.span, .tensor = use(name)}, result), guard_, true});
}

// Matches `inner` at `tensor`, which may be another register than its own.
PatternTerm PatternBinder::at_register(PatternTerm inner, Register tensor) {
  if (inner.tensor == tensor) return inner;
  inner.when_chosen = new_registers();
  return {.kind = PatternTerm::Kind::kEither, .span = inner.span, .tensor = tensor, .operands = {std::move(inner)}};
}

}  // namespace onnxql
