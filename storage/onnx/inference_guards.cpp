#include "storage/onnx/inference_guards.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include "base/limits.h"
#include "base/text.h"

namespace onnxql {
namespace {

using Context = onnx::InferenceContext;

[[noreturn]] void refuse(const auto&... parts) { throw std::out_of_range(concat(parts...)); }

const onnx::OpSchema::FormalParameter& formal_input(const onnx::OpSchema& schema, std::size_t slot) {
  return schema.inputs()[std::min(slot, schema.inputs().size() - 1)];
}

void check_integer_attributes(const Context& context) {
  struct Range {
    const char* attribute;
    std::int64_t least;
    std::int64_t most = INT32_MAX;
  };
  const auto inputs = static_cast<std::int64_t>(context.getNumInputs());
  const auto outputs = static_cast<std::int64_t>(context.getNumOutputs());
  for (const auto [name, least, most] :
       {Range{"axis", INT32_MIN}, Range{"batch_dims", 0}, Range{"blocksize", 1}, Range{"q_num_heads", 1},
        Range{"kv_num_heads", 1}, Range{"num_scan_inputs", 0, inputs}, Range{"num_outputs", outputs, outputs}}) {
    const onnx::AttributeProto* given = context.getAttribute(name);
    if (given != nullptr && (given->i() < least || given->i() > most)) refuse("its ", name, " cannot be ", given->i());
  }
}

// By the names that schemas give their inputs.
void check_inputs(const onnx::OpSchema& schema, const Context& context) {
  constexpr std::array<std::string_view, 5> kShapes{"shape", "size", "sizes", "image_shape", "block_shape"};
  for (std::size_t slot = 0; slot < context.getNumInputs(); ++slot) {
    if (!onnx::hasInputShape(context, slot)) continue;
    const std::string& name = formal_input(schema, slot).GetName();
    const auto& dims = context.getInputType(slot)->tensor_type().shape().dim();
    const std::int64_t length = dims.empty() || !dims[0].has_dim_value() ? 1 : dims[0].dim_value();
    if (length > limits::kInferredRank && (std::ranges::contains(kShapes, name) || schema.Name() == "ConstantOfShape"))
      refuse("its ", name, " lists more than ", limits::kInferredRank, " axes");
    if (length == 0 && name == "depth") refuse("its depth is empty");
    const onnx::TensorProto* divisor = name == "split" && dims.empty() ? context.getInputData(slot) : nullptr;
    if (divisor != nullptr && divisor->raw_data().find_first_not_of('\0') == std::string::npos)
      refuse("its split cannot be 0");
  }
}

void check_equation(const Context& context) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string equation = context.getAttribute("equation")->s();
  std::erase(equation, ' ');
  const std::string_view operands = std::string_view(equation).substr(0, equation.find("->"));
  for (const char index : equation.substr(operands.size())) {
    if (is_letter(index) && !operands.contains(index))
      refuse("its equation gives the result an index that no operand has");
  }
  std::optional<std::int64_t> ellipsis_axes;
  for (const auto [slot, term] : std::views::split(operands, ',') | std::views::enumerate) {
    if (!std::string_view(term).contains("...") || !onnx::hasInputShape(context, slot)) continue;
    const std::int64_t axes = onnx::getInputShape(context, slot).dim_size() - std::ranges::count_if(term, is_letter);
    if (ellipsis_axes.value_or(axes) != axes)
      refuse("the ellipses of its equation stand for different numbers of axes");
    ellipsis_axes = axes;
  }
}

// Attention's function reads an unknown size as 0, and gives its last output only the axes that it knows of.
void mend_attention(Context& context) {
  for (std::size_t port = 0; port < context.getNumOutputs(); ++port) {
    if (!context.getOutputType(port)->tensor_type().has_shape()) continue;
    onnx::TypeProto::Tensor& output = *context.getOutputType(port)->mutable_tensor_type();
    for (onnx::TensorShapeProto::Dimension& dim : *output.mutable_shape()->mutable_dim()) {
      if (dim.has_dim_value() && dim.dim_value() == 0) dim.clear_dim_value();
    }
    if (output.shape().dim_size() < 3) output.clear_shape();
  }
}

}  // namespace

bool has_required_parts(const onnx::OpSchema& schema, const onnx::NodeProto& node) {
  if (node.input_size() < schema.min_input() || node.input_size() > schema.max_input()) return false;
  if (node.output_size() < schema.min_output() || node.output_size() > schema.max_output()) return false;
  for (int slot = 0; slot < node.input_size(); ++slot) {
    if (node.input(slot).empty() && formal_input(schema, slot).GetOption() != onnx::OpSchema::Optional) return false;
  }
  return std::ranges::all_of(schema.attributes(), [&](const auto& entry) {
    const auto given = std::ranges::find(node.attribute(), entry.first, &onnx::AttributeProto::name);
    return given == node.attribute().end() ? !entry.second.required : given->type() == entry.second.type;
  });
}

void infer_guarded(const onnx::OpSchema& schema, Context& context) {
  check_integer_attributes(context);
  check_inputs(schema, context);
  if (schema.Name() == "Einsum") check_equation(context);
  schema.GetTypeAndShapeInferenceFunction()(context);
  if (schema.Name() == "Attention") mend_attention(context);
  for (std::size_t port = 0; port < context.getNumOutputs(); ++port) {
    if (context.getOutputType(port)->tensor_type().shape().dim_size() > limits::kInferredRank)
      refuse("its result has more than ", limits::kInferredRank, " axes");
  }
}

void hide_impossible_sizes(onnx::TypeProto& type) {
  if (!type.tensor_type().has_shape()) return;
  for (onnx::TensorShapeProto::Dimension& dim : *type.mutable_tensor_type()->mutable_shape()->mutable_dim()) {
    if (dim.dim_value() < 0 || dim.dim_value() > INT64_MAX / 2) dim.clear_dim_value();
  }
}

}  // namespace onnxql
