// The variables of a pattern: what kind each name is, and its register.

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "query/pattern_binder.h"

namespace onnxql {
namespace {

using syntax::Term;
using VariableKind = PatternVariable::Kind;

ValueType value_type(VariableKind kind) {
  constexpr std::array kTypes{ValueType::kVertex, ValueType::kTensor, ValueType::kEdge,      ValueType::kList,
                              ValueType::kList,   ValueType::kPath,   ValueType::kDefinition};
  return kTypes[static_cast<std::size_t>(kind)];
}

template <class Each>
void for_each_written_term(const std::vector<Term>& terms, const Each& each) {
  for (const Term& term : terms) {
    each(term);
    for_each_written_term(term.outputs, each);
    for_each_written_term(term.operands, each);
  }
}

bool asks_for_output(Label label) {
  const Roles roles = VertexTest(std::move(label)).roles();
  return (roles & role::kAnyOutput) != 0 && (roles & role::kDataflow) != role::kDataflow;
}

// A name that is both an operand and a node is what it is written as first, unless the node asks for a kind of vertex.
bool is_operand_first(const syntax::Pattern& written, const syntax::Node& node) {
  bool first = false;
  for_each_written_term(written.terms, [&](const Term& term) {
    first |=
        term.kind == Term::Kind::kAny && term.tensor.text == node.variable.text && term.span.begin < node.span.begin;
  });
  return first && node.label.kind == syntax::Label::Kind::kAbsent;
}

}  // namespace

Holders PatternBinder::holders_of(const VertexTest& test) {
  const bool constant = (test.roles() & role::kConst) != 0 || test.holds(op_id("Constant"), role::kOp | role::kConst);
  const bool port = (test.roles() & ~(role::kOp | role::kModel | role::kGraph)) != 0;
  return ((test.roles() & (role::kOp | role::kConst)) != 0 ? holder::kOperator : 0) | (port ? holder::kPort : 0) |
         (port || constant ? holder::kTensor : 0) | ((test.roles() & role::kModel) != 0 ? holder::kModel : 0) |
         ((test.roles() & role::kGraph) != 0 ? holder::kGraph : 0);
}

Register PatternBinder::new_registers(std::uint32_t count) {
  if (pattern_.register_count > 2 * limits::kPatternPlaces)
    fail_bind(pattern_.span, concat("this pattern has more than ", limits::kPatternPlaces, " places"));
  return std::exchange(pattern_.register_count, pattern_.register_count + count);
}

std::uint32_t PatternBinder::add_variable(VariableKind kind, const syntax::Name& name, Register reg) {
  pattern_.variables.push_back(
      {.kind = kind, .name = name.text, .span = name.span, .slot = binder_.new_slot(), .reg = reg});
  const bool list = value_type(kind) == ValueType::kList;
  types_.push_back({.type = value_type(kind),
                    .element = !list                          ? ValueType::kAny
                               : kind == VariableKind::kEdges ? ValueType::kEdge
                                                              : ValueType::kTensor,
                    .bound_list = list});
  return static_cast<std::uint32_t>(types_.size() - 1);
}

void PatternBinder::declare(const syntax::Name& name, VariableKind kind) {
  if (name.text.empty()) return;
  const bool as_tensor = kind == VariableKind::kTensor;
  const auto mismatch = [&](ValueType found) {
    fail_bind(name.span, concat(in_quotes(name.text), " is ", type_name(found), ", and cannot also be ",
                                found == value_type(kind) ? "another" : type_name(value_type(kind))));
  };
  if (names_->variables.contains(name.text)) {
    const VariableKind known = variable(name).kind;
    const bool shares = known == kind
                            ? kind == VariableKind::kVertex || kind == VariableKind::kTensor ||
                                  kind == VariableKind::kTensors || kind == VariableKind::kDefinition
                            : as_tensor && (known <= VariableKind::kEdge || known == VariableKind::kDefinition);
    if (!shares) mismatch(value_type(known));
    return;
  }
  const auto passed = names_->passed.find(name.text);
  if (passed != names_->passed.end() && kind > VariableKind::kTensor && kind != VariableKind::kDefinition)
    mismatch(ValueType::kTensor);
  const std::uint32_t index = add_variable(
      kind, name, passed != names_->passed.end() ? passed->second : new_registers(kind == VariableKind::kEdge ? 3 : 1));
  names_->variables.emplace(name.text, index);
  const Binder::Variable* outer = at_top() ? binder_.find(name.text) : nullptr;
  if (outer == nullptr) return;
  const ValueType type = outer->type.type;
  if (kind >= VariableKind::kEdges || (type != ValueType::kAny && type != value_type(kind) &&
                                       !(as_tensor && type >= ValueType::kVertex && type != ValueType::kPath)))
    mismatch(type);
  pattern_.variables[index].given = true;
  pattern_.variables[index].slot = outer->slot;
  types_[index] = outer->type;
}

// One register serves a vertex and its first output. But a graph's output stands for the tensor that it reads, so a
// name that may be one, and stands for a tensor too, gets a variable for each.
void PatternBinder::declare_if_output(const syntax::Pattern& written, const syntax::Name& name,
                                      const syntax::Label& label) {
  if (name.text.empty() || names_->variables.contains(name.text)) return;
  const auto passed = names_->passed.find(name.text);
  bool as_tensor = passed != names_->passed.end();
  for_each_written_term(written.terms, [&](const Term& term) {
    as_tensor |= term.kind != Term::Kind::kRest && term.tensor.text == name.text;
  });
  if (!as_tensor) return;
  const Binder::Variable* outer = at_top() ? binder_.find(name.text) : nullptr;
  const ValueType type = outer == nullptr ? ValueType::kAny : outer->type.type;
  if (type != ValueType::kVertex && (type != ValueType::kAny || !asks_for_output(binder_.label(label)))) return;
  const Register reg = passed == names_->passed.end() ? new_registers() : names_->passed.extract(passed).mapped();
  const std::uint32_t tensor = add_variable(VariableKind::kTensor, name, reg);
  declare(name, VariableKind::kVertex);
  names_->tensors.emplace(name.text, tensor);
  if (outer != nullptr) {
    pattern_.variables[tensor].given = true;
    pattern_.variables[tensor].slot = outer->slot;
  } else {
    require_same_tensor(variable(name), pattern_.variables[tensor]);
  }
}

// What is written as a vertex or an edge is one wherever else it stands for a tensor.
void PatternBinder::declare_all(const syntax::Pattern& written) {
  for (const syntax::Path& path : written.paths) {
    for (const syntax::Node& node : path.nodes) declare_if_output(written, node.variable, node.label);
  }
  for (const Term& term : written.terms) {
    if (term.kind == Term::Kind::kLabelled) declare_if_output(written, term.vertex, term.label);
  }
  for_each_written_term(written.terms, [&](const Term& term) {
    declare(term.vertex, definition_of(term) != nullptr ? VariableKind::kDefinition : VariableKind::kVertex);
  });
  for (const syntax::Path& path : written.paths) {
    declare(path.variable, VariableKind::kPath);
    for (const syntax::Arrow& arrow : path.arrows)
      declare(arrow.variable, arrow.repeats ? VariableKind::kEdges : VariableKind::kEdge);
  }
  for_each_written_term(written.terms, [&](const Term& term) {
    if (term.kind != Term::Kind::kAny)
      declare(term.tensor, term.kind == Term::Kind::kRest ? VariableKind::kTensors : VariableKind::kTensor);
    for (const Term& output : term.outputs)
      declare(output.tensor, output.kind == Term::Kind::kRest ? VariableKind::kTensors : VariableKind::kTensor);
  });
  for (const syntax::Path& path : written.paths) {
    for (const syntax::Node& node : path.nodes) {
      const std::string& name = node.variable.text;
      const Binder::Variable* outer = at_top() ? binder_.find(name) : nullptr;
      const bool known = names_->variables.contains(name);
      const bool given_tensor =
          outer != nullptr && (outer->type.type == ValueType::kTensor || outer->type.type == ValueType::kDefinition);
      const bool tensor = known ? stands_for_tensor(variable(node.variable).kind)
                                : names_->passed.contains(name) || given_tensor ||
                                      (outer == nullptr && is_operand_first(written, node));
      declare(node.variable, tensor ? VariableKind::kTensor : VariableKind::kVertex);
    }
  }
  for_each_written_term(written.terms, [&](const Term& term) {
    if (term.kind == Term::Kind::kAny) declare(term.tensor, VariableKind::kTensor);
  });
}

// The register of a variable that stands at this place.
Register PatternBinder::use(const syntax::Name& name, const VertexTest* test) {
  const std::uint32_t index = names_->variables.at(name.text);
  StaticType& type = types_[index];
  if (pattern_.variables[index].given) {
    const bool tells_more = test != nullptr && type.ops.empty() && !optional_ && guard_ == kNoRegister;
    if (tells_more && type.type == ValueType::kVertex) type.ops = test->ops();
    return pattern_.variables[index].reg;
  }
  type.nullable &= optional_ || guard_ != kNoRegister;
  if (test != nullptr && type.type == ValueType::kVertex) {
    const bool first = type.holders == 0;
    const bool labelled = test->label().kind != Label::Kind::kAnd || !test->label().parts.empty();
    if (labelled) type.holders |= holders_of(*test);
    if (labelled && (first || !type.ops.empty())) type.ops.append_range(test->ops());
    if (labelled && test->ops().empty()) type.ops.clear();
  }
  return pattern_.variables[index].reg;
}

Binder::Scope PatternBinder::scope_of(const Names& names) const {
  Binder::Scope scope = &names == &all_names_.front() ? binder_.scope_ : Binder::Scope();
  for (const auto& [name, index] : names.variables) {
    if (pattern_.variables[index].given) {
      std::ranges::find(scope.rbegin(), scope.rend(), name, &Binder::Variable::name)->type = types_[index];
    } else {
      scope.push_back({name, pattern_.variables[index].slot, types_[index]});
    }
  }
  return scope;
}

}  // namespace onnxql
