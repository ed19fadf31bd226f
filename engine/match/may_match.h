#pragma once

#include "query/statement.h"
#include "storage/model.h"

namespace onnxql {

// Whether the model's op counts allow a match. It takes nanoseconds.
[[nodiscard]] bool may_match(const Prefilter& needs, const Model& model);

}  // namespace onnxql
