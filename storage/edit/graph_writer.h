#pragma once

#include <functional>
#include <string>
#include <vector>

#include "storage/model.h"

namespace onnxql {

// Writes the records of an edited model anew where their names, bodies or members have changed.
class GraphWriter {
 public:
  // Tensors get the names that they have.
  explicit GraphWriter(const Model& model);
  // For operators that move elsewhere: tensors get the names that `naming` gives, and value_info is left out.
  GraphWriter(const Model& model, std::function<std::string_view(TensorId)> naming);

  // A GraphProto or FunctionProto.
  [[nodiscard]] std::string graph(GraphId g) const;
  // `record`, a NodeProto, with the tensors and bodies of `v`.
  [[nodiscard]] std::string node(VertexId v, std::string_view record) const;

 private:
  [[nodiscard]] std::string_view name(TensorId t) const;
  [[nodiscard]] bool is_current(VertexId v) const;
  [[nodiscard]] std::string with_sharding_renamed(VertexId v, std::string_view before, std::string_view record) const;
  [[nodiscard]] std::string nodes(GraphId g, std::uint32_t number) const;
  [[nodiscard]] std::string initializers(const Graph& graph, bool sparse) const;
  [[nodiscard]] std::string ports(const Graph& graph, std::span<const VertexId> listed, std::uint32_t number) const;
  [[nodiscard]] std::string value_infos(const Graph& graph, std::uint32_t number) const;
  [[nodiscard]] std::string annotations(GraphId g) const;

  const Model& model_;
  const Topology& topology_;
  std::function<std::string_view(TensorId)> naming_;
  std::vector<std::vector<VertexId>> sorted_;  // The operators of each graph. Empty with `naming_`.
};

}  // namespace onnxql
