#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/model.h"

namespace onnxql {

// Something that a model holds, by which the catalog's index finds it.
struct Feature {
  // Numbered as in the file.
  enum class Kind : std::uint8_t { kOperator, kEdge, kAttribute };

  bool operator==(const Feature&) const = default;

  Kind kind = Kind::kOperator;
  OpId op = OpId::kNone;
  OpId reader = OpId::kNone;  // Of an edge from `op`.
  std::string attribute;
  std::string value;  // The encoded value in effect, never null; empty if it is not indexed.
};

struct FeatureHash {
  std::size_t operator()(const Feature& feature) const;
};

struct CountedFeature {
  Feature feature;
  std::uint32_t count = 0;
};

// In an order that only the model decides. `attributes` is its column.
[[nodiscard]] std::vector<CountedFeature> features_of(const Model& model, const AttributeColumn& attributes);
// Precondition: `encoded` is not empty. Fails (kModel) if it is damaged.
[[nodiscard]] Value decode_value(std::string_view encoded);

}  // namespace onnxql
