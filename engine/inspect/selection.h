#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "base/watch.h"
#include "onnxql/inspect.h"
#include "storage/model.h"

// From the pieces in a row to the vertices that they mean.
namespace onnxql {

// One model of a Database, for the length of a public call.
class OpenModel {
 public:
  // Fails (kUsage) if there is no such model.
  OpenModel(Database& database, std::size_t number);

  const Model& operator*() const { return *model_; }
  const Model* operator->() const { return model_.get(); }

 private:
  watch::Scope scope_;
  std::shared_ptr<const Model> model_;
};

// The handles in a row, bare or described, at any depth. Those of a Model are left out.
[[nodiscard]] std::vector<Value> handles_in(std::span<const Value> row);

struct Selection {
  std::vector<VertexId> matched;  // Ascending.
  std::vector<VertexId> between;  // Not matched, but on a way from one matched vertex to another.
  std::vector<TensorId> starts;   // The row's tensors that lead to its other pieces.
  std::vector<TensorId> ends;     // Its other tensors.
};

// Ways are sought through at most `reach` vertices. Fails (kUsage) if a handle is none of this model.
[[nodiscard]] Selection select(const Model& model, std::span<const Value> handles, std::size_t reach = SIZE_MAX);

// The vertices on ways from `starts` to `ends`, with the ends that are reached, ascending.
[[nodiscard]] std::vector<VertexId> vertices_between(const Model& model, std::span<const TensorId> starts,
                                                     std::span<const VertexId> ends, std::size_t reach = SIZE_MAX);

// What a vertex reads: its inputs, and all that its bodies take from outside. Omitted inputs are left out.
[[nodiscard]] std::vector<TensorId> reads_of(const Model& model, VertexId v);
// The vertices, each after those of them that it reads, unless they lie on a cycle. One that reads none of them comes
// just before its first reader.
[[nodiscard]] std::vector<VertexId> in_flow_order(const Model& model, std::span<const VertexId> vertices);

// A subgraph's operators in that order. Fails (kUsage) if they are none of this model.
[[nodiscard]] std::vector<VertexId> operators_of(const Model& model, const Subgraph& subgraph);
// The outputs of the vertices that are not omitted.
[[nodiscard]] std::vector<TensorId> outputs_of(const Topology& topology, std::span<const VertexId> vertices);

template <class Item>
void sort_unique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace onnxql
