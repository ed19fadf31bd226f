#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "storage/type_table.h"

namespace onnxql {

// One operator, free of its model.
struct OperatorCall {
  OpId op = OpId::kNone;
  int opset = 0;                             // 0 if its domain is not imported.
  std::string_view attributes;               // NodeProto attribute fields.
  std::vector<std::optional<Facts>> inputs;  // Nothing for an omitted one.
  std::vector<bool> outputs;                 // Which are present.
  // The outputs of the body in an attribute, given its inputs; nothing if it does not take that many.
  std::function<std::optional<std::vector<Facts>>(std::string_view, std::span<const Facts>)> infer_body;
};

// Checks the operator against its schema and infers its outputs, with ONNX's own functions.
[[nodiscard]] OperatorOutcome infer_operator(const OperatorCall& call, TypeTable& table);

}  // namespace onnxql
