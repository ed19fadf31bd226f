#pragma once

#include <functional>
#include <string>

#include "base/schema.h"
#include "engine/eval/edits.h"
#include "storage/model.h"

namespace onnxql {

// An operator whose attributes are being put in the form that its opset wants: as attributes, or as inputs.
// What cannot be written fails (kRun).
class OperatorDraft {
 public:
  // Gives the TensorProto that an operand stands for, or fails.
  using ConstantOf = std::function<std::string(const Value&)>;

  // Fails if the opset lacks the operator. `record` is a NodeProto; its op type and domain do not count.
  OperatorDraft(const Model& model, GraphId graph, OpId op, std::string record, List inputs, ConstantOf constant_of);

  void put(const TermAttribute& attribute);
  // Moves attributes that this opset takes as inputs, and inputs that it takes as attributes.
  void respell();
  // Adds what follows from the rest, but this opset wants said.
  void complete();

  OpId op;
  int opset;
  const OperatorSchema* schema;
  std::string record;
  List inputs;                // Operands.
  std::uint32_t outputs = 0;  // 0 while open.

 private:
  void put_input(const AttributeSchema& entry, const Value& value);
  void put_record(std::string_view name, const AttributeSchema* entry, const Value& value);
  void check_absent(const AttributeSchema& entry, const Value& value);
  [[nodiscard]] Value as_literal(const Value& value, AttributeType type) const;

  const Model* model_;
  ConstantOf constant_of_;
};

// Whether an operand is a tensor, of the model or new, and no literal.
[[nodiscard]] inline bool is_tensor_operand(const Value& value) {
  return value.is_handle() || value.is(Value::Kind::kOpaque);
}

}  // namespace onnxql
