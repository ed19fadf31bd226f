#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "storage/model.h"

namespace onnxql {

// The live vertices of the list, each after those of the list that it needs, and otherwise as listed.
// Precondition: they lie in one graph.
[[nodiscard]] std::vector<VertexId> sorted_among(const Model& model, std::span<const VertexId> vertices);

// Calls `each` for every read by `v` and by what its bodies hold, at any depth.
template <class Each>
void for_each_read_within(const Model& model, VertexId v, const Each& each) {
  const auto inputs = model.topology().inputs(v);
  for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot] != TensorId::kNone) each(Use{v, slot}, inputs[slot]);
  }
  for (const GraphId body : model.bodies(v)) {
    for (const auto* list : {&model.graph(body).members, &model.graph(body).outputs}) {
      for (const VertexId inner : *list) for_each_read_within(model, inner, each);
    }
  }
}

// Follows `Details::successors` from a tensor that is gone to one that is not. kNone if there is none.
[[nodiscard]] TensorId survivor_of(const Model& model, TensorId t);

// Whether `v`, or an operator whose bodies hold it, is in the set.
[[nodiscard]] bool lies_in(const Model& model, VertexId v, const std::unordered_set<VertexId>& set);
// Whether training information refers to it by name.
[[nodiscard]] bool is_trained(const Model& model, TensorId t);

// A tensor of `model.origin()`, and the tensor of `model` that its readers were given instead.
struct ReplacedTensor {
  TensorId before;
  TensorId now;
};
// What REPLACE, INSERT AFTER and WRAP redirected, and the outputs of operators that were SET, as far as both tensors
// lie in the main graph and `now` is still there. Ascending by `before`.
[[nodiscard]] std::vector<ReplacedTensor> replaced_tensors(const Model& model);

}  // namespace onnxql
