#pragma once

#include <cstdint>
#include <optional>

#include "query/pattern.h"
#include "storage/topology.h"

namespace onnxql {

// The rows of a pattern as Boost's vf2_subgraph_mono finds them in the model's own graph: a peer for benchmarks, and a
// second opinion for tests. It sees only first outputs, and no two places on one vertex. Nothing for a pattern with
// more than labels, single arrows, calls and variables.
[[nodiscard]] std::optional<std::uint64_t> count_with_vf2(const Pattern& pattern, const Topology& topology);

}  // namespace onnxql
