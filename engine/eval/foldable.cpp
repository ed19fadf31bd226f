#include "engine/eval/foldable.h"

#include <algorithm>

#include "base/limits.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/attributes_in_effect.h"
#include "storage/inference.h"
#include "storage/schemas.h"

namespace onnxql {

bool foldable(const Model& model, VertexId v) {
  const Topology& topology = model.topology();
  const Vertex& vertex = topology[v];
  if (!vertex.is(role::kOp) || vertex.is(role::kOwnsBodies)) return false;
  for (const TensorId t : topology.inputs(v)) {
    if (t != TensorId::kNone && !topology[topology.producer(t)].is(role::kConst)) return false;
  }
  const OpType& op = op_type(vertex.op);
  if (is_random(op) || schema_of(model, v) == nullptr) return false;
  if (op.name() == "Dropout") {
    const Value training = attribute_in_effect(model, v, "training_mode");
    if (!training.is_number() || training.as_double() != 0) return false;
  }
  bool refers_to_caller = false;
  for_each_attribute(model.detail(v).record,
                     [&](const Attribute& attribute) { refers_to_caller |= !attribute.reference.empty(); });
  if (refers_to_caller || !fault_of(model, v).empty()) return false;
  std::uint64_t bytes = 0;
  for (std::uint32_t port = 0; port < vertex.output_count; ++port) {
    const Type& type = type_of(model, topology.output(v, port));
    bytes += bytes_to_hold(type).value_or(0);
    if (type.kind == Type::Kind::kContainer || bytes > limits::kFoldBytes) return false;
  }
  return true;
}

std::optional<std::uint64_t> bytes_to_hold(const Type& type) {
  constexpr std::uint64_t kTooMany = limits::kFoldBytes * 8;
  if (!type.sizes() || type.dtype == DataType::kUndefined) return std::nullopt;
  const std::uint64_t elements = std::min(type.elements().value_or(kTooMany), kTooMany);
  return type.dtype == DataType::kString ? elements * sizeof(std::string) : byte_count(elements, type.dtype);
}

}  // namespace onnxql
