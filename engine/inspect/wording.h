#pragma once

#include <string>

#include "onnxql/error.h"
#include "storage/tensor.h"
#include "storage/type.h"

// How pictures, patterns and diffs speak of inputs and constants.
namespace onnxql {

// The schema's name for an input, or else its number.
[[nodiscard]] std::string input_name(const Model& model, VertexId v, std::size_t slot);
// The inferred type, with the rank and sizes that only arithmetic on symbols can find.
[[nodiscard]] Type fullest_type(const Model& model, TensorId t);
// "float[64,3,7,7]".
[[nodiscard]] std::string type_text(const StoredTensor& tensor);
// The value of a scalar or a short vector; otherwise null, also if its elements cannot be read.
[[nodiscard]] Value short_value(const StoredTensor& tensor);
// As the language writes it, with an element type by its name. It is printable.
[[nodiscard]] std::string literal(const Value& value);
// Puts a model's path before the message, if the fault is that model's.
void blame(Error& error, const std::string& path);

}  // namespace onnxql
