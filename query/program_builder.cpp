#include "query/program_builder.h"

#include <algorithm>
#include <ranges>

#include "query/expression_traits.h"
#include "query/route_planner.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;

void add_reads(const Route& route, std::vector<Register>& reads) {
  if (route.kind == Route::Kind::kRegister) reads.push_back(route.reg);
  for (const Route& from : route.from) add_reads(from, reads);
}

// The innermost guard of each place in the term that has this vertex.
void add_guards(const PatternTerm& term, Register vertex, Register guard, std::vector<Register>& guards) {
  for (const Register own : {term.when_chosen, term.when_present}) guard = own == kNoRegister ? guard : own;
  const Register taken = term.when_taken == kNoRegister ? guard : term.when_taken;
  if (term.vertex == vertex) guards.push_back(taken);
  for (const PatternTerm& operand : term.operands)
    add_guards(operand, vertex, &operand == term.operands.data() ? guard : taken, guards);
}

}  // namespace

ProgramBuilder::ProgramBuilder(Search& search, const PatternFacts& facts, Style style)
    : search_(search),
      pattern_(search.pattern),
      facts_(facts),
      style_(style),
      next_register_(search.fault + 1),
      known_(pattern_.register_count),
      pending_(facts.occurrences()),
      term_done_(pattern_.terms.size()),
      node_done_(pattern_.nodes.size()),
      arrow_done_(pattern_.arrows.size()),
      condition_done_(pattern_.conditions.size()) {
  for (const PatternVariable& variable : pattern_.variables) {
    if (variable.given) known_[variable.reg] = true;
  }
  for (const PatternArrow& arrow : pattern_.arrows) {
    if (!arrow.repeats) ++pending_[arrow.edge + 1];
  }
}

Program ProgramBuilder::build(Start start) && {
  if (start.term != nullptr) {
    add_candidates(static_cast<std::uint32_t>(start.term - pattern_.terms.data()),
                   RoutePlanner(pattern_, facts_, known_).to(*start.term));
  }
  first_node_ = start.node;
  if (start.node != nullptr) add_scan(*start.node);
  add_parts();
  for (const PatternNode& node : pattern_.nodes) require_taken(node);
  const bool lists_paths = std::ranges::any_of(pattern_.arrows, &PatternArrow::lists_edges);
  if (lists_paths && (pattern_.arrows.size() > 1 || pattern_.places.size() > 2)) close(emit({.code = Code::kApart}));
  add_conditions(Urgency::kCheap);
  if (pattern_.closed) close(emit({.code = Code::kClosed}));
  add_conditions(Urgency::kLast);
  emit({.code = Code::kYield});

  program_.cuts &= !pattern_.every;
  program_.repeats_rows |= pattern_.every && chose_;
  const auto first = std::ranges::find(program_.instructions, Code::kCandidates, &Instruction::code);
  program_.start = static_cast<std::uint32_t>(first - program_.instructions.begin());
  search_.register_count = std::max(search_.register_count, next_register_);
  return std::move(program_);
}

std::uint32_t ProgramBuilder::emit(Instruction instruction) {
  add_reads(instruction.route, instruction.route_reads);
  program_.instructions.push_back(std::move(instruction));
  return static_cast<std::uint32_t>(program_.instructions.size() - 1);
}

// A choice between rows.
std::uint32_t ProgramBuilder::emit_key(Instruction instruction) {
  add_conditions(instruction.code == Code::kExpand ? Urgency::kCheap : Urgency::kCostly);
  program_.repeats_rows |= chose_;
  chose_since_key_ = false;
  return emit(std::move(instruction));
}

void ProgramBuilder::close(std::uint32_t first) {
  for (Instruction& instruction : std::span(program_.instructions).subspan(first)) {
    if (instruction.jump == 0) instruction.jump = static_cast<std::uint32_t>(program_.instructions.size());
  }
}

void ProgramBuilder::note_choice() {
  add_conditions(Urgency::kCheap);
  chose_ = chose_since_key_ = true;
}

// What tells rows apart may have been set by an order or an alternative.
void ProgramBuilder::note_identity() {
  if (!chose_since_key_) return;
  program_.cuts = false;
  program_.repeats_rows = true;
}

// Two roots that can match each other's operators find their row twice, unless they take them in ascending order.
void ProgramBuilder::note_root(std::uint32_t index, Register after) {
  const PatternTerm& term = pattern_.terms[index].term;
  const auto has_types = [](const PatternTerm& root) {
    return root.when_taken == kNoRegister && !root.test.ops().empty();
  };
  for (const std::uint32_t earlier : program_.term_order) {
    if (!facts_.is_root(index) || !facts_.is_root(earlier) || program_.repeats_rows) continue;
    const PatternTerm& other = pattern_.terms[earlier].term;
    const bool ordered = after != kNoRegister && earlier < index && facts_.interchangeable(other, term);
    program_.repeats_rows = !ordered && (!has_types(term) || !has_types(other) || term.test.rivals(other.test));
  }
}

void ProgramBuilder::sets(Register reg) {
  known_[reg] = true;
  --pending_[reg];
}

void ProgramBuilder::add_parts() {
  const bool written = style_ != Style::kFast;
  while (add_known_nodes() || add_attached_term() || (written && add_root(false)) || add_arrow(false) ||
         add_root(true) || add_arrow(true) || add_root(false) || add_lone_node() || add_other_term()) {
  }
  add_conditions(Urgency::kCheap);
}

bool ProgramBuilder::add_known_nodes() {
  bool added = false;
  for (std::size_t i = 0; i < pattern_.nodes.size(); ++i) {
    const PatternNode& node = pattern_.nodes[i];
    if (node_done_[i] || node.guard != scope_ || (!known(node.vertex) && !known(node.producer_of))) continue;
    note_identity();
    add_node(node);
    added = true;
  }
  return added;
}

bool ProgramBuilder::add_attached_term() {
  for (std::uint32_t i = 0; i < pattern_.terms.size(); ++i) {
    if (!waits(i) || (style_ != Style::kFast && facts_.is_root(i)) || !anchored(pattern_.terms[i].term)) continue;
    if (facts_.is_root(i)) note_identity();
    note_root(i, kNoRegister);
    const auto first = static_cast<std::uint32_t>(program_.instructions.size());
    anchor(pattern_.terms[i].term);
    add_top(i, first);
    return true;
  }
  return false;
}

bool ProgramBuilder::add_root(bool only_bound) {
  for (std::uint32_t i = 0; i < pattern_.terms.size(); ++i) {
    if (!waits(i) || !facts_.is_root(i)) continue;
    RoutePlanner planner(pattern_, facts_, known_);
    Route route = planner.to(pattern_.terms[i]);
    if (only_bound && !route.bound) continue;
    if (style_ == Style::kWhy && program_.instructions.empty()) route = planner.to_near_misses(pattern_.terms[i]);
    add_candidates(i, std::move(route));
    return true;
  }
  return false;
}

// What is left hangs on a tensor that need not be there.
bool ProgramBuilder::add_other_term() {
  for (const bool argument : {true, false}) {
    for (std::uint32_t i = 0; i < pattern_.terms.size(); ++i) {
      const TopTerm& top = pattern_.terms[i];
      if (!waits(i) || top.argument != argument) continue;
      if (argument) {
        add_top(i, static_cast<std::uint32_t>(program_.instructions.size()));
      } else {
        add_candidates(i, RoutePlanner(pattern_, facts_, known_).to(top));
      }
      return true;
    }
  }
  return false;
}

void ProgramBuilder::add_candidates(std::uint32_t index, Route route) {
  const PatternTerm& term = pattern_.terms[index].term;
  Instruction candidates{.code = Code::kCandidates,
                         .root = facts_.is_root(index),
                         .to = term.tensor,
                         .term = &term,
                         .route = std::move(route)};
  for (const std::uint32_t earlier : program_.term_order) {
    const TopTerm& twin = pattern_.terms[earlier];
    if (earlier < index && candidates.root && facts_.is_root(earlier) && twin.guard == scope_ &&
        facts_.interchangeable(twin.term, term)) {
      candidates.after = twin.term.tensor;
    }
  }
  program_.repeats_rows |= !candidates.root;
  note_root(index, candidates.after);
  const std::uint32_t first = emit_key(std::move(candidates));
  known_[term.tensor] = true;
  add_top(index, first);
}

// An operator that only optional parts name is null where they were not taken, and so cannot be an arrow's end.
void ProgramBuilder::require_taken(const PatternNode& node) {
  std::vector<Register> guards;
  for (const TopTerm& top : pattern_.terms) add_guards(top.term, node.vertex, top.guard, guards);
  if (node.guard != kNoRegister || guards.empty() || std::ranges::contains(guards, kNoRegister)) return;
  const auto end = static_cast<std::uint32_t>(program_.instructions.size() + (2 * guards.size()) - 1);
  for (const Register guard : std::span(guards).subspan(1)) {
    emit(
        {.code = Code::kSkipNull, .from = guard, .jump = static_cast<std::uint32_t>(program_.instructions.size() + 2)});
    emit({.code = Code::kJump, .jump = end});
  }
  emit({.code = Code::kCopy, .from = guards[0], .to = guards[0], .jump = end, .node = &node});
}

bool ProgramBuilder::add_lone_node() {
  const PatternNode* best = nullptr;
  for (std::size_t i = 0; i < pattern_.nodes.size(); ++i) {
    const PatternNode& node = pattern_.nodes[i];
    if (node_done_[i] || node.guard != scope_) continue;
    if (best == nullptr || (best->test.ops().empty() && !node.test.ops().empty())) best = &node;
  }
  if (best != nullptr) add_scan(*best);
  return best != nullptr;
}

void ProgramBuilder::add_scan(const PatternNode& node) {
  const std::uint32_t first = emit_key({.code = Code::kCandidates,
                                        .to = node.vertex,
                                        .node = &node,
                                        .route = {.kind = Route::Kind::kVertices, .test = &node.test}});
  add_node(node);
  close(first);
}

void ProgramBuilder::add_node(const PatternNode& node) {
  const auto first = static_cast<std::uint32_t>(program_.instructions.size());
  node_done_[&node - pattern_.nodes.data()] = true;
  if (node.producer_of != kNoRegister) {
    if (!known(node.producer_of)) {
      const Route vertex{.kind = Route::Kind::kRegister, .reg = node.vertex, .bound = true};
      emit_key({.code = Code::kCandidates,
                .to = node.producer_of,
                .route = {.kind = Route::Kind::kOutputs, .bound = true, .from = {vertex}}});
      program_.repeats_rows = true;
    }
    emit({.code = Code::kProducer, .from = node.producer_of, .to = node.vertex, .node = &node});
    sets(node.producer_of);
  }
  add_place({.claims = node.producer_of == kNoRegister,
             .from = node.vertex,
             .to = node.vertex,
             .test = &node.test,
             .node = &node});
  sets(node.vertex);
  close(first);
}

bool ProgramBuilder::add_arrow(bool repeats) {
  const auto is_known = [&](std::uint32_t node) { return node_done_[node] ? 1 : 0; };
  const auto known_ends = [&](const PatternArrow& arrow) {
    if (arrow_done_[&arrow - pattern_.arrows.data()] || arrow.guard != scope_ || arrow.repeats != repeats) return 0;
    const int ends = is_known(arrow.left) + is_known(arrow.right);
    return ends == 0 && !repeats && known(arrow.edge) ? 1 : 2 * ends;
  };
  const auto best = std::ranges::max_element(pattern_.arrows, {}, known_ends);
  if (best == pattern_.arrows.end() || known_ends(*best) == 0) return false;

  const PatternArrow& arrow = *best;
  const bool leftward =
      node_done_[arrow.right] && (!node_done_[arrow.left] || &pattern_.nodes[arrow.right] == first_node_);
  const PatternNode& near = pattern_.nodes[leftward ? arrow.right : arrow.left];
  const PatternNode& far = pattern_.nodes[leftward ? arrow.left : arrow.right];
  const Code code = repeats ? Code::kReach : known_ends(arrow) == 1 ? Code::kEnds : Code::kExpand;
  Instruction step{.code = code,
                   .leftward = leftward,
                   .has_rivals = has_edge_,
                   .from = near.vertex,
                   .to = far.vertex,
                   .arrow = &arrow};
  arrow_done_[best - pattern_.arrows.begin()] = true;
  has_edge_ |= !repeats;
  const std::uint32_t first = emit_key(step);
  for (const PatternNode* node : {&near, &far}) {
    if (!node_done_[node - pattern_.nodes.data()]) add_node(*node);
  }
  if (repeats && walks_paths(arrow)) {
    step.code = Code::kPaths;
    step.index = first;
    emit_key(step);
  }
  // The search came upstream to a producer. It must hold for the one output that the pattern names.
  const bool came_upstream = arrow.direction == (leftward ? Direction::kDownstream : Direction::kUpstream);
  if (repeats && !walks_paths(arrow) && came_upstream && far.producer_of != kNoRegister) {
    emit_key({.code = Code::kReach,
              .leftward = !leftward,
              .from = far.vertex,
              .to = near.vertex,
              .number = 1,
              .arrow = &arrow});
  }
  sets(arrow.edge);
  if (!repeats) sets(arrow.edge + 1);
  close(first);
  return true;
}

// Each condition runs as soon as its variables are final, unless cheaper checks are at hand.
void ProgramBuilder::add_conditions(Urgency urgency) {
  if (style_ == Style::kWhy && urgency != Urgency::kLast) return;
  const auto is_final = [&](Register reg) { return known_[reg] || pending_[reg] == 0; };
  for (const Urgency turn : {Urgency::kCheap, Urgency::kCostly, Urgency::kLast}) {
    for (std::uint32_t i = 0; turn <= urgency && i < pattern_.conditions.size(); ++i) {
      const PatternCondition& condition = pattern_.conditions[i];
      const bool own = condition.guard == scope_;
      const bool passed = !own && scope_ == kNoRegister && pending_[condition.guard] == 0;
      if (condition_done_[i] || (!own && !passed) || !std::ranges::all_of(facts_.reads(i), is_final)) continue;
      const Urgency needed = condition.expression.contains(is_random)   ? Urgency::kLast
                             : condition.expression.contains(is_costly) ? Urgency::kCostly
                                                                        : Urgency::kCheap;
      if (needed > turn && style_ != Style::kWhy) continue;
      condition_done_[i] = true;
      const auto first = static_cast<std::uint32_t>(program_.instructions.size());
      if (passed) emit({.code = Code::kSkipNull, .from = condition.guard});
      emit({.code = Code::kCheck, .index = i});
      close(first);
    }
  }
}

}  // namespace onnxql
