#pragma once

#include "storage/inference/operator_call.h"
#include "storage/type_table.h"

namespace onnxql {

// Checks the operator against its schema and infers its outputs, with ONNX's own functions.
[[nodiscard]] OperatorOutcome infer_operator(const OperatorCall& call, TypeTable& table);

}  // namespace onnxql
