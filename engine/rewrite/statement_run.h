#pragma once

#include <functional>
#include <span>
#include <string>

#include "engine/eval/edits.h"
#include "engine/rewrite/folder.h"
#include "storage/edit/editor.h"

namespace onnxql {

// Told of each row that is skipped. With `surprising`, the user should be warned: it is not just that rows overlap.
using SkipRow = std::function<void(const std::string& reason, const SourceSpan* place, bool surprising)>;

// Applies the rows of one statement in the order of their last roots, and commits them.
// Returns how many changed something.
std::uint64_t apply_rows(std::span<const RowEdits> rows, Editor& editor, Folder& folder, const SkipRow& skip);

}  // namespace onnxql
