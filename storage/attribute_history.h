#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/schema.h"

// What ONNX's schemas do not say about attributes, as data. tests/test_attributes.py checks it against them.
namespace onnxql {

// From opset `since` on, the operators take the attribute as input number `input`.
struct AttributeAsInput {
  std::string_view ops;  // Separated by spaces.
  std::string_view attribute;
  AttributeType type;
  int since;
  int input;
};

// How a default is worked out. n is the number of spatial axes.
enum class DefaultRule : std::uint8_t {
  kZero,
  kOne,
  kHalf,
  kMinusTwo,
  kText,  // The entry's text.
  kSpatialOnes,
  kSpatialZeros,
  kSpatialPads,  // 2n zeros, or what auto_pad implies.
  kKernelShape,  // From the weight.
  kReversedAxes,
  kAllAxes,
  kReducedAxes,  // All, or none under noop_with_empty_axes.
  kUnitAxes,     // Those of size 1.
  kLeadingAxes,  // As many as there are starts.
  kOnePerStart,
  kEqualParts,
  kRank,
  kInputType,
  kFloatType,
  kFloatZeroTensor,
  kLowest,  // Of the input's type.
  kHighest,
  kActivations,  // The entry's words, once for each direction.
  kZeroPerScanInput,
  kZeroPerScanOutput,
  kAttentionScale,
  kOnePerNgram,
  kEmptyList,
  kHasTrainingOutputs,
  kUnknown,  // A later version's default does not describe these.
};

// A default that the specification gives only in prose, or that differs from what a later schema suggests.
// It holds for the versions before opset `until`, and comes before the schema's own.
struct ProseDefault {
  std::string_view ops;
  std::string_view attribute;
  DefaultRule rule;
  std::string_view text;
  int until = INT32_MAX;
};

// An attribute that some versions spell differently.
struct AttributeAlias {
  std::string_view ops;
  std::string_view attribute;
  std::string_view other_name;
};

[[nodiscard]] std::span<const AttributeAsInput> attributes_as_inputs();
[[nodiscard]] std::span<const ProseDefault> prose_defaults();
[[nodiscard]] std::span<const AttributeAlias> attribute_aliases();
[[nodiscard]] bool lists_word(std::string_view words, std::string_view word);

[[nodiscard]] const ProseDefault* find_prose_default(const OpType& op, std::string_view attribute, int opset);
// Whether an integer attribute of a standard operator codes an element type.
[[nodiscard]] bool names_a_type(const OpType& op, std::string_view attribute);
// Whether two runs of the operator can differ. Dropout counts only in training mode, which the caller checks.
[[nodiscard]] bool is_random(const OpType& op);

// Gives every version an entry for each attribute of any version: where it is an input, or how the version behaves
// without it.
void apply_attribute_history(const OpType& op, std::vector<OperatorSchema>& versions);

}  // namespace onnxql
