#include "engine/match/routes.h"

#include <algorithm>

#include "engine/match/step_counter.h"

namespace onnxql {
namespace {

using Kind = Route::Kind;

constexpr float kCostOfListing = 0.25F;
constexpr float kCostOfStep = 3;
constexpr float kCostOfIndexing = 4;
constexpr float kUsualFanout = 1.3F;

}  // namespace

RouteFollower::Estimate RouteFollower::estimate_vertices(const VertexTest& test) const {
  float count = 0;
  for (const OpId op : test.ops()) count += static_cast<float>(topology_.count(op));
  if (!test.ops().empty()) return {count, count * kCostOfListing};
  if (test.roles() == role::kModel) return {1, 1};
  // Any model has few inputs, outputs and graphs.
  const auto all = static_cast<float>(topology_.size());
  const float share = (test.roles() & role::kOp) != 0                             ? 1
                      : (test.roles() & (role::kConst | role::kInitializer)) != 0 ? 0.4F
                                                                                  : 0;
  return {1 + (all * share), all * kCostOfListing};
}

RouteFollower::Estimate RouteFollower::estimate_readers(const Route& route) const {
  const Route& from = route.from[0];
  const Estimate before = estimate(from);
  const bool known = from.kind == Kind::kRegister && binding_ != nullptr && binding_->has(from.reg);
  const float readers =
      known ? static_cast<float>(topology_.uses(TensorId{(*binding_)[from.reg]}).size()) : before.size * kUsualFanout;
  const bool must_index = !free_readers_ && !route.bound && from.kind == Kind::kVertices;
  const float indexing = must_index ? kCostOfIndexing * static_cast<float>(topology_.size()) : 0;
  const float passing =
      route.test == nullptr || route.bound ? readers : std::min(readers, estimate_vertices(*route.test).size);
  return {passing + (route.keeps_own ? before.size : 0),
          before.cost + (before.size * kCostOfStep) + readers + indexing};
}

RouteFollower::Estimate RouteFollower::estimate(const Route& route) const {
  Estimate result;
  switch (route.kind) {
    case Kind::kRegister:
      return {1, 0};
    case Kind::kVertices:
      return estimate_vertices(*route.test);
    case Kind::kTensors:
      return {static_cast<float>(topology_.size()), static_cast<float>(topology_.size())};
    case Kind::kReaders:
      return estimate_readers(route);
    default:
      break;
  }
  for (const Route& from : route.from) {
    const Estimate part = estimate(from);
    if (route.kind != Kind::kCheapest) {
      result = {result.size + part.size, result.cost + part.cost + part.size};
    } else if (&from == route.from.data() || part.total() < result.total()) {
      result = part;
    }
  }
  return result;
}

const Route& RouteFollower::chosen(const Route& route) const {
  if (route.kind != Kind::kCheapest) return route;
  const Route* best = route.from.data();
  float least = estimate(*best).total();
  for (const Route& from : std::span(route.from).subspan(1)) {
    if (const float total = estimate(from).total(); total < least) std::tie(best, least) = std::pair(&from, total);
  }
  return chosen(*best);
}

std::span<const VertexId> RouteFollower::ends(const Route& route, std::vector<VertexId>& buffer) const {
  const Route& way = chosen(route);
  if (way.kind == Kind::kVertices && way.test->ops().size() == 1) return topology_.with_op(way.test->ops()[0]);
  buffer.clear();
  append(way, buffer);
  return buffer;
}

void RouteFollower::append(const Route& route, std::vector<VertexId>& out) const {
  const auto first = std::ssize(out);
  switch (route.kind) {
    case Kind::kCheapest:
      append(chosen(route), out);
      return;
    case Kind::kRegister:
      if (binding_->has(route.reg)) out.push_back(binding_->vertex(route.reg));
      return;
    case Kind::kVertices:
      append_vertices(*route.test, out);
      break;
    case Kind::kTensors:
      for (std::uint32_t v = 0; v < topology_.size(); ++v) {
        if (topology_.alive(VertexId{v}) && !topology_[VertexId{v}].is(role::kLaterPort))
          append_next({.kind = Kind::kOutputs}, VertexId{v}, out);
      }
      break;
    case Kind::kUnion:
      for (const Route& from : route.from) append(from, out);
      break;
    default: {
      append(route.from[0], out);
      const auto middle = std::ssize(out);
      for (auto i = first; i < middle; ++i) append_next(route, out[i], out);
      if (!route.keeps_own) out.erase(out.begin() + first, out.begin() + middle);
    }
  }
  StepCounter().add(out.size() - first);  // The machine counts the ends, which covers short routes.
  if (std::adjacent_find(out.begin() + first, out.end(), std::greater_equal()) == out.end()) return;
  std::sort(out.begin() + first, out.end());
  out.erase(std::unique(out.begin() + first, out.end()), out.end());
}

void RouteFollower::append_vertices(const VertexTest& test, std::vector<VertexId>& out) const {
  const auto first = std::ssize(out);
  for (const OpId op : test.ops()) {
    const auto middle = std::ssize(out);
    const auto of_type = topology_.with_op(op);
    out.insert(out.end(), of_type.begin(), of_type.end());
    std::inplace_merge(out.begin() + first, out.begin() + middle, out.end());
  }
  if (!test.ops().empty()) return;
  const auto vertices = topology_.vertices().first(test.roles() == role::kModel ? 1 : topology_.size());
  for (std::uint32_t v = 0; v < vertices.size(); ++v) {
    if (test.holds(vertices[v].op, vertices[v].roles)) out.push_back(VertexId{v});
  }
}

void RouteFollower::append_next(const Route& route, VertexId from, std::vector<VertexId>& out) const {
  const TensorId t{index_of(from)};
  if (route.kind == Kind::kProducers) {
    out.push_back(topology_.producer(t));
  } else if (route.kind == Kind::kOutputs) {
    for (std::uint32_t port = 0; port < topology_[from].output_count; ++port) {
      if (topology_.output(from, port) != TensorId::kNone) out.push_back(VertexId{index_of(from) + port});
    }
  } else {
    for (const auto [reader, slot] : topology_.uses(t)) {
      const Vertex& vertex = topology_[reader];
      if ((route.index == kUnlimited || route.index == slot) &&
          (route.test == nullptr ? vertex.is(role::kOp) : route.test->holds(vertex.op, vertex.roles)))
        out.push_back(reader);
    }
  }
}

}  // namespace onnxql
