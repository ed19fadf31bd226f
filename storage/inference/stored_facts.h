#pragma once

#include "storage/tensor.h"
#include "storage/type_table.h"

namespace onnxql {

// What inference knows of a stored tensor: its type, and its elements if they may steer a shape.
[[nodiscard]] Facts stored_facts(const StoredTensor& tensor, TypeTable& table);

}  // namespace onnxql
