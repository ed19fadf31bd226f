#include "query/pattern_facts.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "base/compare.h"

namespace onnxql {
namespace {

using Kind = PatternTerm::Kind;

void add_names(const PatternTerm& term, std::vector<Register>& out) {
  if (term.tensor != kNoRegister) out.push_back(term.tensor);
  if (term.vertex != kNoRegister && term.when_taken == kNoRegister) out.push_back(term.vertex);
  if (is_alias(term)) add_names(term.operands[0], out);
}

// What the term gives: its tensor under each name, and the outputs that it lists.
std::vector<Register> results_of(const PatternTerm& term) {
  if (is_alias(term)) {
    std::vector<Register> results = results_of(term.operands[0]);
    results.push_back(term.tensor);
    return results;
  }
  std::vector<Register> results;
  add_names(term, results);
  for (const PatternTerm& output : term.outputs) add_names(output, results);
  return results;
}

// The registers that every match of the term sets, sorted. With `read`, its own tensor is among them.
std::vector<Register> sure_reads(const PatternTerm& term, bool read) {
  std::vector<Register> found;
  if (read) add_names(term, found);
  if (term.when_present != kNoRegister) return read ? std::vector{term.tensor} : found;
  if (term.when_taken != kNoRegister) {
    found.append_range(sure_reads(term.operands[0], read));
  } else if (term.kind == Kind::kEither) {
    std::vector<Register> common = sure_reads(term.operands[0], read);
    for (const PatternTerm& alternative : std::span(term.operands).subspan(1)) {
      const std::vector<Register> own = sure_reads(alternative, read);
      std::erase_if(common, [&](Register reg) { return !std::ranges::binary_search(own, reg); });
    }
    found.append_range(common);
  } else {
    for (const PatternTerm& operand : term.operands) found.append_range(sure_reads(operand, true));
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

bool may_commute(const PatternTerm& call) {
  if (call.order != OperandOrder::kByOperator) return call.order == OperandOrder::kUnordered;
  return call.test.ops().empty() ||
         std::ranges::any_of(call.test.ops(), [](OpId op) { return op_type(op).commutative; });
}

PatternFacts::PatternFacts(const Pattern& pattern)
    : pattern_(pattern),
      occurrences_(pattern.register_count),
      observed_(pattern.register_count),
      guards_parts_(pattern.register_count) {
  const auto count = [&](Register reg) { ++occurrences_[reg]; };
  const auto note_guard = [&](Register guard) {
    if (guard != kNoRegister) guards_parts_[guard] = true;
  };
  for (const TopTerm& top : pattern.terms) {
    for_each_term(top.term, [&](const PatternTerm& term) { for_each_own_register(term, count); });
    note_guard(top.guard);
  }
  for (const PatternNode& node : pattern.nodes) {
    count(node.vertex);
    if (node.producer_of != kNoRegister) count(node.producer_of);
    note_guard(node.guard);
  }
  for (const PatternArrow& arrow : pattern.arrows) count(arrow.edge);

  std::vector<Register> observed = pattern.every ? pattern.places : std::vector<Register>();
  for (const PatternCondition& condition : pattern.conditions) {
    std::vector<Register>& reads = reads_.emplace_back();
    for (const std::uint32_t variable : condition.variables) add_registers(pattern.variables[variable], reads);
    observed.append_range(reads);
    note_guard(condition.guard);
  }
  for (std::uint32_t i = 0; i < pattern.variables.size(); ++i) {
    const PatternVariable& variable = pattern.variables[i];
    if (variable.given || pattern.every || std::ranges::contains(pattern.exposing_variables, i))
      add_registers(variable, observed);
  }
  for (const Register reg : observed) observed_[reg] = true;
  find_roots();
}

void PatternFacts::add_registers(const PatternVariable& variable, std::vector<Register>& out) const {
  out.push_back(variable.reg);
  for (const std::uint32_t index : variable.arrows) {
    const PatternArrow& arrow = pattern_.arrows[index];
    out.insert(out.end(), {arrow.edge, pattern_.nodes[arrow.right].vertex});
  }
  if (variable.kind == PatternVariable::Kind::kEdge) out.push_back(variable.reg + 1);
  for (const PatternVariable::Use& use : variable.uses) {
    if (use.guard != kNoRegister) out.push_back(use.guard);
    out.append_range(use.places);
    for (const std::uint32_t field : use.fields) add_registers(pattern_.variables[field], out);
  }
}

void PatternFacts::find_roots() {
  // A definition's name stands for its result, through a term that only joins the two registers.
  std::vector<Register> meaning(pattern_.register_count);
  std::ranges::iota(meaning, 0);
  for (const TopTerm& top : pattern_.terms) {
    if (top.argument && is_alias(top.term)) meaning[top.term.operands[0].tensor] = top.term.tensor;
  }
  std::unordered_multimap<Register, const TopTerm*> readers;
  for (const TopTerm& top : pattern_.terms) {
    for (const Register reg : sure_reads(top.term, false)) {
      readers.emplace(reg, &top);
      readers.emplace(meaning[reg], &top);
    }
  }
  // A definition that an optional part uses is attached there, by the tensor that it gives.
  std::vector<bool> operand(pattern_.register_count);
  for (const TopTerm& top : pattern_.terms) {
    for_each_term(top.term, [&](const PatternTerm& term) {
      if (&term != &top.term && term.kind == Kind::kAny) operand[term.tensor] = true;
    });
  }
  for (const TopTerm& top : pattern_.terms) {
    const auto is_read = [&](Register result) {
      const auto [first, last] = readers.equal_range(result);
      return (top.guard != kNoRegister && operand[result]) || std::any_of(first, last, [&](const auto& entry) {
               return entry.second != &top && entry.second->guard == top.guard;
             });
    };
    const std::vector<Register> results = results_of(top.term);
    for (const Register result : results) givers_.emplace(result, static_cast<std::uint32_t>(roots_.size()));
    roots_.push_back(!top.argument && std::ranges::none_of(results, is_read));
  }
}

bool PatternFacts::alike(Register a, Register b) const {
  const auto is_private = [&](Register reg) {
    return reg != kNoRegister && occurrences_[reg] == 1 && !observed_[reg] && !guards_parts_[reg];
  };
  return a == b || (is_private(a) && is_private(b));
}

bool PatternFacts::interchangeable(const PatternTerm& a, const PatternTerm& b) const {
  const auto same = [this](const PatternTerm& x, const PatternTerm& y) { return interchangeable(x, y); };
  return a.kind == b.kind && alike(a.tensor, b.tensor) && alike(a.vertex, b.vertex) &&
         alike(a.when_chosen, b.when_chosen) && a.when_present == b.when_present && a.when_taken == b.when_taken &&
         a.order == b.order && a.lists_outputs == b.lists_outputs && a.test.label() == b.test.label() &&
         std::is_eq(order(a.value, b.value)) && std::ranges::equal(a.operands, b.operands, same) &&
         std::ranges::equal(a.outputs, b.outputs, same);
}

}  // namespace onnxql
