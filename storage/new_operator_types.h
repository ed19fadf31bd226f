#pragma once

#include <vector>

#include "storage/inference/operator_call.h"
#include "storage/tensor.h"
#include "storage/type_table.h"

// Inference for operators and constants that are not in the model yet. It shares what the model remembers.
namespace onnxql {

[[nodiscard]] Facts facts_of(const Model& model, TensorId t);
[[nodiscard]] Facts facts_of(const Model& model, const StoredTensor& tensor);
[[nodiscard]] Facts facts_of(const Model& model, const Type& type);
// One for each output.
[[nodiscard]] std::vector<Facts> facts_of(const Model& model, const OperatorCall& call);
[[nodiscard]] TypeTable& type_table(const Model& model);
[[nodiscard]] const Type& type_in(const Model& model, const Facts& facts);
[[nodiscard]] std::string_view fault_in(const Model& model, const Facts& facts);

}  // namespace onnxql
