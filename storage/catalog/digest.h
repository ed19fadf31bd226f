#pragma once

#include <string>
#include <vector>

#include "storage/catalog/features.h"
#include "storage/catalog/tracked_file.h"

namespace onnxql {

// All that a catalog keeps of one file, ready to be written.
struct ModelDigest {
  // Threads may call this at once. A file that cannot be read gives a digest with a problem.
  static ModelDigest of(const std::string& path);

  std::vector<TrackedFile> files;  // The model's own comes first.
  std::string problem;             // If set, nothing below is.
  Header header;
  std::size_t operators = 0;
  std::uint64_t fingerprint = 0;
  std::vector<CountedFeature> features;
  std::string topology, attributes, skeleton, copies;  // Blobs.
};

// The hash of all that a digest of the file would be made from; nothing if it cannot be read.
[[nodiscard]] std::optional<std::uint64_t> fingerprint_of(const std::string& path);

}  // namespace onnxql
