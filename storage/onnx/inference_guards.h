#pragma once

#include <onnx/defs/schema.h>

// ONNX's inference functions index, divide and allocate by some values unchecked, so a wrong one would end the process.
// tests/inference_test.cpp looks for such values in every schema.
namespace onnxql {

// Whether the operator has the inputs, outputs and attributes that its inference function takes for granted.
[[nodiscard]] bool has_required_parts(const onnx::OpSchema& schema, const onnx::NodeProto& node);

// Runs the schema's inference function. As that does, throws a std::exception that says what is wrong with the
// operator. Precondition: `has_required_parts`.
void infer_guarded(const onnx::OpSchema& schema, onnx::InferenceContext& context);

// Makes sizes unknown that are negative, or so large that ONNX's sums of them would overflow.
void hide_impossible_sizes(onnx::TypeProto& type);

}  // namespace onnxql
