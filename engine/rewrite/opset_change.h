#pragma once

#include <vector>

#include "engine/eval/edits.h"
#include "storage/edit/editor.h"

namespace onnxql {

// Moves the main graph and each function one opset of the standard domain towards `target`, and returns the rows that
// then keep the meaning of their operators. Nothing once all are there. Fails (kModel) on an operator that cannot
// follow.
[[nodiscard]] std::optional<std::vector<RowEdits>> step_towards_opset(Editor& editor, int target);

}  // namespace onnxql
