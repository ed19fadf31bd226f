#include "storage/cycles.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>

#include "storage/order.h"

namespace onnxql {

std::vector<bool> vertices_on_cycles(const Model& model) {
  const std::uint32_t size = model.topology().size();
  std::vector<std::pair<std::uint32_t, std::uint32_t>> needs;
  for (std::uint32_t v = 0; v < size; ++v) {
    for_each_predecessor(model, VertexId{v}, [&](VertexId before) { needs.emplace_back(v, index_of(before)); });
  }
  const boost::compressed_sparse_row_graph<> graph(boost::edges_are_sorted, needs.begin(), needs.end(), size);
  std::vector<std::size_t> component(size);
  boost::strong_components(graph,
                           boost::make_iterator_property_map(component.begin(), get(boost::vertex_index, graph)));
  std::vector<bool> on_cycle(size);
  for (const auto& [v, before] : needs) {
    if (component[v] == component[before]) on_cycle[v] = true;
  }
  return on_cycle;
}

}  // namespace onnxql
