#include "engine/match/may_match.h"

#include <algorithm>

namespace onnxql {

bool may_match(const Prefilter& needs, const Model& model) {
  const auto passes = [&](const Prefilter& part) { return may_match(part, model); };
  if (needs.kind == Prefilter::Kind::kAll) return std::ranges::all_of(needs.parts, passes);
  if (needs.kind == Prefilter::Kind::kAny) return std::ranges::any_of(needs.parts, passes);
  return needs.kind != Prefilter::Kind::kOperator || model.topology().count(needs.op) > 0;
}

}  // namespace onnxql
