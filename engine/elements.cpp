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
  InputTensor elements{.dtype = stored->dtype(), .shape = stored->dims()};
  if (elements.dtype == DataType::kString) {
    for (const std::string_view text : stored->strings()) elements.strings.emplace_back(text);
  } else {
    elements.bytes = stored->bytes();
  }
  return elements;
}

}  // namespace onnxql
