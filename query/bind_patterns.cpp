#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "query/binder.h"

namespace onnxql {
namespace {

using syntax::Expr;
using syntax::Term;
using VariableKind = PatternVariable::Kind;

constexpr Roles kEveryRole = UINT16_MAX;
constexpr std::uint32_t kNoVariable = UINT32_MAX;

ValueType value_type(VariableKind kind) {
  constexpr std::array kTypes{ValueType::kVertex, ValueType::kTensor, ValueType::kEdge,      ValueType::kList,
                              ValueType::kList,   ValueType::kPath,   ValueType::kDefinition};
  return kTypes[static_cast<std::size_t>(kind)];
}

Holders holders_of(const VertexTest& test) {
  const bool constant = (test.roles() & role::kConst) != 0 || test.holds(op_id("Constant"), role::kOp | role::kConst);
  const bool port = (test.roles() & ~(role::kOp | role::kModel | role::kGraph)) != 0;
  return ((test.roles() & (role::kOp | role::kConst)) != 0 ? holder::kOperator : 0) | (port ? holder::kPort : 0) |
         (port || constant ? holder::kTensor : 0) | ((test.roles() & role::kModel) != 0 ? holder::kModel : 0) |
         ((test.roles() & role::kGraph) != 0 ? holder::kGraph : 0);
}

template <class Each>
void for_each_written_term(const std::vector<Term>& terms, const Each& each) {
  for (const Term& term : terms) {
    each(term);
    for_each_written_term(term.outputs, each);
    for_each_written_term(term.operands, each);
  }
}

bool stands_for_tensor(VariableKind kind) { return kind == VariableKind::kTensor || kind == VariableKind::kDefinition; }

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

// Gives the parts of a pattern their registers, and expands definitions like macros.
class PatternBinder {
 public:
  PatternBinder(Binder& binder, bool optional) : binder_(binder), optional_(optional) {}

  Pattern bind(const syntax::Pattern& written) {
    pattern_ = {.span = written.span, .every = written.every, .closed = written.closed};
    names_ = &all_names_.emplace_back();
    declare_all(written);
    add_parts(written, SIZE_MAX);
    std::ranges::sort(pattern_.places);
    pattern_.places.erase(std::ranges::unique(pattern_.places).begin(), pattern_.places.end());
    {
      const Binder::Setting<bool> in_pattern(binder_.in_pattern_, true);
      for (const Pending& pending : pending_) bind_pending(pending);
    }
    binder_.scope_ = scope_of(*names_);
    for (const Expr& exposed : written.exposing) pattern_.exposing.push_back(binder_.bind(exposed));
    pattern_.exposing_variables = variables_in({.kind = Expression::Kind::kList, .args = pattern_.exposing});
    return std::move(pattern_);
  }

 private:
  // The variables of the MATCH, or of one use of a definition.
  struct Names {
    std::map<std::string, std::uint32_t> variables;
    std::map<std::string, Register> passed;  // Parameters and results.
    std::vector<std::string> absent_allowed;
    std::vector<const syntax::Definition*> inside;
  };
  // Conditions wait until every variable is known.
  struct Pending {
    const Expr* expr;
    const Names* names;
    Register guard;
    std::uint32_t subject = kNoVariable;  // Of a property map or of `types`.
    const syntax::Arrow* types = nullptr;
    std::uint32_t repeating = kNoVariable;  // The arrow whose every edge must pass.
  };

  Register new_registers(std::uint32_t count = 1) {
    if (pattern_.register_count > 2 * limits::kPatternPlaces)
      fail_bind(pattern_.span, concat("this pattern has more than ", limits::kPatternPlaces, " places"));
    return std::exchange(pattern_.register_count, pattern_.register_count + count);
  }
  Register new_guard() { return guard_ = new_registers(); }
  [[nodiscard]] bool at_top() const { return names_ == &all_names_.front(); }
  PatternVariable& variable(const syntax::Name& name) { return pattern_.variables[names_->variables.at(name.text)]; }

  std::uint32_t add_variable(VariableKind kind, const syntax::Name& name, Register reg) {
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

  void declare(const syntax::Name& name, VariableKind kind) {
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
        kind, name,
        passed != names_->passed.end() ? passed->second : new_registers(kind == VariableKind::kEdge ? 3 : 1));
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

  // What is written as a vertex or an edge is one wherever else it stands for a tensor.
  void declare_all(const syntax::Pattern& written) {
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

  // All but the term `except`.
  void add_parts(const syntax::Pattern& written, std::size_t except) {
    for (std::size_t i = 0; i < written.terms.size(); ++i) {
      if (i == except) continue;
      const Term& top = written.terms[i];
      if (top.may_be_absent || top.kind == Term::Kind::kAbsent)
        fail_bind(top.span, "only an operand can be absent", "OPTIONAL MATCH makes a whole pattern optional");
      const auto place = static_cast<std::ptrdiff_t>(pattern_.terms.size());
      PatternTerm bound = term(top);
      const bool only_names = bound.kind == PatternTerm::Kind::kAny && definition_of(top) != nullptr;
      if (!only_names) pattern_.terms.insert(pattern_.terms.begin() + place, {std::move(bound), guard_});
    }
    for (const syntax::Path& path : written.paths) add_path(path);
    if (!written.where.absent()) pending_.push_back({&written.where, names_, guard_});
  }

  // The register of a variable that stands at this place.
  Register use(const syntax::Name& name, const VertexTest* test = nullptr) {
    const std::uint32_t index = names_->variables.at(name.text);
    StaticType& type = types_[index];
    if (pattern_.variables[index].given) return pattern_.variables[index].reg;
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

  void add_properties(const Expr& properties, const syntax::Name& name, Register reg, const VertexTest& test) {
    if (properties.absent()) return;
    const std::uint32_t subject = add_variable(VariableKind::kVertex, {"", name.span}, reg);
    types_[subject].holders = holders_of(test);
    types_[subject].ops = test.ops();
    pending_.push_back({&properties, names_, guard_, subject});
  }

  [[nodiscard]] const syntax::Definition* definition_of(const Term& term) const {
    const bool named = term.kind == Term::Kind::kCall && term.label.kind == syntax::Label::Kind::kName;
    return named ? binder_.definition_named(term.label.domain, term.label.name) : nullptr;
  }

  // Matches `inner` at `tensor`, which may be another register than its own.
  PatternTerm at_register(PatternTerm inner, Register tensor) {
    if (inner.tensor == tensor) return inner;
    inner.when_chosen = new_registers();
    return {.kind = PatternTerm::Kind::kEither, .span = inner.span, .tensor = tensor, .operands = {std::move(inner)}};
  }

  // `wanted` is the register for its tensor, unless it names one itself.
  PatternTerm term(const Term& written, Register wanted = kNoRegister) {
    const Binder::Setting<Register> guard(guard_, guard_);
    const bool absent_allowed =
        written.may_be_absent ||
        (written.kind == Term::Kind::kAny && std::ranges::contains(names_->absent_allowed, written.tensor.text));
    const Register when_present = absent_allowed ? new_guard() : kNoRegister;
    if (!written.tensor.text.empty()) wanted = use(written.tensor);
    const syntax::Definition* definition = definition_of(written);
    PatternTerm result = definition != nullptr ? expand(*definition, written, wanted) : plain_term(written, wanted);
    if (absent_allowed) result.when_present = when_present;
    return result;
  }

  PatternTerm plain_term(const Term& written, Register tensor) {
    PatternTerm result{.kind = static_cast<PatternTerm::Kind>(written.kind),
                       .span = written.span,
                       .tensor = tensor,
                       .lists_outputs = written.lists_outputs,
                       .order = written.order};
    const Register outer_guard = guard_;
    if (written.may_be_skipped) result.when_taken = new_guard();
    if (result.is_place()) add_place(written, result);
    if (result.tensor == kNoRegister && result.kind != PatternTerm::Kind::kRest) result.tensor = new_registers();
    if (written.kind == Term::Kind::kConstant) result.value = constant(written.value);
    for (const Term& output : written.outputs) result.outputs.push_back(term(output));
    for (const Term& operand : written.operands) {
      const Binder::Setting<Register> guard(guard_,
                                            written.may_be_skipped && result.operands.empty() ? outer_guard : guard_);
      if (written.kind != Term::Kind::kEither) {
        result.operands.push_back(term(operand));
        continue;
      }
      if (operand.may_be_absent || operand.kind == Term::Kind::kAbsent)
        fail_bind(operand.span, "an alternative cannot be absent", "write (a | b)?");
      const Register chosen = new_guard();
      result.operands.emplace_back(term(operand, result.tensor)).when_chosen = chosen;
    }
    for (const auto* list : {&written.operands, &written.outputs}) {
      if (std::ranges::count(*list, Term::Kind::kRest, &Term::kind) > 1)
        fail_bind(written.span, "a list has room for one '...'");
    }
    if (written.may_be_skipped &&
        (result.operands.empty() || written.operands[0].may_be_absent ||
         written.operands[0].kind == Term::Kind::kAbsent || written.operands[0].kind == Term::Kind::kRest)) {
      fail_bind(written.span, "an optional operator needs a first operand to stand in its place");
    }
    return result;
  }

  void add_place(const Term& written, PatternTerm& result) {
    const bool call = written.kind == Term::Kind::kCall;
    result.test = VertexTest(binder_.label(written.label, call), call ? role::kOp : role::kDataflow);
    const bool shares = written.vertex.text.empty() && !written.may_be_skipped && !written.may_be_absent &&
                        result.tensor == kNoRegister;
    result.vertex = written.vertex.text.empty() ? new_registers() : use(written.vertex, &result.test);
    if (shares) result.tensor = result.vertex;
    pattern_.places.push_back(result.vertex);
    add_properties(written.properties, written.vertex, result.vertex, result.test);
  }

  Value constant(const Expr& expr) {
    Value value = binder_.constant(expr);
    if (value.is(Value::Kind::kMap) || (value.is_null() && !binder_.lenient_))
      fail_bind(expr.span, "a constant is a number, a boolean, a string or a list of them");
    return value;
  }

  PatternTerm expand(const syntax::Definition& definition, const Term& use, Register wanted) {
    if (use.may_be_skipped) return optional_use(use, wanted);
    if (!use.properties.absent())
      fail_bind(use.properties.span, "a definition has no attributes", "name it, and test its parts in WHERE");
    if (use.order != OperandOrder::kByOperator)
      fail_bind(use.span, "a definition takes its operands as written", "write (f(a, b) | f(b, a))");
    Names& inner = all_names_.emplace_back();
    for (std::size_t i = 0; i < std::min(use.operands.size(), definition.parameters.size()); ++i)
      pass(use.operands[i], definition.parameters[i].text, inner);
    const std::size_t results = std::max<std::size_t>(definition.yields.size(), 1);
    if (use.lists_outputs &&
        (use.outputs.size() != results ||
         !std::ranges::all_of(use.outputs, [](const Term& output) { return output.kind == Term::Kind::kAny; }))) {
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
  PatternTerm optional_use(const Term& use, Register wanted) {
    if (use.operands.empty()) fail_bind(use.span, "an optional definition needs a first operand to stand in its place");
    Term& either = rewritten_.emplace_back(
        Term{.kind = Term::Kind::kEither, .span = use.span, .operands = {use, use.operands[0]}});
    either.operands[0].may_be_skipped = either.operands[0].may_be_absent = false;
    either.operands[0].tensor = {};
    return plain_term(either, wanted);
  }

  void pass(const Term& operand, const std::string& parameter, Names& inner) {
    if (operand.kind == Term::Kind::kRest || operand.kind == Term::Kind::kAbsent)
      fail_bind(operand.span, "a definition takes one tensor for each parameter");
    PatternTerm argument = term(operand);
    inner.passed[parameter] = argument.tensor;
    if (argument.when_present != kNoRegister) inner.absent_allowed.push_back(parameter);
    if (argument.kind != PatternTerm::Kind::kAny) pattern_.terms.push_back({std::move(argument), guard_, true});
  }

  PatternTerm body(const syntax::Definition& definition, Names& inner, Register result) {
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
  void name_use(const syntax::Name& name, const Names& inner, Register result, std::size_t first_place) {
    PatternVariable::Use match{.guard = guard_, .result = result};
    for (const auto& [field, index] : inner.variables) match.fields.push_back(index);
    match.places.assign(pattern_.places.begin() + static_cast<std::ptrdiff_t>(first_place), pattern_.places.end());
    variable(name).uses.push_back(std::move(match));
    // So that the name can stand for the result elsewhere in the pattern.
    pattern_.terms.push_back({at_register({.span = name.span, .tensor = use(name)}, result), guard_, true});
  }

  std::uint32_t add_node(const syntax::Node& written) {
    const bool named = !written.variable.text.empty();
    const bool tensor = named && stands_for_tensor(variable(written.variable).kind);
    Label label = binder_.label(written.label);
    const VertexTest test(label);
    const Register reg = named ? use(written.variable, &test) : new_registers();
    auto node = std::ranges::find_if(pattern_.nodes, [&](const PatternNode& other) {
      return (tensor ? other.producer_of : other.vertex) == reg && other.guard == guard_;
    });
    if (node == pattern_.nodes.end()) {
      node = pattern_.nodes.insert(node, {.span = written.span,
                                          .vertex = tensor ? new_registers() : reg,
                                          .producer_of = tensor ? reg : kNoRegister,
                                          .guard = guard_});
      if (!tensor) pattern_.places.push_back(reg);
    } else if (written.label.kind == syntax::Label::Kind::kAbsent) {
      label = node->test.label();
    } else if (node->test.label().kind != Label::Kind::kAnd || !node->test.label().parts.empty()) {
      label = {.parts = {node->test.label(), std::move(label)}};
    }
    node->test = VertexTest(std::move(label), named && variable(written.variable).given ? kEveryRole : role::kDataflow);
    add_properties(written.properties, written.variable, node->vertex, node->test);
    if (!written.where.absent()) pending_.push_back({&written.where, names_, guard_});
    return static_cast<std::uint32_t>(node - pattern_.nodes.begin());
  }

  void add_path(const syntax::Path& path) {
    const bool named = !path.variable.text.empty();
    std::uint32_t left = add_node(path.nodes[0]);
    if (named) {
      use(path.variable);
      variable(path.variable).reg = pattern_.nodes[left].vertex;
    }
    for (std::size_t i = 0; i < path.arrows.size(); ++i) {
      const syntax::Arrow& written = path.arrows[i];
      const bool has_name = !written.variable.text.empty();
      const auto index = static_cast<std::uint32_t>(pattern_.arrows.size());
      const std::uint32_t right = add_node(path.nodes[i + 1]);
      const Register edge = has_name ? use(written.variable) : new_registers(written.repeats ? 1 : 3);
      pattern_.arrows.push_back({.span = written.span,
                                 .left = std::exchange(left, right),
                                 .right = right,
                                 .direction = written.direction,
                                 .edge = edge,
                                 .repeats = written.repeats,
                                 .lists_edges = written.repeats && (named || has_name),
                                 .shortest = path.shortest,
                                 .least = written.least,
                                 .most = written.most,
                                 .through = VertexTest(binder_.label(written.through)),
                                 .guard = guard_});
      if (named) variable(path.variable).arrows.push_back(index);
      if (written.repeats && !written.where.absent())
        fail_bind(written.where.span, "an arrow with * takes no WHERE",
                  "name its edges, and test them with all(e IN edges WHERE ...)");
      if (!written.where.absent()) pending_.push_back({&written.where, names_, guard_});
      if (written.types.empty() && written.properties.absent()) continue;
      const std::uint32_t subject = written.repeats ? kNoVariable : add_variable(VariableKind::kEdge, {}, edge);
      pending_.push_back(
          {&written.properties, names_, guard_, subject, &written, written.repeats ? index : kNoVariable});
    }
  }

  [[nodiscard]] Binder::Scope scope_of(const Names& names) const {
    Binder::Scope scope = &names == &all_names_.front() ? binder_.scope_ : Binder::Scope();
    for (const auto& [name, index] : names.variables) {
      if (!pattern_.variables[index].given) scope.push_back({name, pattern_.variables[index].slot, types_[index]});
    }
    return scope;
  }

  [[nodiscard]] std::vector<std::uint32_t> variables_in(const Expression& expression) const {
    std::vector<Slot> slots;
    expression.collect_reads(slots);
    std::vector<std::uint32_t> found;
    for (std::uint32_t i = 0; i < pattern_.variables.size(); ++i) {
      if (!pattern_.variables[i].given && std::ranges::contains(slots, pattern_.variables[i].slot)) found.push_back(i);
    }
    return found;
  }

  // The conditions that a property map and the types of an edge stand for.
  std::vector<Expression> tests_of(const Pending& pending, const Expression& subject) {
    std::vector<Expression> tests;
    if (pending.types != nullptr && !pending.types->types.empty()) {
      List names;
      for (const std::string& name : pending.types->types) names.push_back(Value::string(name));
      const SourceSpan& span = pending.types->span;
      Expression type{.kind = Expression::Kind::kFunction,
                      .function = Builtin::kType,
                      .args = {subject},
                      .name = "type",
                      .span = span};
      tests.push_back({.kind = Expression::Kind::kBinary,
                       .op = Operator::kIn,
                       .args = {std::move(type), Expression::literal(Value::list(names))},
                       .span = span});
    }
    for (const Expr& entry : pending.expr->args) {
      if (entry.kind != Expr::Kind::kEntry || entry.flag)
        fail_bind(entry.span, "a pattern's map holds only key: value");
      tests.push_back({.kind = Expression::Kind::kBinary,
                       .op = Operator::kEqual,
                       .args = {binder_.property(subject, entry.name, entry.span), binder_.bind(entry.args[0])},
                       .span = entry.span});
    }
    return tests;
  }

  void bind_pending(const Pending& pending) {
    const Binder::Setting<std::vector<const syntax::Definition*>> inside(
        binder_.expanding_, pending.names == names_ ? binder_.expanding_ : pending.names->inside);
    if (pending.repeating != kNoVariable) {
      PatternArrow& arrow = pattern_.arrows[pending.repeating];
      arrow.each_edge = binder_.new_slot();
      arrow.edge_filter = {.kind = Expression::Kind::kLogic,
                           .op = Operator::kAnd,
                           .args = tests_of(pending, Expression::of_slot(arrow.each_edge, {.type = ValueType::kEdge})),
                           .span = arrow.span};
      return;
    }
    const Binder::Setting<Binder::Scope> scope(binder_.scope_, scope_of(*pending.names));
    if (pending.subject == kNoVariable) {
      add_condition(binder_.condition(*pending.expr), pending.guard, kNoRegister);
      return;
    }
    const PatternVariable& subject = pattern_.variables[pending.subject];
    for (Expression& test : tests_of(pending, Expression::of_slot(subject.slot, types_[pending.subject]))) {
      add_condition(std::move(test), pending.guard, subject.kind == VariableKind::kVertex ? subject.reg : kNoRegister);
    }
  }

  void add_condition(Expression condition, Register guard, Register subject) {
    if (condition.kind == Expression::Kind::kLogic && condition.op == Operator::kAnd) {
      for (Expression& part : condition.args) add_condition(std::move(part), guard, subject);
      return;
    }
    std::vector<std::uint32_t> variables = variables_in(condition);
    pattern_.conditions.push_back({std::move(condition), std::move(variables), guard, subject});
  }

  Binder& binder_;
  bool optional_;
  Pattern pattern_;
  std::vector<StaticType> types_;  // Of the pattern's variables.
  std::deque<Names> all_names_;
  std::deque<Term> rewritten_;
  Names* names_ = nullptr;
  Register guard_ = kNoRegister;
  std::vector<Pending> pending_;
};

Pattern Binder::pattern(const syntax::Pattern& pattern, bool optional) {
  return PatternBinder(*this, optional).bind(pattern);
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
