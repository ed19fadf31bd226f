#pragma once

#include "base/schema.h"
#include "storage/model.h"

namespace onnxql {

// ONNX's schemas, completed from attribute_history.h.
[[nodiscard]] const Schemas& onnx_schemas();
// The version that holds at an opset, or null.
[[nodiscard]] const OperatorSchema* schema_at(OpId op, int opset);
[[nodiscard]] const OperatorSchema* schema_of(const Model& model, VertexId v);
// The newest opset of the standard domain that this build knows.
[[nodiscard]] int newest_opset();
// The least IR version that allows an opset of the standard domain.
[[nodiscard]] int ir_version_for(int opset);

}  // namespace onnxql
