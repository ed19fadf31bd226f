// Finding pieces by name, and the subgraphs between them.

#include "base/text.h"
#include "engine/eval/entities.h"
#include "engine/inspect/selection.h"
#include "onnxql/inspect.h"

namespace onnxql {
namespace {

// Calls `each(name, handle)` for the tensors, and then for the operators.
template <class Each>
void for_each_name(const Model& model, std::uint32_t number, Each each) {
  const Topology& topology = model.topology();
  for (std::uint32_t id = 0; id < topology.size(); ++id) {
    watch::tick();
    const VertexId producer = topology.producer(TensorId{id});
    if (topology[producer].is(role::kDataflow) && !model.name(TensorId{id}).empty()) {
      const bool is_output = topology[producer].is(role::kAnyOutput);
      each(model.name(TensorId{id}), tensor_value(number, is_output ? topology.input(producer, 0) : TensorId{id}));
    }
  }
  for (std::uint32_t id = 0; id < topology.size(); ++id) {
    const VertexId v{id};
    if (topology[v].is(role::kOp) && !model.operator_name(v).empty()) {
      each(model.operator_name(v), vertex_value(number, v));
    }
  }
}

std::vector<std::string> names_in(const Model& model) {
  std::vector<std::string> names;
  for_each_name(model, 0, [&](std::string_view name, const Value&) { names.emplace_back(name); });
  sort_unique(names);
  return names;
}

// Exporters name things by long paths, whose last parts are enough. Tables put an ellipsis for the rest.
std::string name_ending_in(const Model& model, std::string_view wanted) {
  constexpr std::string_view kEllipsis = "…";
  const std::string_view parts = wanted.substr(wanted.starts_with(kEllipsis) ? kEllipsis.size() : 0);
  const std::string ending = concat(parts.starts_with('/') ? "" : "/", parts);
  const std::vector<std::string> names = names_in(model);
  std::vector<std::string> found;
  std::ranges::copy_if(names, std::back_inserter(found),
                       [&](const std::string& name) { return name.ends_with(ending); });
  if (found.size() == 1) return found[0];
  if (found.empty()) {
    throw Error(Error::Stage::kUsage, concat("no tensor or operator is named ", in_quotes(wanted)), {},
                suggest(wanted, names));
  }
  throw Error(Error::Stage::kUsage, concat(found.size(), " names end in ", in_quotes(parts)), {},
              concat("give more of it, as in ", in_quotes(found[0])));
}

// Bodies and functions may reuse a name: one in `graph`, or else around it, comes first.
Value handle_named(const Model& model, std::uint32_t number, std::string_view wanted, GraphId graph = GraphId::kMain) {
  Value found;
  int best = -1;
  for_each_name(model, number, [&](std::string_view name, const Value& handle) {
    if (name != wanted || handle.is_null()) return;
    const GraphId own = model.topology()[model.topology().producer(TensorId{handle.id()})].graph;
    const int nearness = own == graph ? 2 : model.encloses(own, graph) ? 1 : 0;
    if (nearness <= best) return;
    best = nearness;
    found = handle;
  });
  if (!found.is_null()) return found;
  return handle_named(model, number, name_ending_in(model, wanted), graph);
}

// Keeps the operators of the outermost graph. Constants are left to their readers, unless there is nothing else.
Subgraph make_subgraph(const Model& model, std::size_t number, std::vector<VertexId> vertices,
                       std::span<const TensorId> starts, std::span<const TensorId> ends) {
  const Topology& topology = model.topology();
  std::erase_if(vertices, [&](VertexId v) { return !topology[v].is(role::kOp); });
  const auto is_constant = [&](VertexId v) { return topology[v].is(role::kConst); };
  if (!std::ranges::all_of(vertices, is_constant)) std::erase_if(vertices, is_constant);
  if (vertices.empty()) fail_usage("that takes in no operator");
  sort_unique(vertices);
  const GraphId graph = topology[std::ranges::min(vertices, {}, [&](VertexId v) { return topology[v].graph; })].graph;
  Subgraph subgraph{.model = number};
  for (const VertexId v : vertices) {
    VertexId outer = v;
    while (topology[outer].graph != graph && model.graph_of(outer).is_body()) outer = model.graph_of(outer).owner;
    if (topology[outer].graph != graph || !std::ranges::binary_search(vertices, outer)) {
      fail_usage(model.mention(v), " lies in another graph than the other operators");
    }
    if (outer == v) subgraph.operators.push_back(index_of(v));
  }
  for (const TensorId t : starts) subgraph.starts.push_back(index_of(t));
  for (const TensorId t : ends) {
    if (std::ranges::binary_search(subgraph.operators, index_of(topology.producer(t)))) {
      subgraph.ends.push_back(index_of(t));
    }
  }
  return subgraph;
}

// All that the ends need, within their graph.
std::vector<VertexId> upstream_of(const Model& model, std::vector<VertexId> found) {
  const Topology& topology = model.topology();
  std::unordered_set<VertexId> seen(found.begin(), found.end());
  for (std::size_t next = 0; next < found.size(); ++next) {
    watch::tick(8);
    for (const TensorId t : reads_of(model, found[next])) {
      const VertexId producer = topology.producer(t);
      if (topology[producer].graph == topology[found[0]].graph && seen.insert(producer).second) {
        found.push_back(producer);
      }
    }
  }
  return found;
}

}  // namespace

std::vector<std::string> piece_names(Database& database, std::size_t model) {
  return names_in(*OpenModel(database, model));
}

Value piece_named(Database& database, std::size_t number, std::string_view name) {
  const OpenModel model(database, number);
  return description_of(*model, handle_named(*model, number, name));
}

std::optional<std::size_t> model_of(std::span<const Value> row) {
  const std::vector<Value> handles = handles_in(row);
  return handles.empty() ? std::nullopt : std::optional<std::size_t>(handles[0].model());
}

Subgraph subgraph_between(Database& database, std::size_t number, std::span<const std::string> start_names,
                          std::span<const std::string> end_names) {
  const OpenModel model(database, number);
  const Topology& topology = model->topology();
  std::vector<TensorId> ends;
  std::vector<VertexId> last;
  GraphId graph = GraphId::kMain;
  for (const std::string& name : end_names) {
    const TensorId t = tensor_of(topology, handle_named(*model, number, name, graph));
    if (t == TensorId::kNone || !topology[topology.producer(t)].is(role::kOp)) {
      fail_usage("no operator computes ", in_quotes(name), ", so nothing can end there");
    }
    if (!std::ranges::contains(ends, t)) ends.push_back(t);
    last.push_back(topology.producer(t));
    graph = topology[last.front()].graph;
  }
  if (ends.empty()) fail_usage("name a tensor where the subgraph ends");
  std::vector<TensorId> starts;
  for (const std::string& name : start_names) {
    const Value handle = handle_named(*model, number, name, graph);
    const TensorId t =
        handle.is(Value::Kind::kVertex) ? topology.input(VertexId{handle.id()}, 0) : TensorId{handle.id()};
    if (t == TensorId::kNone) fail_usage(in_quotes(name), " has no input to start from");
    if (!std::ranges::contains(starts, t)) starts.push_back(t);
  }
  std::vector<VertexId> vertices = starts.empty() ? upstream_of(*model, last) : vertices_between(*model, starts, last);
  std::unordered_set<TensorId> read;
  for (const VertexId v : vertices) read.insert_range(reads_of(*model, v));
  for (const TensorId t : starts) {
    if (read.contains(t)) continue;
    throw Error(Error::Stage::kUsage, concat("no way leads from ", in_quotes(model->name(t)), " to the end"), {},
                "the tensors where the subgraph starts come first");
  }
  // A start in the main graph may be read inside the body where the ends lie.
  std::erase_if(vertices, [&](VertexId v) { return topology[v].graph != graph; });
  vertices.append_range(last);
  return make_subgraph(*model, number, std::move(vertices), starts, ends);
}

Subgraph subgraph_of(Database& database, std::span<const Value> row) {
  std::vector<Value> handles = handles_in(row);
  if (handles.empty()) fail_usage("the row holds no operator or tensor");
  const std::uint32_t number = handles[0].model();
  std::erase_if(handles, [&](const Value& handle) { return handle.model() != number; });
  const OpenModel model(database, number);
  Selection selection = select(*model, handles);
  return make_subgraph(*model, number, std::move(selection.matched), selection.starts, selection.ends);
}

}  // namespace onnxql
