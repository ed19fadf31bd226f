#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/eval/edges.h"
#include "query/builtins.h"
#include "storage/model.h"
#include "storage/soundness.h"

// Pieces of a model as values.
namespace onnxql {

// A model, and the number that its handles carry.
struct NumberedModel {
  const Model* model = nullptr;
  std::uint32_t number = 0;
  std::shared_ptr<const Model> owner;  // Null if someone else keeps it.
  std::uint64_t serial = 1;            // Tells the models that one evaluator opens apart. Never 0.
  mutable std::vector<bool> on_cycle;  // Found on first use.
  mutable DataFiles data_files;
  // Properties that go through a long list, by vertex or tensor. Many rows may ask for the same one.
  mutable std::map<std::pair<std::uint32_t, Property>, Value> long_answers;
};

// Null for kNone.
[[nodiscard]] inline Value vertex_value(std::uint32_t model, VertexId v) {
  return v == VertexId::kNone ? Value() : Value::handle(Value::Kind::kVertex, model, index_of(v));
}
[[nodiscard]] inline Value tensor_value(std::uint32_t model, TensorId t) {
  return t == TensorId::kNone ? Value() : Value::handle(Value::Kind::kTensor, model, index_of(t));
}
[[nodiscard]] inline Value edge_value(std::uint32_t model, Edge edge) {
  return Value::handle(Value::Kind::kEdge, model, index_of(edge.reader), edge.slot);
}
[[nodiscard]] inline Edge edge_of(const Value& handle) { return {VertexId{handle.id()}, handle.slot()}; }

// The tensor that a vertex, tensor or edge stands for, or kNone. Precondition: `handle.is_handle()`.
[[nodiscard]] inline TensorId tensor_of(const Topology& topology, const Value& handle) {
  if (handle.is(Value::Kind::kTensor)) return TensorId{handle.id()};
  return handle.is(Value::Kind::kEdge) ? tensor_on(topology, edge_of(handle))
                                       : topology.tensor_of(VertexId{handle.id()});
}
// The vertex itself, or the producer of a tensor or of an edge's tensor; kNone if there is none.
[[nodiscard]] VertexId vertex_of(const Topology& topology, const Value& handle);
// A definition's match stands for its result; any other value for itself.
[[nodiscard]] inline const Value& result_of(const Value& value) {
  return value.is(Value::Kind::kMap) && value.as_map().role == Map::Role::kDefinition ? value.as_map().subject : value;
}

// `handle.name`, as the language defines it. `property` is what the name means.
[[nodiscard]] Value property_of(const NumberedModel& open, const Value& handle, Property property,
                                std::string_view name);
[[nodiscard]] Value property_of(const Model& model, const Value& handle, std::string_view name);
// One entry of `n.attrs`, without reading the others.
[[nodiscard]] Value written_attribute(const Model& model, VertexId v, std::string_view name);
// The schema's name for the input that an edge leads to, or null.
[[nodiscard]] Value edge_type(const Model& model, Edge edge);

// The map that stands for a handle in results. Its `subject` is the handle.
[[nodiscard]] Value description_of(const Model& model, const Value& handle);
// `properties(handle)`: its description, and an operator's attributes in effect.
[[nodiscard]] Value properties_of(const Model& model, const Value& handle);
// `value` with each handle in it replaced by what `describe` gives.
[[nodiscard]] Value described(const Value& value, const std::function<Value(const Value&)>& describe);
// `value` with each handle in it, all of this model, replaced by its description.
[[nodiscard]] Value described(const Model& model, const Value& value);
// Calls `each` for the handles in a value, at any depth.
void for_each_handle(const Value& value, const std::function<void(const Value&)>& each);

}  // namespace onnxql
