#include "storage/soundness.h"

#include "onnxql/error.h"
#include "storage/inference.h"
#include "storage/onnx_fields.h"
#include "storage/tensor.h"
#include "storage/wire.h"

namespace onnxql {

const DataFileStatus& DataFiles::status(const Model& model, std::string_view location) {
  if (const auto found = known_.find(location); found != known_.end()) return found->second;
  DataFileStatus status;
  if (LazyColumns* catalog = model.lazy_columns()) {
    status = catalog->data_file(location);
  } else {
    const DataFile file = DataFile::locate(model.path(), location);
    status.state = file.state;
    if (file.state == DataFile::State::kPresent) status.bytes = file.store().size();
  }
  return known_.emplace(location, status).first->second;
}

std::string any_fault_of(const Model& model, VertexId v, DataFiles& files) {
  if (const std::string_view fault = fault_of(model, v); !fault.empty()) return std::string(fault);
  if (model.topology()[v].is(role::kInput | role::kOutput) && !model.edited() &&
      wire::find_bytes(model.detail(v).declared, fields::value_info::kType).empty()) {
    return "it is declared without a type";
  }
  const auto tensor = StoredTensor::of(model, v);
  if (!tensor) return "";
  try {
    const auto external = ExternalData::of(tensor->record());
    tensor->validate(external ? files.status(model, external->location).bytes : std::nullopt);
    return "";
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return error.message;
  }
}

}  // namespace onnxql
