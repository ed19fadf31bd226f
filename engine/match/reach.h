#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/eval/evaluator.h"
#include "engine/match/shortcuts.h"
#include "engine/match/step_counter.h"
#include "query/search.h"

namespace onnxql {

// Where an arrow with * leads from one vertex. It searches breadth first, only as far as it is asked, and goes on from
// there when it is asked about the same vertex again.
class Reach {
 public:
  Reach(const PatternArrow& arrow, bool leftward, Evaluator& evaluator);

  // With `only`, no other output of the source is followed. With `shortcuts`, what they take for no end may be left
  // out.
  void start(const NumberedModel& open, VertexId source, TensorId only, Shortcuts* shortcuts);
  [[nodiscard]] static bool can_take_shortcuts(const PatternArrow& arrow);
  [[nodiscard]] VertexId source() const { return source_; }
  void forget() { source_ = VertexId::kNone; }
  // The ends in a fixed order, and then kNone. If the arrow `walks_paths`, some may turn out to have no path.
  [[nodiscard]] VertexId end(std::size_t index);
  [[nodiscard]] bool leads_to(VertexId v);
  // Calls `each` with the edges of every path to `target`, from the source on, until it returns false.
  void for_each_path(VertexId target, const std::function<bool(std::span<const Edge>)>& each);

 private:
  static constexpr std::uint32_t kUnreached = UINT32_MAX;

  template <class Each>
  void for_each_neighbour(VertexId v, bool backward, const Each& each);
  [[nodiscard]] bool lets_through(VertexId v) const;
  void add(VertexId v, std::uint32_t distance);
  void add_neighbours(VertexId v, std::uint32_t distance);
  bool expand_next();
  void clear();

  const PatternArrow& arrow_;
  Evaluator& evaluator_;
  bool downstream_;
  bool upstream_;
  bool by_distance_;  // `found_` starts at the source, rather than at the arrow's least length.
  const Model* model_ = nullptr;
  std::uint32_t number_ = 0;
  VertexId source_ = VertexId::kNone;
  TensorId only_ = TensorId::kNone;
  Shortcuts* shortcuts_ = nullptr;
  StepCounter steps_;
  std::vector<VertexId> found_;
  std::size_t expanded_ = 0;
  std::vector<std::uint32_t> distances_;  // By vertex.
  std::vector<std::uint32_t> depths_;     // By vertex: where on the path at hand it would stand.
};

}  // namespace onnxql
