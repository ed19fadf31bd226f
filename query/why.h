#pragma once

#include "query/syntax_tree.h"

namespace onnxql {

// The query that answers `WHY query`. It has a branch for each clause that can drop rows, the last one first: the
// clauses before it run as they are, and it gives its misses instead of its rows.
[[nodiscard]] syntax::Query nearest_misses_of(const syntax::Query& query);

}  // namespace onnxql
