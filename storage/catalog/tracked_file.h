#pragma once

#include <optional>
#include <string>

#include "storage/file.h"

namespace onnxql {

// A model's file, or one of its external data files, as it was at some moment.
struct TrackedFile {
  // As it is now. `location` is empty for the model's own file.
  static TrackedFile look_at(const std::string& model_path, std::string location);

  bool operator==(const TrackedFile&) const = default;

  std::string location;
  std::optional<FileStamp> stamp;  // Nothing if it is missing.
  std::int64_t changed_ns = 0;     // Unlike the time of modification, this cannot be set back.
};

}  // namespace onnxql
