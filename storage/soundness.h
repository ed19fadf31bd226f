#pragma once

#include <map>
#include <optional>
#include <string>

#include "storage/external_data.h"
#include "storage/model.h"

// What can be wrong with a model beyond its operators: its weights, their files, and its interface.
namespace onnxql {

struct DataFileStatus {
  DataFile::State state = DataFile::State::kMissing;
  std::optional<std::uint64_t> bytes;  // If it is present.
};

// The external data files of one model, each looked at once. For a model from a catalog: as they were indexed.
class DataFiles {
 public:
  [[nodiscard]] const DataFileStatus& status(const Model& model, std::string_view location);

 private:
  std::map<std::string, DataFileStatus, std::less<>> known_;
};

// What `fault_of` finds; or else elements that do not fit their shape, or a main input or output without a type.
// Empty if nothing. No large weight is read, and a missing file is no fault.
[[nodiscard]] std::string any_fault_of(const Model& model, VertexId v, DataFiles& files);

}  // namespace onnxql
