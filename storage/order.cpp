#include "storage/order.h"

#include <algorithm>

#include "base/watch.h"

namespace onnxql {

std::vector<VertexId> topological_order(const Model& model) {
  const Topology& topology = model.topology();
  const auto earlier = [&](VertexId a, VertexId b) {
    return model.edited() && model.position(a) != model.position(b) ? model.position(a) < model.position(b) : a < b;
  };
  struct Visit {
    VertexId vertex;
    bool expanded;
  };
  std::vector<VertexId> sorted;
  std::vector<Visit> stack;
  std::vector<bool> seen(topology.size());
  const auto push = [&](VertexId v) {
    if (!seen[index_of(v)] && topology[v].is(role::kOp | role::kAnyOutput)) stack.push_back({v, false});
  };
  const auto earliest_on_top = [&](std::size_t from) {
    const auto pushed = std::span(stack).subspan(from);
    if (std::ranges::is_sorted(pushed, earlier, &Visit::vertex)) {
      std::ranges::reverse(pushed);
    } else {
      std::ranges::sort(pushed, [&](const Visit& a, const Visit& b) { return earlier(b.vertex, a.vertex); });
    }
  };
  for (const Graph& graph : model.details().graphs) {
    if (graph.is_body()) continue;
    std::ranges::for_each(graph.members, push);
    std::ranges::for_each(graph.outputs, push);
    earliest_on_top(0);
    while (!stack.empty()) {
      watch::tick();
      const auto [v, expanded] = stack.back();
      if (expanded || seen[index_of(v)]) {
        stack.pop_back();
        if (expanded) sorted.push_back(v);
        continue;
      }
      seen[index_of(v)] = true;
      stack.back().expanded = true;
      const std::size_t below = stack.size();
      for_each_predecessor(model, v, push);
      earliest_on_top(below);
    }
  }
  return sorted;
}

}  // namespace onnxql
