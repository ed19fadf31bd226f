#pragma once

#include <map>
#include <string>
#include <string_view>

#include "storage/model.h"

// The blobs of a catalog; docs/catalog.md gives their layout. Decoding takes any bytes, and fails (kModel) unless the
// result is safe to use.
namespace onnxql {

struct StoredGraph {
  Header header;
  Topology topology;
};
// Precondition: the model is not edited.
[[nodiscard]] std::string encode_topology(const Model& model);
[[nodiscard]] StoredGraph decode_topology(std::string_view blob);

[[nodiscard]] AttributeColumn collect_attributes(const Model& model);
[[nodiscard]] std::string encode_attributes(const AttributeColumn& column);
[[nodiscard]] AttributeColumn decode_attributes(std::string_view blob, std::size_t vertices);

// The bytes of small external tensors, by location and offset.
using ExternalCopies = std::map<std::pair<std::string, std::uint64_t>, std::string>;
[[nodiscard]] std::string encode_copies(const ExternalCopies& copies);
[[nodiscard]] ExternalCopies decode_copies(std::string_view blob);

[[nodiscard]] std::string compress(std::string_view bytes);
[[nodiscard]] std::string decompress(std::string_view blob);

}  // namespace onnxql
