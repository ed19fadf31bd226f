#include "query/search.h"

#include <algorithm>

#include "query/program_builder.h"

namespace onnxql {
namespace {

using Start = ProgramBuilder::Start;
using Style = ProgramBuilder::Style;

// Planning takes time for each start and each place.
constexpr std::size_t kPlanningBudget = 2000;

bool is_optional(const PatternTerm& root) {
  return root.kind == PatternTerm::Kind::kEither ? std::ranges::any_of(root.operands, is_optional)
                                                 : root.when_taken != kNoRegister;
}

void find_identity(Search& search, const PatternFacts& facts) {
  const Pattern& pattern = search.pattern;
  for (std::size_t i = 0; i < pattern.terms.size(); ++i) {
    if (!facts.is_root(i)) continue;
    const PatternTerm* root = search.roots.emplace_back(&pattern.terms[i].term);
    search.has_optional_roots |= is_optional(*root) && !pattern.every;
  }
  for (const PatternNode& node : pattern.nodes) search.identity.push_back(node.vertex);
  for (const PatternArrow& arrow : pattern.arrows) {
    if (!arrow.repeats) search.identity.insert(search.identity.end(), {arrow.edge + 1, arrow.edge + 2});
    if (arrow.lists_edges) search.identity_lists.push_back(arrow.edge);
  }
  if (!pattern.every) return;
  search.identity.append_range(pattern.places);
  for (const PatternVariable& variable : pattern.variables) {
    if (variable.kind <= PatternVariable::Kind::kTensor) search.identity.push_back(variable.reg);
    if (variable.kind == PatternVariable::Kind::kTensors) search.identity_lists.push_back(variable.reg);
  }
}

// Places that only arrows of no length join, one after the other, may be one operator.
void find_coinciding(Search& search) {
  const Pattern& pattern = search.pattern;
  std::vector<Register> run;
  for (const PatternArrow& arrow : pattern.arrows) {
    if (!arrow.repeats || arrow.least > 0) continue;
    const Register left = pattern.nodes[arrow.left].vertex;
    const Register right = pattern.nodes[arrow.right].vertex;
    if (run.empty() || run.back() != left) run = {left};
    for (const Register earlier : run) search.may_coincide.emplace_back(std::minmax(earlier, right));
    run.push_back(right);
  }
}

// The first goes on from what earlier clauses bound. But an arrow of any length costs a search of the graph for each of
// their rows, so if it has few other ends, searching from those once is better.
std::vector<Start> starts_beside_given(const Pattern& pattern) {
  const auto is_given = [&](const PatternNode& node) {
    return std::ranges::any_of(pattern.variables, [&](const PatternVariable& variable) {
      return variable.given && (variable.reg == node.vertex || variable.reg == node.producer_of);
    });
  };
  std::vector<Start> starts(1);
  for (const PatternArrow& arrow : pattern.arrows) {
    const PatternNode& left = pattern.nodes[arrow.left];
    const PatternNode& right = pattern.nodes[arrow.right];
    const bool far = arrow.most == kUnlimited && arrow.each_edge == kNoSlot && arrow.guard == kNoRegister;
    if (far && starts.size() == 1 && is_given(left) != is_given(right))
      starts.push_back({.node = is_given(left) ? &right : &left});
  }
  return starts;
}

std::vector<Start> starts_of(const Pattern& pattern, const PatternFacts& facts) {
  if (std::ranges::any_of(pattern.variables, &PatternVariable::given)) return starts_beside_given(pattern);
  std::vector<Start> starts;
  const std::size_t most = 1 + (kPlanningBudget / (pattern.register_count + 1));
  for (std::size_t i = 0; i < pattern.terms.size() && starts.size() < most; ++i) {
    const TopTerm& top = pattern.terms[i];
    const auto is_twin = [&](const Start& start) { return facts.interchangeable(start.term->term, top.term); };
    if (facts.is_root(i) && top.guard == kNoRegister && std::ranges::none_of(starts, is_twin))
      starts.push_back({.term = &top});
  }
  for (const bool labelled : {true, false}) {
    for (const PatternNode& node : pattern.nodes) {
      const bool fits = labelled ? node.test.label() != Label() : starts.empty();
      if (fits && node.guard == kNoRegister && starts.size() < most) starts.push_back({.node = &node});
    }
  }
  if (starts.empty()) starts.emplace_back();
  return starts;
}

}  // namespace

void plan_search(Search& search, bool for_why) {
  const PatternFacts facts(search.pattern);
  search.graph = search.pattern.register_count;
  search.fault = search.graph + 1;
  find_identity(search, facts);
  find_coinciding(search);
  if (for_why) {
    search.programs.push_back(ProgramBuilder(search, facts, Style::kWhy).build({}));
    return;
  }
  search.needs = prefilter_of(search.pattern);
  const bool has_order = search.pattern.terms.size() > 1 && !search.pattern.every;
  if (has_order) search.in_order = ProgramBuilder(search, facts, Style::kWritten).build({});
  for (const Start& start : starts_of(search.pattern, facts)) {
    Program& program = search.programs.emplace_back(ProgramBuilder(search, facts, Style::kFast).build(start));
    program.reordered = has_order && program.term_order != search.in_order.term_order;
  }
}

}  // namespace onnxql
