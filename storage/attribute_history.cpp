#include "storage/attribute_history.h"

#include <algorithm>
#include <array>

namespace onnxql {
namespace {

using enum AttributeType;
using enum DefaultRule;

constexpr std::string_view kReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare";
constexpr std::string_view kConvolutions = "Conv ConvTranspose ConvInteger QLinearConv DeformConv";
constexpr std::string_view kPools = "AveragePool MaxPool LpPool Col2Im";

// A later entry for the same attribute overrides an earlier one. The second group never were attributes; they are
// listed so that one query reads all of an operator's settings alike.
constexpr std::array kAsInputs = std::to_array<AttributeAsInput>({
    {"Reshape", "shape", kInts, 5, 1},
    {"Upsample", "scales", kFloats, 9, 1},
    {"Slice", "starts", kInts, 10, 1},
    {"Slice", "ends", kInts, 10, 2},
    {"Slice", "axes", kInts, 10, 3},
    {"TopK", "k", kInt, 10, 1},
    {"Clip", "min", kFloat, 11, 1},
    {"Clip", "max", kFloat, 11, 2},
    {"Pad", "pads", kInts, 11, 1},
    {"Pad", "value", kFloat, 11, 2},
    {"Dropout", "ratio", kFloat, 12, 1},
    {"ReduceSum Squeeze Unsqueeze", "axes", kInts, 13, 1},
    {"Split", "split", kInts, 13, 1},
    {kReductions, "axes", kInts, 18, 1},
    {"DFT", "axis", kInt, 20, 2},

    {"Slice", "steps", kInts, 10, 4},
    {"Pad", "axes", kInts, 18, 3},
    {"Dropout", "training_mode", kInt, 12, 2},
    {"Resize", "scales", kFloats, 10, 1},
    {"Resize", "scales", kFloats, 11, 2},
    {"Resize", "sizes", kInts, 11, 3},
    {"Trilu", "k", kInt, 14, 1},
    {"CumSum", "axis", kInt, 11, 1},
});

constexpr std::array kAliases = std::to_array<AttributeAlias>({
    {"Pad", "value", "constant_value"},
    {"Pad", "pads", "paddings"},
});

constexpr std::array kProseDefaults = std::to_array<ProseDefault>({
    {kConvolutions, "strides", kSpatialOnes},
    {kConvolutions, "dilations", kSpatialOnes},
    {kConvolutions, "pads", kSpatialPads},
    {kConvolutions, "kernel_shape", kKernelShape},
    {kPools, "strides", kSpatialOnes},
    {kPools, "dilations", kSpatialOnes},
    {kPools, "pads", kSpatialPads},
    {"MaxUnpool", "strides", kSpatialOnes},
    {"MaxUnpool", "pads", kSpatialPads},
    {"ConvTranspose", "output_padding", kSpatialZeros},
    {"Transpose", "perm", kReversedAxes},
    {kReductions, "axes", kReducedAxes},
    {"ReduceSum", "axes", kReducedAxes},
    {"Squeeze", "axes", kUnitAxes},
    {"Slice", "axes", kLeadingAxes},
    {"Slice", "steps", kOnePerStart},
    {"Split", "split", kEqualParts},
    {"Resize CenterCropPad Pad", "axes", kAllAxes},
    {"Shape", "end", kRank},
    {"Concat", "axis", kOne, "", 4},
    {"ConstantOfShape", "value", kFloatZeroTensor},
    {"EyeLike Bernoulli RandomNormalLike RandomUniformLike", "dtype", kInputType},
    {"SequenceEmpty", "dtype", kFloatType},
    {"LSTM", "activations", kActivations, "Sigmoid Tanh Tanh"},
    {"GRU", "activations", kActivations, "Sigmoid Tanh"},
    {"GRU", "direction", kText, "forward", 3},
    {"Scan", "scan_input_axes", kZeroPerScanInput},
    {"Scan", "scan_input_directions", kZeroPerScanInput},
    {"Scan", "directions", kZeroPerScanInput, "", 9},
    {"Scan", "scan_output_axes", kZeroPerScanOutput},
    {"Scan", "scan_output_directions", kZeroPerScanOutput},
    {"Attention", "scale", kAttentionScale},
    {"Attention", "softmax_precision", kInputType},
    {"TfIdfVectorizer", "weights", kOnePerNgram},
    {"StringNormalizer", "stopwords", kEmptyList},
    {"StringNormalizer", "locale", kText, "en_US"},
    {"Clip", "min", kLowest},
    {"Clip", "max", kHighest},
    {"Pad", "value", kZero},
    {"Dropout", "ratio", kHalf},
    {"Dropout", "training_mode", kZero},
    {"Trilu", "k", kZero},
    {"DFT", "axis", kOne, "", 20},
    {"DFT", "axis", kMinusTwo},
    {"BatchNormalization", "training_mode", kHasTrainingOutputs, "", 14},
    {"RoiAlign", "coordinate_transformation_mode", kText, "output_half_pixel", 16},
    {"Resize", "coordinate_transformation_mode", kText, "asymmetric", 11},
    {"Resize", "nearest_mode", kUnknown, "", 11},
});

AttributeSchema& entry_for(OperatorSchema& schema, std::string_view name, AttributeType type) {
  const auto found = std::ranges::find(schema.attributes, name, &AttributeSchema::name);
  if (found != schema.attributes.end()) return *found;
  return schema.attributes.emplace_back(AttributeSchema{.name = std::string(name), .type = type, .writable = false});
}

}  // namespace

std::span<const AttributeAsInput> attributes_as_inputs() { return kAsInputs; }
std::span<const ProseDefault> prose_defaults() { return kProseDefaults; }
std::span<const AttributeAlias> attribute_aliases() { return kAliases; }

bool lists_word(std::string_view words, std::string_view word) {
  for (std::size_t at = words.find(word); at != std::string_view::npos && !word.empty();
       at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return !word.contains(' ');
  }
  return false;
}

const ProseDefault* find_prose_default(const OpType& op, std::string_view attribute, int opset) {
  if (!op.domain().empty()) return nullptr;
  const auto* found = std::ranges::find_if(kProseDefaults, [&](const ProseDefault& entry) {
    return entry.attribute == attribute && opset < entry.until && lists_word(entry.ops, op.name());
  });
  return found == kProseDefaults.end() ? nullptr : found;
}

bool names_a_type(const OpType& op, std::string_view attribute) {
  constexpr std::array<std::string_view, 7> kNames{
      "to", "dtype", "stash_type", "output_dtype", "output_datatype", "precision", "softmax_precision"};
  return op.domain().empty() && std::ranges::contains(kNames, attribute);
}

bool is_random(const OpType& op) {
  return op.domain().empty() &&
         lists_word("RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial", op.name());
}

void apply_attribute_history(const OpType& op, std::vector<OperatorSchema>& versions) {
  const std::vector<OperatorSchema> as_declared = versions;
  for (OperatorSchema& schema : versions) {
    for (const OperatorSchema& other : as_declared) {
      for (const AttributeSchema& attribute : other.attributes) {
        // An attribute comes with a default that keeps the old behaviour; kProseDefaults has the exceptions.
        AttributeSchema& entry = entry_for(schema, attribute.name, attribute.type);
        if (other.since_version > schema.since_version && entry.default_value.is_null() && !entry.required) {
          entry.default_value = attribute.default_value;
        }
      }
    }
    for (const AttributeAsInput& moved : kAsInputs) {
      if (!op.domain().empty() || !lists_word(moved.ops, op.name())) continue;
      AttributeSchema& entry = entry_for(schema, moved.attribute, moved.type);
      if (schema.since_version < moved.since) continue;
      entry = {.name = entry.name,
               .type = moved.type,
               .required = !schema.inputs[moved.input].optional,
               .input = moved.input};
    }
    for (const AttributeAlias& alias : kAliases) {
      if (!op.domain().empty() || !lists_word(alias.ops, op.name())) continue;
      entry_for(schema, alias.other_name, schema.attribute(alias.attribute)->type);
    }
    std::ranges::sort(schema.attributes, {}, &AttributeSchema::name);
  }
}

}  // namespace onnxql
