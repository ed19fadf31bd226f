#pragma once

#include <array>
#include <vector>

#include "engine/inspect/structure.h"

namespace onnxql {

// For each node of either structure, its partner in the other, or Structure::kNone.
using Alignment = std::array<std::vector<std::uint32_t>, 2>;

// Pairs nodes of one kind, so that as much as it can find agrees. It starts from nodes that are unmistakable, and
// spreads along edges: surer steps first, and each pair is looked at a fixed number of times.
[[nodiscard]] Alignment align(const Structure& before, const Structure& after);

}  // namespace onnxql
