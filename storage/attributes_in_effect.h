#pragma once

#include <string_view>

#include "base/schema.h"
#include "storage/model.h"

namespace onnxql {

// What an attribute means for this operator, however the file spells it: the written attribute, else the constant
// input that replaced it, else the schema's default, else the default given in prose. Null where it cannot be known.
[[nodiscard]] Value attribute_in_effect(const Model& model, VertexId v, std::string_view name);

// The name under which a version of an operator has the attribute: Pad's `pads` were `paddings` at first.
[[nodiscard]] std::string_view spelling_at(const OpType& op, const OperatorSchema* schema, std::string_view name);

}  // namespace onnxql
