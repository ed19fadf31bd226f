#pragma once

#include <compare>

#include "storage/model.h"

// The edges of the language's graph: one for each read, and one from each BodyOutput to the owner of its body.
namespace onnxql {

// The edge from a BodyOutput to the operator that owns its body is that vertex with this slot.
inline constexpr std::uint32_t kOwnerSlot = UINT32_MAX;

using Edge = Use;

[[nodiscard]] inline TensorId tensor_on(const Topology& topology, Edge edge) {
  return topology.input(edge.reader, edge.slot == kOwnerSlot ? 0 : edge.slot);
}
[[nodiscard]] inline VertexId source_of(const Topology& topology, Edge edge) {
  return edge.slot == kOwnerSlot ? edge.reader : topology.producer(tensor_on(topology, edge));
}
[[nodiscard]] inline VertexId target_of(const Model& model, Edge edge) {
  return edge.slot == kOwnerSlot ? model.graph_of(edge.reader).owner : edge.reader;
}

// These call `each(edge, other end)` until it returns false, and say whether it never did.

template <class Each>
bool for_each_edge_from(const Model& model, VertexId v, const Each& each) {
  const Topology& topology = model.topology();
  for (std::uint32_t port = 0; port < topology[v].output_count; ++port) {
    for (const Use& use : topology.uses(TensorId{index_of(v) + port})) {
      if (!each(use, use.reader)) return false;
    }
  }
  if (!topology[v].is(role::kBodyOutput)) return true;
  const VertexId owner = model.graph_of(v).owner;
  return owner == VertexId::kNone || each(Edge{v, kOwnerSlot}, owner);
}

template <class Each>
bool for_each_edge_into(const Model& model, VertexId v, const Each& each) {
  const Topology& topology = model.topology();
  const auto inputs = topology.inputs(v);
  for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot] != TensorId::kNone && !each(Edge{v, slot}, topology.producer(inputs[slot]))) return false;
  }
  if (!topology[v].is(role::kOwnsBodies)) return true;
  for (const GraphId body : model.bodies(v)) {
    for (const VertexId output : model.graph(body).outputs) {
      if (topology.alive(output) && !each(Edge{output, kOwnerSlot}, output)) return false;
    }
  }
  return true;
}

}  // namespace onnxql
