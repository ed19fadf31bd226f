#include "engine/match/reach.h"

#include <algorithm>

namespace onnxql {

Reach::Reach(const PatternArrow& arrow, bool leftward, Evaluator& evaluator)
    : arrow_(arrow),
      evaluator_(evaluator),
      downstream_(arrow.direction != (leftward ? Direction::kDownstream : Direction::kUpstream)),
      upstream_(arrow.direction != (leftward ? Direction::kUpstream : Direction::kDownstream)),
      by_distance_(walks_paths(arrow) || arrow.direction == Direction::kEither) {}

template <class Each>
void Reach::for_each_neighbour(VertexId v, bool backward, const Each& each) {
  const auto visit = [&](Edge edge, VertexId other) {
    steps_.add();
    if (arrow_.each_edge != kNoSlot) evaluator_[arrow_.each_edge] = edge_value(number_, edge);
    if (arrow_.each_edge == kNoSlot || evaluator_.holds(arrow_.edge_filter)) each(edge, other);
    return true;
  };
  if (backward ? upstream_ : downstream_) for_each_edge_from(*model_, v, visit);
  if (backward ? downstream_ : upstream_) for_each_edge_into(*model_, v, visit);
}

bool Reach::lets_through(VertexId v) const {
  const Vertex& vertex = model_->topology()[v];
  return arrow_.through.holds(vertex.op, vertex.roles);
}

void Reach::clear() {
  for (const VertexId v : found_) distances_[index_of(v)] = kUnreached;
  found_.clear();
  expanded_ = 0;
}

bool Reach::can_take_shortcuts(const PatternArrow& arrow) {
  return arrow.least <= 1 && arrow.most == kUnlimited && arrow.direction != Direction::kEither &&
         arrow.each_edge == kNoSlot && !walks_paths(arrow);
}

void Reach::add(VertexId v, std::uint32_t distance) {
  if (v == VertexId::kNone || distances_[index_of(v)] != kUnreached) return;
  distances_[index_of(v)] = distance;
  found_.push_back(v);
}

void Reach::add_neighbours(VertexId v, std::uint32_t distance) {
  if (distance > 0 && !lets_through(v)) return;
  for_each_neighbour(v, false, [&](Edge edge, VertexId next) {
    if (distance == 0 && only_ != TensorId::kNone && tensor_on(model_->topology(), edge) != only_) return;
    if (shortcuts_ != nullptr) {
      const Shortcuts::Jump jump = shortcuts_->at(next);
      add(jump.end, distance + 1);
      next = jump.to;
    }
    add(next, distance + 1);
  });
}

void Reach::start(const NumberedModel& open, VertexId source, TensorId only, Shortcuts* shortcuts) {
  model_ = open.model;
  shortcuts_ = shortcuts;
  if (source_ == source && only_ == only && number_ == open.number) return;
  only_ = only;
  forget();
  clear();
  number_ = open.number;
  distances_.resize(std::max<std::size_t>(distances_.size(), model_->topology().size()), kUnreached);
  found_.push_back(source);
  distances_[index_of(source)] = 0;
  // Up to the least length, a vertex counts at every distance that it has, not only at its shortest.
  std::vector<VertexId> level;
  for (std::uint32_t distance = 0; !by_distance_ && distance < arrow_.least && !found_.empty(); ++distance) {
    level = found_;
    clear();
    for (const VertexId v : level) add_neighbours(v, distance);
  }
  if (arrow_.least > arrow_.most) clear();
  source_ = source;
}

bool Reach::expand_next() {
  if (expanded_ == found_.size()) return false;
  const VertexId v = found_[expanded_];
  if (distances_[index_of(v)] < arrow_.most) add_neighbours(v, distances_[index_of(v)]);
  ++expanded_;
  return true;
}

VertexId Reach::end(std::size_t index) {
  if (by_distance_ && arrow_.least > 0 && !walks_paths(arrow_)) ++index;
  while (index >= found_.size() && expand_next()) {
  }
  return index < found_.size() ? found_[index] : VertexId::kNone;
}

bool Reach::leads_to(VertexId v) {
  while (distances_[index_of(v)] == kUnreached && expand_next()) {
  }
  return distances_[index_of(v)] != kUnreached &&
         (distances_[index_of(v)] > 0 || arrow_.least == 0 || walks_paths(arrow_));
}

// Walks back from the target over what the source reaches, so that no step is in vain where there are no cycles.
void Reach::for_each_path(VertexId target, const std::function<bool(std::span<const Edge>)>& each) {
  const bool shortest = arrow_.shortest != Shortest::kNo;
  if (target == source_ && arrow_.least == 0 && (!each({}) || shortest)) return;
  if (shortest && distances_[index_of(target)] < arrow_.least) return;
  while (!shortest && expand_next()) {
  }
  depths_.resize(distances_.size());
  struct Step {
    Edge edge;
    VertexId vertex;
    std::uint32_t depth;
  };
  std::vector<Step> waiting{{{}, target, 0}};
  std::vector<Step> path;
  std::vector<Edge> edges;
  while (!waiting.empty()) {
    const Step step = waiting.back();
    waiting.pop_back();
    path.resize(step.depth);
    path.push_back(step);
    if (step.depth > 0 && step.vertex == source_) {
      edges.clear();
      for (std::size_t i = step.depth; i > 0; --i) edges.push_back(path[i].edge);
      steps_.add(edges.size());
      if (step.depth >= arrow_.least && !each(edges)) return;
      continue;
    }
    depths_[index_of(step.vertex)] = step.depth;
    const auto first = std::ssize(waiting);
    for_each_neighbour(step.vertex, true, [&](Edge edge, VertexId before) {
      const std::uint64_t distance = distances_[index_of(before)];
      if (distance == kUnreached || distance + step.depth >= arrow_.most || (step.depth > 0 && edge == step.edge))
        return;
      if (shortest && distance + 1 != distances_[index_of(step.vertex)]) return;
      const std::uint32_t depth = depths_[index_of(before)];
      const bool on_path = depth < path.size() && path[depth].vertex == before;
      if (before == source_ || (!on_path && lets_through(before))) waiting.push_back({edge, before, step.depth + 1});
    });
    std::reverse(waiting.begin() + first, waiting.end());
  }
}

}  // namespace onnxql
