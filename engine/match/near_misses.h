#pragma once

#include <functional>
#include <string>

#include "engine/match/machine.h"

namespace onnxql {

// How far a pattern gets at one candidate for its first root.
struct NearMiss {
  VertexId at = VertexId::kNone;  // The operator that is at fault.
  std::int64_t matched = 0;       // Operators.
  std::int64_t of = 0;
  std::string reason;  // It names no operator or tensor of the model, so that repeated layers give the same one.
};

// For WHY, whose plan `search` must be. Gives the best attempt at each candidate, until `each` returns false.
bool for_each_near_miss(const Search& search, Evaluator& evaluator, const NumberedModel& open,
                        const std::function<bool(const NearMiss&)>& each);

}  // namespace onnxql
