#pragma once

#include <vector>

#include "storage/model.h"

namespace onnxql {

// Calls `each` for what must come before `v`: the producers of its inputs, and all that its bodies hold.
template <class Each>
void for_each_predecessor(const Model& model, VertexId v, Each each) {
  const Topology& topology = model.topology();
  for (const TensorId input : topology.inputs(v)) {
    if (input != TensorId::kNone) each(topology.producer(input));
  }
  for (const GraphId body : model.bodies(v)) {
    for (const auto* list : {&model.graph(body).members, &model.graph(body).outputs}) {
      for (const VertexId inner : *list) {
        if (topology.alive(inner)) each(inner);
      }
    }
  }
}

// The operators and outputs of all graphs, each after its predecessors unless it lies on a cycle.
// What is already in order stays so, and a new operator stands near what it was made for.
[[nodiscard]] std::vector<VertexId> topological_order(const Model& model);

}  // namespace onnxql
