#include "engine/inspect/selection.h"

#include <ranges>

#include "base/compare.h"
#include "base/text.h"
#include "engine/database_state.h"
#include "engine/eval/entities.h"
#include "engine/inspect/wording.h"
#include "storage/order.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

void collect_handles(const Value& value, std::vector<Value>& handles) {
  const NestingGuard guard;
  if (value.is_handle()) {
    if (!value.is(Kind::kVertex) || VertexId{value.id()} != VertexId::kModel) handles.push_back(value);
  } else if (value.is(Kind::kList) || value.is(Kind::kPath)) {
    for (const Value& item : value.as_list()) collect_handles(item, handles);
  } else if (value.is(Kind::kMap)) {
    const Map& map = value.as_map();
    collect_handles(map.subject, handles);
    if (map.role == Map::Role::kDescription) return;
    for (const auto& [key, item] : map.entries) collect_handles(item, handles);
  }
}

void check_alive(const Topology& topology, std::uint32_t id) {
  if (id >= topology.size() || !topology.alive(topology.producer(TensorId{id}))) {
    fail_usage("the model has changed since this result was made");
  }
}

void add_whole_graph(const Model& model, const Graph& graph, std::vector<VertexId>& vertices) {
  for (const auto* list : {&graph.inputs, &graph.members, &graph.outputs}) {
    for (const VertexId v : *list) {
      const bool is_weight = model.topology()[v].is(role::kConst | role::kInitializer);
      if (model.topology().alive(v) && !is_weight) vertices.push_back(v);
    }
  }
}

}  // namespace

OpenModel::OpenModel(Database& database, std::size_t number) : scope_(database.state().watch(), watch::current()) {
  if (number >= database.size()) fail_usage("there is no model number ", number);
  try {
    model_ = database.state().sources.open(number, database.options().keep_models);
  } catch (Error& error) {
    blame(error, database.path(number));
    throw;
  }
}

std::vector<Value> handles_in(std::span<const Value> row) {
  std::vector<Value> handles;
  for (const Value& value : row) collect_handles(value, handles);
  return handles;
}

std::vector<TensorId> outputs_of(const Topology& topology, std::span<const VertexId> vertices) {
  std::vector<TensorId> outputs;
  for (const VertexId v : vertices) {
    for (std::uint32_t port = 0; port < topology[v].output_count; ++port) {
      if (topology.output(v, port) != TensorId::kNone) outputs.push_back(topology.output(v, port));
    }
  }
  return outputs;
}

std::vector<TensorId> reads_of(const Model& model, VertexId v) {
  const Topology& topology = model.topology();
  std::vector<TensorId> reads;
  std::ranges::remove_copy(topology.inputs(v), std::back_inserter(reads), TensorId::kNone);
  for (const GraphId body : model.bodies(v)) {
    for (const auto* list : {&model.graph(body).members, &model.graph(body).outputs}) {
      for (const VertexId inner : *list) {
        for (const TensorId t : reads_of(model, inner)) {
          if (topology[topology.producer(t)].graph != body) reads.push_back(t);
        }
      }
    }
  }
  return reads;
}

std::vector<VertexId> vertices_between(const Model& model, std::span<const TensorId> starts,
                                       std::span<const VertexId> ends, std::size_t reach) {
  const Topology& topology = model.topology();
  const std::unordered_set<TensorId> is_start(starts.begin(), starts.end());
  std::unordered_set<VertexId> seen(ends.begin(), ends.end());
  std::vector<VertexId> upstream(ends.begin(), ends.end());
  std::unordered_map<VertexId, std::vector<VertexId>> readers;
  std::vector<VertexId> found;
  for (std::size_t next = 0; next < upstream.size() && next < std::max(reach, ends.size()); ++next) {
    watch::tick(8);
    const VertexId v = upstream[next];
    for (const TensorId t : reads_of(model, v)) {
      const VertexId producer = topology.producer(t);
      if (is_start.contains(t)) {
        found.push_back(v);
      } else {
        readers[producer].push_back(v);
        if (seen.insert(producer).second) upstream.push_back(producer);
      }
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (const auto entry = readers.extract(found[next])) found.append_range(entry.mapped());
  }
  sort_unique(found);
  return found;
}

Selection select(const Model& model, std::span<const Value> handles, std::size_t reach) {
  const Topology& topology = model.topology();
  Selection selection;
  std::vector<TensorId> tensors;
  for (const Value& handle : handles) {
    check_alive(topology, handle.id());
    const VertexId v{handle.id()};
    if (handle.is(Kind::kTensor)) {
      tensors.push_back(TensorId{handle.id()});
    } else if (topology[v].is(role::kGraph)) {
      add_whole_graph(model, model.graph_of(v), selection.matched);
    } else {
      selection.matched.push_back(v);
      const TensorId read = handle.is(Kind::kEdge) ? tensor_of(topology, handle) : TensorId::kNone;
      if (read != TensorId::kNone) selection.matched.push_back(topology.producer(read));
    }
  }
  std::vector<VertexId> targets = selection.matched;
  for (const TensorId t : tensors) targets.push_back(topology.producer(t));
  sort_unique(targets);
  if (targets.size() > 1 && !tensors.empty()) {
    // Exporters share constants, so one would lead to its every reader upstream.
    std::vector<TensorId> sources = tensors;
    std::erase_if(sources, [&](TensorId t) { return topology[topology.producer(t)].is(role::kConst); });
    selection.matched.append_range(vertices_between(model, sources, targets, reach));
  }
  sort_unique(selection.matched);
  std::unordered_set<TensorId> read_by_match;
  for (const VertexId v : selection.matched) read_by_match.insert_range(reads_of(model, v));
  std::vector<VertexId> last;
  std::unordered_set<TensorId> placed;
  for (const TensorId t : tensors) {
    if (!placed.insert(t).second) continue;
    if (!read_by_match.contains(t)) {
      selection.ends.push_back(t);
      last.push_back(topology.producer(t));
    } else if (!std::ranges::binary_search(selection.matched, topology.producer(t))) {
      selection.starts.push_back(t);
    }
  }
  selection.matched.append_range(last);
  sort_unique(selection.matched);
  if (selection.matched.size() > 1) {
    std::vector<VertexId> computed = selection.matched;
    std::erase_if(computed, [&](VertexId v) { return topology[v].is(role::kConst); });
    std::ranges::set_difference(vertices_between(model, outputs_of(topology, computed), computed, reach),
                                selection.matched, std::back_inserter(selection.between));
  }
  return selection;
}

std::vector<VertexId> in_flow_order(const Model& model, std::span<const VertexId> vertices) {
  std::unordered_map<VertexId, std::vector<VertexId>> waiting;
  for (const VertexId v : vertices) waiting[v];
  std::unordered_set<VertexId> has_reader;
  for (auto& [v, earlier] : waiting) {
    const auto note = [&](VertexId other) {
      if (!waiting.contains(other)) return;
      earlier.push_back(other);
      has_reader.insert(other);
    };
    for_each_predecessor(model, v, note);
    if (!model.bodies(v).empty()) {
      for (const TensorId t : reads_of(model, v)) note(model.topology().producer(t));
    }
  }
  const auto is_source = [&](VertexId v) { return waiting.at(v).empty() && has_reader.contains(v); };
  std::vector<VertexId> roots(vertices.begin(), vertices.end());
  std::ranges::sort(roots);
  std::ranges::stable_partition(roots, std::not_fn(is_source));

  std::vector<VertexId> order;
  std::vector<std::pair<VertexId, std::vector<VertexId>>> stack;
  const auto enter = [&](VertexId v) {
    if (auto entry = waiting.extract(v)) {
      std::ranges::reverse(entry.mapped());
      stack.emplace_back(v, std::move(entry.mapped()));
    }
  };
  for (const VertexId root : roots) {
    for (enter(root); !stack.empty();) {
      auto& [v, earlier] = stack.back();
      if (earlier.empty()) {
        order.push_back(v);
        stack.pop_back();
      } else {
        const VertexId next = earlier.back();
        earlier.pop_back();
        enter(next);
      }
    }
  }
  return order;
}

std::vector<VertexId> operators_of(const Model& model, const Subgraph& subgraph) {
  if (subgraph.operators.empty()) fail_usage("the subgraph is empty");
  for (const auto* ids : {&subgraph.operators, &subgraph.starts, &subgraph.ends}) {
    for (const std::uint32_t id : *ids) check_alive(model.topology(), id);
  }
  std::vector<VertexId> operators;
  operators.reserve(subgraph.operators.size());
  for (const std::uint32_t id : subgraph.operators) operators.push_back(VertexId{id});
  return in_flow_order(model, operators);
}

}  // namespace onnxql
