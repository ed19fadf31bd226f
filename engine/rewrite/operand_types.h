#pragma once

#include <set>
#include <unordered_map>

#include "base/schema.h"
#include "engine/rewrite/blueprint.h"
#include "storage/model.h"

namespace onnxql {

// The types of operands, of the model or still to be built, for one statement.
class OperandTypes {
 public:
  explicit OperandTypes(const Model& model) : model_(model) {}

  [[nodiscard]] Facts facts(const Source& source) const;
  // The element type; in a function, all that its callers give it. Empty if unknown.
  [[nodiscard]] std::set<DataType> dtypes(const Source& source);
  [[nodiscard]] std::set<DataType> dtypes(TensorId t);

 private:
  const Model& model_;
  std::unordered_map<TensorId, std::set<DataType>> in_functions_;
};

// Whether a schema gives two parameters the same type. Either may be null.
[[nodiscard]] bool share_a_type(const ParameterSchema* a, const ParameterSchema* b);

}  // namespace onnxql
