#pragma once

#include <string_view>

#include "storage/model.h"

// Pieces of a model as values.
namespace onnxql {

// Null for kNone.
[[nodiscard]] inline Value vertex_value(std::uint32_t model, VertexId v) {
  return v == VertexId::kNone ? Value() : Value::handle(Value::Kind::kVertex, model, index_of(v));
}
[[nodiscard]] inline Value tensor_value(std::uint32_t model, TensorId t) {
  return t == TensorId::kNone ? Value() : Value::handle(Value::Kind::kTensor, model, index_of(t));
}

// The edge from a BodyOutput to the operator that owns its body is that vertex with this slot.
inline constexpr std::uint32_t kOwnerSlot = UINT32_MAX;

// The tensor that a vertex, tensor or edge stands for, or kNone. Precondition: `handle.is_handle()`.
[[nodiscard]] inline TensorId tensor_of(const Topology& topology, const Value& handle) {
  if (handle.is(Value::Kind::kTensor)) return TensorId{handle.id()};
  const bool read = handle.is(Value::Kind::kEdge) && handle.slot() != kOwnerSlot;
  return read ? topology.input(VertexId{handle.id()}, handle.slot()) : topology.tensor_of(VertexId{handle.id()});
}

// `handle.name`, as the language defines it.
[[nodiscard]] Value property_of(const Model& model, const Value& handle, std::string_view name);
// The map that stands for a handle in results. Its `subject` is the handle.
[[nodiscard]] Value description_of(const Model& model, const Value& handle);
// `value` with each handle in it, all of this model, replaced by its description.
[[nodiscard]] Value described(const Model& model, const Value& value);

}  // namespace onnxql
