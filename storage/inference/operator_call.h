#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/model.h"

namespace onnxql {

// One operator, free of its model.
struct OperatorCall {
  // `attributes` must outlive it.
  static OperatorCall of(const Model& model, VertexId v, std::string_view attributes,
                         const std::function<Facts(TensorId)>& facts_of_input);

  // Bytes that are equal only for calls with the same outcome, bodies aside.
  void append_key(std::string& key) const;

  OpId op = OpId::kNone;
  int opset = 0;                             // 0 if its domain is not imported.
  std::string_view attributes;               // NodeProto attribute fields.
  std::vector<std::optional<Facts>> inputs;  // Nothing for an omitted one.
  std::vector<bool> outputs;                 // Which are present.
  // The outputs of the body in an attribute, given its inputs; nothing if it does not take that many.
  std::function<std::optional<std::vector<Facts>>(std::string_view, std::span<const Facts>)> infer_body;
};

}  // namespace onnxql
