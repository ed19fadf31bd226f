#pragma once

#include "storage/model.h"

namespace onnxql {

// Fails (kModel) if ONNX's checker or strict inference holds something against the model that it did not hold against
// the same place in `model.origin()`. It reads no weights.
void check_for_new_faults(const Model& model);

}  // namespace onnxql
