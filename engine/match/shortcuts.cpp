#include "engine/match/shortcuts.h"

#include "engine/eval/edges.h"
#include "engine/match/step_counter.h"

namespace onnxql {

Shortcuts::Shortcuts(const Model& model, bool downstream, const VertexTest& through,
                     std::function<bool(VertexId)> is_end)
    : model_(model),
      downstream_(downstream),
      through_(through),
      is_end_(std::move(is_end)),
      seen_(model.topology().size()),
      jumps_(model.topology().size()) {}

template <class Each>
void Shortcuts::for_each_next(VertexId v, const Each& each) const {
  const auto visit = [&](Edge /*edge*/, VertexId next) {
    each(next);
    return true;
  };
  downstream_ ? for_each_edge_from(model_, v, visit) : for_each_edge_into(model_, v, visit);
}

// Depth first, so that a vertex is closed after all that it leads to.
Shortcuts::Jump Shortcuts::at(VertexId v) {
  StepCounter steps;
  if (!seen_[index_of(v)]) open(v);
  while (!tasks_.empty()) {
    steps.add();
    const auto [vertex, closes] = tasks_.back();
    tasks_.pop_back();
    if (closes) {
      close(vertex);
    } else if (!seen_[index_of(vertex)]) {
      open(vertex);
    }
  }
  return jumps_[index_of(v)];
}

void Shortcuts::open(VertexId v) {
  const Vertex& vertex = model_.topology()[v];
  const bool is_end = is_end_(v);
  seen_[index_of(v)] = true;
  if (is_end) jumps_[index_of(v)] = {v, v};
  if (is_end || !through_.holds(vertex.op, vertex.roles)) return;
  jumps_[index_of(v)].to = v;  // Which is always right, and so serves a cycle that comes back before `v` is closed.
  tasks_.push_back({v, true});
  for_each_next(v, [&](VertexId next) { tasks_.push_back({next, false}); });
}

void Shortcuts::close(VertexId v) {
  Jump all;
  for_each_next(v, [&](VertexId next) {
    const Jump jump = jumps_[index_of(next)];
    if (jump.to != VertexId::kNone) all.to = all.to == VertexId::kNone || all.to == jump.to ? jump.to : v;
    if (all.end == VertexId::kNone) all.end = jump.end;
  });
  jumps_[index_of(v)] = all;
}

}  // namespace onnxql
