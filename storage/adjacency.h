#pragma once

#include <boost/graph/compressed_sparse_row_graph.hpp>

#include "storage/topology.h"

namespace onnxql {

// A model's reads as a Boost.Graph: one edge from a tensor to each vertex that reads it. As a vertex has the number of
// its first output, these are the edges from producers to readers. Slow to compile: include it only where needed.
struct Adjacency {
  using Graph = boost::compressed_sparse_row_graph<boost::bidirectionalS, boost::no_property, Use, boost::no_property,
                                                   std::uint32_t, std::uint32_t>;
  Graph graph;
};

}  // namespace onnxql
