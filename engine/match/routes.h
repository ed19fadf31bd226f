#pragma once

#include <span>
#include <vector>

#include "engine/match/binding.h"

namespace onnxql {

// Prices and follows routes in one model.
class RouteFollower {
 public:
  // Without a `binding`, registers count as one vertex each. With `free_readers`, indexing the readers costs nothing.
  RouteFollower(const Topology& topology, const Binding* binding, bool free_readers)
      : topology_(topology), binding_(binding), free_readers_(free_readers || topology.has_adjacency()) {}

  // In units of a few nanoseconds.
  struct Estimate {
    [[nodiscard]] float total() const { return cost + (kCostOfTrying * size); }

    static constexpr float kCostOfTrying = 8;
    float size = 0;
    float cost = 0;
  };

  [[nodiscard]] Estimate estimate(const Route& route) const;
  // The route itself, or the way that it would take.
  [[nodiscard]] const Route& chosen(const Route& route) const;
  // Ascending. It lies in the model or in `buffer`.
  [[nodiscard]] std::span<const VertexId> ends(const Route& route, std::vector<VertexId>& buffer) const;

 private:
  [[nodiscard]] Estimate estimate_vertices(const VertexTest& test) const;
  [[nodiscard]] Estimate estimate_readers(const Route& route) const;
  void append(const Route& route, std::vector<VertexId>& out) const;
  void append_vertices(const VertexTest& test, std::vector<VertexId>& out) const;
  void append_next(const Route& route, VertexId from, std::vector<VertexId>& out) const;

  const Topology& topology_;
  const Binding* binding_;
  bool free_readers_;
};

}  // namespace onnxql
