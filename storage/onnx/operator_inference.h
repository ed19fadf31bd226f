#pragma once

#include "storage/inference/operator_call.h"
#include "storage/type_table.h"

namespace onnxql {

// Checks the operator against its schema and infers its outputs, with ONNX's own functions.
[[nodiscard]] OperatorOutcome infer_operator(const OperatorCall& call, TypeTable& table);

// The fault of an operator in the standard domain that no schema knows.
inline constexpr std::string_view kUnknownOperatorFault = "ONNX has no such operator at this opset";

}  // namespace onnxql
