#include "benchmarks/vf2.h"

#include <algorithm>
// GCC sees an unset iterator inside Boost on a path that cannot be taken.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <boost/graph/vf2_sub_graph_iso.hpp>
#include <map>
#include <set>

#include "query/route_planner.h"
#include "storage/adjacency.h"

namespace onnxql {

// vf2 asks for this, and Boost's graph lacks it.
inline std::size_t degree(std::uint32_t v, const Adjacency::Graph& graph) {
  return in_degree(v, graph) + out_degree(v, graph);
}

namespace {

using Graph = Adjacency::Graph;
using Kind = PatternTerm::Kind;

// The pattern as a graph. An edge's slot is kUnlimited where any will do.
class Sketch {
 public:
  explicit Sketch(const Pattern& pattern) {
    expressible_ = pattern.conditions.empty() && !pattern.closed && !pattern.every;
    for (const PatternNode& node : pattern.nodes) tests_[vertex_for(node.vertex)] = &node.test;
    for (const PatternArrow& arrow : pattern.arrows) {
      expressible_ &= !arrow.repeats && arrow.direction != Direction::kEither;
      std::pair ends(vertex_for(pattern.nodes[arrow.left].vertex), vertex_for(pattern.nodes[arrow.right].vertex));
      edges_.push_back(arrow.direction == Direction::kDownstream ? ends : std::pair(ends.second, ends.first));
      slots_.push_back({VertexId::kNone, kUnlimited});
    }
    for (const PatternVariable& variable : pattern.variables) named_.insert(variable.reg);
    for (const TopTerm& top : pattern.terms) roots_.push_back(add(top.term));
  }

  [[nodiscard]] std::optional<std::uint64_t> count(const Topology& topology) const {
    if (!expressible_) return std::nullopt;
    const Graph small(boost::edges_are_unsorted_multi_pass, edges_.begin(), edges_.end(), slots_.begin(),
                      static_cast<std::uint32_t>(tests_.size()));
    const Graph& large = topology.adjacency().graph;
    std::uint64_t matches = 0;
    std::set<std::set<std::uint32_t>> root_sets;
    const auto found = [&](const auto& mapping, const auto& /*inverse*/) {
      ++matches;
      std::set<std::uint32_t> roots;
      for (const std::uint32_t root : roots_) roots.insert(get(mapping, root));
      root_sets.insert(std::move(roots));
      return true;
    };
    const auto same_vertex = [&](std::uint32_t wanted, std::uint32_t v) {
      const Vertex& vertex = topology[VertexId{v}];
      return tests_[wanted] == nullptr || tests_[wanted]->holds(vertex.op, vertex.roles);
    };
    const auto same_edge = [&](Graph::edge_descriptor wanted, Graph::edge_descriptor edge) {
      return small[wanted].slot == kUnlimited || small[wanted].slot == large[edge].slot;
    };
    boost::vf2_subgraph_mono(small, large, found, boost::vertex_order_by_mult(small),
                             boost::vertices_equivalent(same_vertex).edges_equivalent(same_edge));
    return roots_.empty() ? matches : root_sets.size();
  }

 private:
  std::uint32_t vertex_for(Register reg) {
    const auto [entry, added] = vertices_.try_emplace(reg, tests_.size());
    if (added) tests_.push_back(nullptr);
    return entry->second;
  }

  std::uint32_t add(const PatternTerm& term) {
    expressible_ &=
        (term.kind == Kind::kAny || term.is_place()) && !may_be_null(term) && term.when_taken == kNoRegister;
    const std::uint32_t own = vertex_for(term.tensor);
    if (term.is_place()) tests_[own] = &term.test;
    for (std::uint32_t slot = 0; slot < term.operands.size(); ++slot) {
      const PatternTerm& operand = term.operands[slot];
      if (operand.kind == Kind::kRest || (operand.kind == Kind::kAny && !named_.contains(operand.tensor))) continue;
      const std::uint32_t from = add(operand);
      edges_.emplace_back(from, own);
      slots_.push_back({VertexId::kNone, may_commute(term) ? kUnlimited : slot});
    }
    return own;
  }

  bool expressible_;
  std::map<Register, std::uint32_t> vertices_;
  std::set<Register> named_;
  std::vector<const VertexTest*> tests_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges_;
  std::vector<Use> slots_;
  std::vector<std::uint32_t> roots_;
};

}  // namespace

std::optional<std::uint64_t> count_with_vf2(const Pattern& pattern, const Topology& topology) {
  return Sketch(pattern).count(topology);
}

}  // namespace onnxql
