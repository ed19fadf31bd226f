#pragma once

#include <span>

#include "onnxql/audit.h"
#include "query/statement.h"
#include "storage/model.h"

namespace onnxql {

// `row` is one of the check's, with pieces of this model as handles. The finding has no picture yet.
[[nodiscard]] Finding finding_of(const Statement& check, const Model& model, std::span<const Value> row);

}  // namespace onnxql
