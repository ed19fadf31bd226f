// The terms, nodes and arrows of a pattern.

#include <algorithm>

#include "query/pattern_binder.h"

namespace onnxql {

using syntax::Expr;
using syntax::Term;
using VariableKind = PatternVariable::Kind;

Pattern PatternBinder::bind(const syntax::Pattern& written) {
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

// All but the term `except`.
void PatternBinder::add_parts(const syntax::Pattern& written, std::size_t except) {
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

// `wanted` is the register for its tensor, unless it names one itself.
PatternTerm PatternBinder::term(const Term& written, Register wanted) {
  const Binder::Setting<Register> guard(guard_, guard_);
  const bool absent_allowed =
      written.may_be_absent ||
      (written.kind == Term::Kind::kAny && std::ranges::contains(names_->absent_allowed, written.tensor.text));
  const Register when_present = absent_allowed ? new_guard() : kNoRegister;
  if (!written.tensor.text.empty()) {
    const auto apart = names_->tensors.find(written.tensor.text);
    wanted = apart == names_->tensors.end() ? use(written.tensor) : pattern_.variables[apart->second].reg;
  }
  const syntax::Definition* definition = definition_of(written);
  PatternTerm result = definition != nullptr ? expand(*definition, written, wanted) : plain_term(written, wanted);
  if (absent_allowed) result.when_present = when_present;
  return result;
}

PatternTerm PatternBinder::plain_term(const Term& written, Register tensor) {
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
      check_label_of_tensor(result.operands.emplace_back(term(operand)).test, operand.span);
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

void PatternBinder::add_place(const Term& written, PatternTerm& result) {
  const bool call = written.kind == Term::Kind::kCall;
  result.test = VertexTest(binder_.label(written.label, call), call ? role::kOp : role::kDataflow);
  const bool shares =
      written.vertex.text.empty() && !written.may_be_skipped && !written.may_be_absent && result.tensor == kNoRegister;
  result.vertex = written.vertex.text.empty() ? new_registers() : use(written.vertex, &result.test);
  if (shares) result.tensor = result.vertex;
  pattern_.places.push_back(result.vertex);
  add_properties(written.properties, written.vertex, result.vertex, result.test);
}

Value PatternBinder::constant(const Expr& expr) {
  Value value = binder_.constant(expr);
  if (value.is(Value::Kind::kMap) || (value.is_null() && !binder_.lenient_))
    fail_bind(expr.span, "a constant is a number, a boolean, a string or a list of them");
  return value;
}

std::uint32_t PatternBinder::add_node(const syntax::Node& written) {
  const bool named = !written.variable.text.empty();
  const bool tensor = named && stands_for_tensor(variable(written.variable).kind);
  Label label = binder_.label(written.label);
  const VertexTest test(label);
  if (tensor) check_label_of_tensor(test, written.span);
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

void PatternBinder::add_path(const syntax::Path& path) {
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
    pending_.push_back({&written.properties, names_, guard_, subject, &written, index});
  }
}

Pattern Binder::pattern(const syntax::Pattern& pattern, bool optional) {
  return PatternBinder(*this, optional).bind(pattern);
}

}  // namespace onnxql
