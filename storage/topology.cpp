#include "storage/topology.h"

#include <algorithm>

#include "storage/adjacency.h"

namespace onnxql {
namespace {

template <class List, class Holds>
void tidy(List& list, Holds holds) {
  if (!std::exchange(list.stale, false)) return;
  std::erase_if(list.entries, [&](const auto& entry) { return !holds(entry); });
  if (!std::ranges::is_sorted(list.entries)) std::ranges::sort(list.entries);
  list.entries.erase(std::ranges::unique(list.entries).begin(), list.entries.end());
}

}  // namespace

Topology::Topology(std::vector<Vertex> vertices, std::vector<TensorId> inputs)
    : vertices_(std::move(vertices)), inputs_(std::move(inputs)) {}

std::uint32_t Topology::output_arity(VertexId v) const {
  std::uint32_t count = (*this)[v].output_count;
  while (count > 0 && output(v, count - 1) == TensorId::kNone) --count;
  return count;
}

const Adjacency& Topology::adjacency() const {
  if (adjacency_) return *adjacency_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges;
  std::vector<Use> uses;
  edges.reserve(inputs_.size());
  uses.reserve(inputs_.size());
  for (std::uint32_t reader = 0; reader < size(); ++reader) {
    const auto read = inputs(VertexId{reader});
    for (std::uint32_t slot = 0; slot < read.size(); ++slot) {
      if (read[slot] == TensorId::kNone) continue;
      edges.emplace_back(index_of(read[slot]), reader);
      uses.push_back({VertexId{reader}, slot});
    }
  }
  // This constructor's sort is stable, so each tensor's uses come out by reader and slot.
  adjacency_.reset(
      new Adjacency{{boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), uses.begin(), size()}});
  return *adjacency_;
}

std::span<const Use> Topology::base_uses(TensorId t) const {
  const Adjacency::Graph& graph = (adjacency_ ? *adjacency_ : adjacency()).graph;
  if (index_of(t) >= num_vertices(graph)) return {};
  const auto [first, last] = out_edges(index_of(t), graph);
  return first == last ? std::span<const Use>() : std::span(&graph[*first], last - first);
}

std::span<const Use> Topology::uses(TensorId t) const {
  const auto edited = overlay_.empty() ? overlay_.end() : overlay_.find(t);
  if (edited == overlay_.end()) return base_uses(t);
  tidy(edited->second, [&](const Use& use) { return input(use.reader, use.slot) == t; });
  return edited->second.entries;
}

std::uint32_t Topology::use_count(TensorId t) const {
  const auto edited = overlay_.find(t);
  return edited == overlay_.end() ? static_cast<std::uint32_t>(base_uses(t).size()) : edited->second.count;
}

Topology::EditedUses& Topology::edited_uses(TensorId t) {
  const auto [entry, added] = overlay_.try_emplace(t);
  if (added) {
    const auto base = base_uses(t);
    entry->second.entries.assign(base.begin(), base.end());
    entry->second.count = static_cast<std::uint32_t>(base.size());
  }
  entry->second.stale = true;
  return entry->second;
}

void Topology::index_ops() const {
  ops_indexed_ = true;
  std::vector<std::uint32_t> position;  // By op type number: first a count, then a place in op_counts_.
  for (const Vertex& vertex : vertices_) {
    if (index_of(vertex.op) >= position.size()) position.resize(2 * (std::size_t{index_of(vertex.op)} + 1));
    ++position[index_of(vertex.op)];
  }
  for (std::uint32_t op = 1; op < position.size(); ++op) {
    if (position[op] == 0) continue;
    op_counts_.push_back({OpId{op}, position[op]});
    by_op_.emplace_back().entries.reserve(position[op]);
    position[op] = static_cast<std::uint32_t>(by_op_.size() - 1);
  }
  for (std::uint32_t v = 0; v < size(); ++v) {
    if (vertices_[v].op != OpId::kNone) by_op_[position[index_of(vertices_[v].op)]].entries.push_back(VertexId{v});
  }
}

std::span<const Topology::OpCount> Topology::op_counts() const {
  if (!ops_indexed_) index_ops();
  return op_counts_;
}

std::size_t Topology::position_of(OpId op) const {
  const auto counts = op_counts();
  return std::ranges::lower_bound(counts, op, {}, &OpCount::op) - counts.begin();
}

std::uint32_t Topology::count(OpId op) const {
  const std::size_t position = position_of(op);
  return position < op_counts_.size() && op_counts_[position].op == op ? op_counts_[position].count : 0;
}

std::size_t Topology::operator_count() const {
  std::size_t total = 0;
  for (const OpCount& entry : op_counts()) total += entry.count;
  return total;
}

std::span<const VertexId> Topology::with_op(OpId op) const {
  const std::size_t position = position_of(op);
  if (position == op_counts_.size() || op_counts_[position].op != op) return {};
  tidy(by_op_[position], [&](VertexId v) { return (*this)[v].op == op; });
  return by_op_[position].entries;
}

void Topology::count_op(VertexId v, OpId op, int change) {
  if (!ops_indexed_ || op == OpId::kNone) return;
  const std::size_t position = position_of(op);
  if (position == op_counts_.size() || op_counts_[position].op != op) {
    op_counts_.insert(op_counts_.begin() + static_cast<std::ptrdiff_t>(position), {op, 0});
    by_op_.emplace(by_op_.begin() + static_cast<std::ptrdiff_t>(position));
  }
  op_counts_[position].count += change;
  by_op_[position].stale = true;
  if (change > 0) by_op_[position].entries.push_back(v);
}

void Topology::reserve(std::size_t vertices, std::size_t inputs) {
  vertices_.reserve(vertices);
  inputs_.reserve(inputs);
}

VertexId Topology::add(OpId op, Roles roles, GraphId graph, std::uint32_t input_count, std::uint32_t output_count) {
  const VertexId v{size()};
  vertices_.push_back({op, roles, graph, static_cast<std::uint32_t>(inputs_.size()), input_count, output_count});
  for (std::uint32_t slot = 0; slot < input_count; ++slot) inputs_.push_back(TensorId::kNone);
  for (std::uint32_t port = 1; port < output_count; ++port) {
    vertices_.push_back({.roles = role::kLaterPort, .graph = graph, .output_count = port});
  }
  count_op(v, op, +1);
  return v;
}

void Topology::set_input(VertexId v, std::uint32_t slot, TensorId t) {
  const TensorId before = std::exchange(inputs_[(*this)[v].first_input + slot], t);
  if (!adjacency_ || before == t) return;
  if (before != TensorId::kNone) --edited_uses(before).count;
  if (t == TensorId::kNone) return;
  EditedUses& uses = edited_uses(t);
  ++uses.count;
  uses.entries.push_back({v, slot});
}

void Topology::resize_inputs(VertexId v, std::uint32_t count) {
  Vertex& vertex = vertices_[index_of(v)];
  for (std::uint32_t slot = count; slot < vertex.input_count; ++slot) set_input(v, slot, TensorId::kNone);
  if (count > vertex.input_count) {
    const auto moved_to = static_cast<std::uint32_t>(inputs_.size());
    inputs_.resize(inputs_.size() + count, TensorId::kNone);
    std::copy_n(inputs_.begin() + vertex.first_input, vertex.input_count, inputs_.begin() + moved_to);
    vertex.first_input = moved_to;
  }
  vertex.input_count = count;
}

void Topology::relabel(VertexId v, OpId op, Roles roles) {
  Vertex& vertex = vertices_[index_of(v)];
  if (vertex.op != op) {
    count_op(v, vertex.op, -1);
    count_op(v, op, +1);
  }
  vertex.op = op;
  vertex.roles = roles;
}

}  // namespace onnxql
