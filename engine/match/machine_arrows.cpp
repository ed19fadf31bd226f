#include <algorithm>

#include "engine/match/machine.h"
#include "query/expression_traits.h"

namespace onnxql {

using Flow = Machine::Flow;

namespace {

// Whether the vertex at this node alone decides the condition.
bool depends_only_on(const PatternNode& node, const PatternCondition& condition, const Pattern& pattern) {
  if (condition.guard != node.guard || condition.variables.size() != 1) return false;
  const PatternVariable& variable = pattern.variables[condition.variables[0]];
  std::vector<Slot> reads;
  condition.expression.collect_reads(reads);
  return variable.kind == PatternVariable::Kind::kVertex && variable.reg == node.vertex &&
         std::erase(reads, variable.slot) > 0 && reads.empty() && !condition.expression.contains(may_vary);
}

}  // namespace

bool Machine::take_edge(const Instruction& in, Edge edge, bool left_is_source) {
  const PatternArrow& arrow = *in.arrow;
  const PatternNode& source = search_.pattern.nodes[left_is_source ? arrow.left : arrow.right];
  const PatternNode& target = search_.pattern.nodes[left_is_source ? arrow.right : arrow.left];
  const std::uint32_t tensor = index_of(tensor_on(*topology_, edge));
  const auto is_same = [&](const Binding::Claim& claim) {
    return claim.is_edge() && Edge{claim.vertex, claim.slot} == edge;
  };
  const bool fits = binding_.unify(source.vertex, index_of(source_of(*topology_, edge))) &&
                    binding_.unify(target.vertex, index_of(target_of(*open_->model, edge))) &&
                    (source.producer_of == kNoRegister || binding_.unify(source.producer_of, tensor)) &&
                    binding_.unify(arrow.edge, tensor) && binding_.unify(arrow.edge + 1, index_of(edge.reader)) &&
                    binding_.unify(arrow.edge + 2, edge.slot) &&
                    (!in.has_rivals || std::ranges::none_of(binding_.claims(), is_same));
  if (fits) binding_.claim({edge.reader, kNoRegister, edge.slot});
  return fits;
}

Flow Machine::expand(std::uint32_t pc) {
  // Between two known vertices, the reader's inputs are the shorter list to search, unless they are this many.
  constexpr std::uint32_t kManyInputs = 64;
  const Instruction& in = program_.instructions[pc];
  if (!binding_.has(in.from)) return failed(pc);
  const Binding::Mark mark = binding_.mark();
  const PatternArrow& arrow = *in.arrow;
  const VertexTest& far = far_node(search_.pattern, in).test;
  bool wanted = true;
  for (const bool left_is_source : {true, false}) {
    if (!wanted || arrow.direction == (left_is_source ? Direction::kUpstream : Direction::kDownstream)) continue;
    bool downstream = left_is_source != in.leftward;
    VertexId start = binding_.vertex(in.from);
    const bool turned =
        binding_.has(in.to) &&
        downstream == ((*topology_)[binding_.vertex(downstream ? in.to : in.from)].input_count < kManyInputs);
    if (turned) std::tie(start, downstream) = std::pair(binding_.vertex(in.to), !downstream);
    const auto attempt = [&](Edge edge, VertexId other) {
      const Vertex& vertex = (*topology_)[other];
      const bool hopeless = !turned && !settings_.tolerant && !far.holds(vertex.op, vertex.roles);
      return hopeless || go_on(pc, mark, take_edge(in, edge, left_is_source));
    };
    wanted = downstream ? for_each_edge_from(*open_->model, start, attempt)
                        : for_each_edge_into(*open_->model, start, attempt);
  }
  return exhausted(pc, wanted);
}

Flow Machine::ends(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  const PatternArrow& arrow = *in.arrow;
  if (!binding_.has(arrow.edge)) return failed(pc);
  const Binding::Mark mark = binding_.mark();
  const auto attempt = [&](Edge edge, VertexId /*other*/ = VertexId::kNone) {
    return (arrow.direction == Direction::kUpstream || go_on(pc, mark, take_edge(in, edge, true))) &&
           (arrow.direction == Direction::kDownstream || go_on(pc, mark, take_edge(in, edge, false)));
  };
  if (binding_.has(arrow.edge + 1))
    return exhausted(pc, attempt({binding_.vertex(arrow.edge + 1), binding_[arrow.edge + 2]}));
  return exhausted(pc, std::ranges::all_of(topology_->uses(TensorId{binding_[arrow.edge]}), [&](const Use& use) {
                     return attempt(use) && (!(*topology_)[use.reader].is(role::kBodyOutput) ||
                                             for_each_edge_from(*open_->model, use.reader, attempt));
                   }));
}

// The tensor that the arrow must start with, where its upstream end is written as one.
TensorId Machine::first_tensor(const PatternArrow& arrow) const {
  const Register tensor =
      search_.pattern.nodes[arrow.direction == Direction::kUpstream ? arrow.right : arrow.left].producer_of;
  const bool known = arrow.direction != Direction::kEither && tensor != kNoRegister && binding_.has(tensor);
  return known ? TensorId{binding_[tensor]} : TensorId::kNone;
}

// They pay from the second search in a model on.
Shortcuts* Machine::shortcuts_for(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  Memo& memo = memos_[pc];
  if (settings_.tolerant || binding_[in.to] != Binding::kUnset || !Reach::can_take_shortcuts(*in.arrow)) return nullptr;
  if (std::exchange(memo.serial, serial_) != serial_) {
    memo.shortcuts.reset();
    return nullptr;
  }
  if (memo.shortcuts) return &*memo.shortcuts;
  const PatternNode& far = far_node(search_.pattern, in);
  std::vector<const PatternCondition*> conditions;
  for (const PatternCondition& condition : search_.pattern.conditions) {
    if (depends_only_on(far, condition, search_.pattern)) conditions.push_back(&condition);
  }
  const auto is_end = [this, &far, conditions](VertexId v) {
    return far.test.holds((*topology_)[v].op, (*topology_)[v].roles) &&
           std::ranges::all_of(conditions, [&](const PatternCondition* condition) { return may_hold(*condition, v); });
  };
  return &memo.shortcuts.emplace(*open_->model, goes_downstream(in), in.arrow->through, is_end);
}

Reach& Machine::reach_from(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  const VertexId source = binding_.vertex(in.from);
  const bool tests_edges = in.arrow->each_edge != kNoSlot;
  Memo& memo = memos_[pc];
  Shortcuts* shortcuts = shortcuts_for(pc);
  auto reach = std::ranges::find(memo.reaches, source, &Reach::source);
  if (reach == memo.reaches.end()) {
    const std::size_t kept = binding_.has(in.to) && !tests_edges ? kReachesKept : 1;
    if (memo.reaches.size() < kept) memo.reaches.emplace_back(*in.arrow, in.leftward, evaluator_);
    reach = std::prev(memo.reaches.end());
  }
  memo.reaches.splice(memo.reaches.begin(), memo.reaches, reach);
  // What an edge must pass may depend on the row.
  if (tests_edges && std::exchange(memo.serial, searches_) != searches_) {
    for (Reach& each : memo.reaches) each.forget();
  }
  reach->start(*open_, source, goes_downstream(in) ? first_tensor(*in.arrow) : TensorId::kNone, shortcuts);
  return *reach;
}

Flow Machine::reach(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  if (!binding_.has(in.from)) return failed(pc);
  if (replayed_ && in.arrow->guard == kNoRegister) return run(pc + 1);
  const bool only_tells_outputs_apart = in.number > 0;
  if (only_tells_outputs_apart && (*topology_)[binding_.vertex(in.from)].output_count < 2) return run(pc + 1);
  Reach& reach = reach_from(pc);
  const Binding::Mark mark = binding_.mark();
  if (binding_[in.to] != Binding::kUnset)
    return exhausted(pc, go_on(pc, mark, binding_.has(in.to) && reach.leads_to(binding_.vertex(in.to))));
  bool wanted = true;
  for (std::size_t i = 0; wanted && reach.end(i) != VertexId::kNone; ++i)
    wanted = go_on(pc, mark, binding_.unify(in.to, index_of(reach.end(i))));
  return exhausted(pc, wanted);
}

Flow Machine::paths(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  const PatternArrow& arrow = *in.arrow;
  if (replayed_ && arrow.guard == kNoRegister) return run(pc + 1);
  const Binding::Mark mark = binding_.mark();
  const bool wants_all = arrow.lists_edges && arrow.shortest != Shortest::kOne && !settings_.tolerant;
  bool wanted = true;
  std::vector<std::uint32_t> numbers;
  memos_[in.index].reaches.front().for_each_path(binding_.vertex(in.to), [&](std::span<const Edge> edges) {
    const TensorId first = edges.empty() ? TensorId::kNone : first_tensor(arrow);
    if (first != TensorId::kNone && first != tensor_on(*topology_, goes_downstream(in) ? edges.front() : edges.back()))
      return true;
    numbers.clear();
    for (std::size_t i = 0; arrow.lists_edges && i < edges.size(); ++i) {
      const Edge edge = edges[in.leftward ? edges.size() - 1 - i : i];
      numbers.insert(numbers.end(), {index_of(edge.reader), edge.slot});
    }
    wanted = go_on(pc, mark, binding_.unify_list(arrow.edge, numbers));
    return wanted && wants_all;
  });
  return exhausted(pc, wanted);
}

}  // namespace onnxql
