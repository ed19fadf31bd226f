#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "storage/file.h"

namespace onnxql {

// Where a tensor's elements lie, outside the model's file.
struct ExternalData {
  // Nothing unless the TensorProto is external. Fails on an offset or length that is no number.
  static std::optional<ExternalData> of(std::string_view tensor_record);

  // The TensorProto with its elements, or its old place, replaced by this place.
  [[nodiscard]] std::string applied_to(std::string_view tensor_record) const;

  std::string_view location;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;  // 0 if not given; some exporters also write 0.
};

// The TensorProto with its elements, or its place, replaced by `element_fields`.
[[nodiscard]] std::string with_elements(std::string_view tensor_record, std::string_view element_fields);

// What a location leads to. A location may lead, through any symlinks, only to a file below the model's folder as
// given or below the real folder of the model's file: caches link both model and data into a folder of blobs.
struct DataFile {
  enum class State : std::uint8_t { kPresent, kMissing, kEscaping };

  static DataFile locate(const std::string& model_path, std::string_view location);
  // Fails, with the reason, unless it is present.
  [[nodiscard]] Store store() const;
  [[nodiscard]] std::string problem() const;

  State state = State::kMissing;
  std::string location;
  std::string path;  // Beside the model as given.
  std::string real_path;
  bool below_given_folder = false;
};

}  // namespace onnxql
