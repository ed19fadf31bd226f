#pragma once

#include <optional>
#include <string_view>

#include "storage/model.h"
#include "storage/type.h"

// Types, inferred operator by operator with ONNX's inference functions: on demand, remembered, and after an edit
// redone only as far downstream as they change. What the file declares is merged in unless edits have outdated it.
// References last as long as the model.
namespace onnxql {

// kNone gives the unknown type.
[[nodiscard]] const Type& type_of(const Model& model, TensorId t);
// Of the tensor that the vertex stands for. For a graph's output, what it declares comes first.
[[nodiscard]] const Type& type_of(const Model& model, VertexId v);

// What ONNX's checker or strict inference holds against a vertex; empty if nothing. It names no tensor or operator.
[[nodiscard]] std::string_view fault_of(const Model& model, VertexId v);
// Whether edits have outdated what the file declares for the tensor or vertex of this number.
[[nodiscard]] bool declaration_is_stale(const Model& model, std::uint32_t id);

}  // namespace onnxql
