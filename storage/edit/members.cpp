#include "storage/edit/members.h"

#include <algorithm>
#include <ranges>

#include "base/watch.h"

namespace onnxql {

std::vector<VertexId> sorted_among(const Model& model, std::span<const VertexId> vertices) {
  const Topology& topology = model.topology();
  std::unordered_set<VertexId> left(vertices.begin(), vertices.end());
  std::vector<std::pair<VertexId, bool>> stack;
  for (const VertexId v : std::views::reverse(vertices)) stack.emplace_back(v, false);
  std::vector<VertexId> sorted;
  while (!stack.empty()) {
    watch::tick();
    const auto [v, expanded] = stack.back();
    stack.pop_back();
    if (expanded) sorted.push_back(v);
    if (expanded || left.erase(v) == 0 || !topology.alive(v)) continue;
    stack.emplace_back(v, true);
    const std::size_t below = stack.size();
    for_each_read_within(model, v, [&](Use /*use*/, TensorId t) {
      if (left.contains(topology.producer(t))) stack.emplace_back(topology.producer(t), false);
    });
    std::ranges::reverse(std::span(stack).subspan(below));
  }
  return sorted;
}

TensorId survivor_of(const Model& model, TensorId t) {
  const auto& successors = model.details().successors;
  // Tensors that were swapped succeed each other, so the steps are counted.
  for (std::size_t steps = 0; steps <= successors.size(); ++steps) {
    if (model.topology().alive(model.topology().producer(t))) return t;
    const auto next = successors.find(t);
    if (next == successors.end() || next->second == t) break;
    t = next->second;
  }
  return TensorId::kNone;
}

bool lies_in(const Model& model, VertexId v, const std::unordered_set<VertexId>& set) {
  while (v != VertexId::kNone && !set.contains(v)) v = model.graph_of(v).owner;
  return v != VertexId::kNone;
}

bool is_trained(const Model& model, TensorId t) {
  return model.details().pinned.contains(t) && model.details().training_names.contains(model.name(t));
}

std::vector<ReplacedTensor> replaced_tensors(const Model& model) {
  const auto in_main = [&](TensorId t) {
    return model.topology()[model.topology().producer(t)].graph == GraphId::kMain;
  };
  std::vector<ReplacedTensor> pairs;
  for (const auto& [before, successor] : model.details().successors) {
    if (index_of(before) >= model.origin().topology().size() || !in_main(before)) continue;
    if (const TensorId now = survivor_of(model, successor); now != TensorId::kNone && in_main(now))
      pairs.push_back({before, now});
  }
  std::ranges::sort(pairs, {}, &ReplacedTensor::before);
  return pairs;
}

}  // namespace onnxql
