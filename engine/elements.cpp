#include "onnxql/elements.h"

#include "engine/database_state.h"
#include "engine/eval/entities.h"
#include "storage/tensor.h"

namespace onnxql {

std::optional<InputTensor> elements_of(Database& database, const Value& description) {
  const watch::Scope scope(database.state().watch(), watch::current());
  const auto model = database.state().model_of(description);
  const Topology& topology = model->topology();
  const TensorId t = tensor_of(topology, description.as_map().subject);
  const auto stored = t == TensorId::kNone ? std::nullopt : StoredTensor::of(*model, topology.producer(t));
  if (!stored) return std::nullopt;
  auto [dtype, shape, bytes, strings] = TensorData::of(*stored);
  return InputTensor{dtype, std::move(shape), std::move(bytes), std::move(strings)};
}

}  // namespace onnxql
