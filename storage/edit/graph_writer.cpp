#include "storage/edit/graph_writer.h"

#include <algorithm>
#include <set>

#include "base/watch.h"
#include "storage/edit/editor.h"
#include "storage/edit/members.h"
#include "storage/inference.h"
#include "storage/new_operator_types.h"
#include "storage/onnx_fields.h"
#include "storage/order.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

namespace f = fields;

// Appends the record as field `number`, with `name` in its field `name_number`.
void put_named(std::string& out, std::uint32_t number, std::string_view record, std::uint32_t name_number,
               std::string_view name) {
  if (wire::find_bytes(record, name_number) == name) {
    wire::put_bytes(out, number, record);
  } else {
    wire::put_bytes(out, number, wire::replace_bytes(record, name_number, name));
  }
}

template <class Each>
void for_each_defined(const Model& model, GraphId g, Each each) {
  for (const auto* list : {&model.graph(g).inputs, &model.graph(g).members}) {
    for (const VertexId v : *list) {
      for (std::uint32_t port = 0; model.topology().alive(v) && port < model.topology()[v].output_count; ++port) {
        each(TensorId{index_of(v) + port});
      }
    }
  }
}

// Of a body's input or output. Runtimes need its element type, so that stays where inference tells none.
Type refreshed_type(const Model& model, VertexId port) {
  const Type& inferred = type_of(model, port);
  if (inferred.kind == Type::Kind::kContainer || inferred.dtype != DataType::kUndefined) return inferred;
  Type declared = Type::parse(wire::find_bytes(model.detail(port).declared, f::value_info::kType));
  declared.shape = inferred.shape;
  return declared;
}

// Tensors that a graph no longer returns, and whose type only its output told.
std::set<TensorId> typed_by_former_outputs(const Model& model, GraphId g) {
  const Model& origin = model.origin();
  const Topology& topology = model.topology();
  std::set<TensorId> tensors;
  if (index_of(g) >= origin.details().graphs.size()) return tensors;
  for (const VertexId output : origin.graph(g).outputs) {
    const TensorId t = origin.topology().input(output, 0);
    const Detail& detail = model.detail(t);
    if (topology.input(output, 0) == t || !topology[topology.producer(t)].is(role::kOp)) continue;
    if (detail.declared.empty() || detail.declared.data() != origin.detail(output).declared.data()) continue;
    const Facts facts = facts_of(model, t);
    const auto is_output = [&](const Use& use) { return topology[use.reader].is(role::kAnyOutput); };
    if (!facts.stale && facts.inferred == TypeId::kUnknown && std::ranges::none_of(topology.uses(t), is_output))
      tensors.insert(t);
  }
  return tensors;
}

}  // namespace

GraphWriter::GraphWriter(const Model& model)
    : model_(model), topology_(model.topology()), sorted_(model.details().graphs.size()) {
  for (const VertexId v : topological_order(model)) {
    if (topology_[v].is(role::kOp)) sorted_[index_of(topology_[v].graph)].push_back(v);
  }
}

GraphWriter::GraphWriter(const Model& model, std::function<std::string_view(TensorId)> naming)
    : model_(model), topology_(model.topology()), naming_(std::move(naming)) {}

std::string_view GraphWriter::name(TensorId t) const {
  if (t == TensorId::kNone) return "";
  return naming_ ? naming_(t) : model_.name(t);
}

bool GraphWriter::is_current(VertexId v) const {
  if (topology_[v].is(role::kOwnsBodies)) return false;
  std::uint32_t slot = 0;
  std::uint32_t port = 0;
  for (const wire::Field& field : wire::Fields(model_.detail(v).record)) {
    if (field.is_bytes(f::node::kInput) && field.bytes != name(topology_.input(v, slot++))) return false;
    if (field.is_bytes(f::node::kOutput) && field.bytes != name(topology_.output(v, port++))) return false;
  }
  return slot == topology_[v].input_count && port == topology_[v].output_count;
}

std::string GraphWriter::with_sharding_renamed(VertexId v, std::string_view before, std::string_view record) const {
  std::unordered_map<std::string_view, std::string_view> renamed;
  std::uint32_t slot = 0;
  std::uint32_t port = 0;
  for (const wire::Field& field : wire::Fields(before)) {
    if (field.is_bytes(f::node::kInput)) renamed.emplace(field.bytes, name(topology_.input(v, slot++)));
    if (field.is_bytes(f::node::kOutput)) renamed.emplace(field.bytes, name(topology_.output(v, port++)));
  }
  return wire::transform(record, f::node::kDeviceConfiguration, [&](std::string_view configuration) {
    return wire::transform(configuration, f::sharding::kSpec, [&](std::string_view spec) {
      return wire::transform(spec, f::sharding::kTensorName, [&](std::string_view old) {
        const auto found = renamed.find(old);
        return std::string(found == renamed.end() ? old : found->second);
      });
    });
  });
}

std::string GraphWriter::node(VertexId v, std::string_view record) const {
  std::string inputs;
  std::string outputs;
  for (const TensorId t : topology_.inputs(v)) wire::put_bytes(inputs, f::node::kInput, name(t));
  for (std::uint32_t port = 0; port < topology_[v].output_count; ++port)
    wire::put_bytes(outputs, f::node::kOutput, name(topology_.output(v, port)));
  std::string written = wire::replace(record, {{f::node::kInput, inputs}, {f::node::kOutput, outputs}});
  if (!wire::find_bytes(record, f::node::kDeviceConfiguration).empty())
    written = with_sharding_renamed(v, record, written);
  if (!topology_[v].is(role::kOwnsBodies)) return written;
  std::vector<GraphId> left(model_.bodies(v).begin(), model_.bodies(v).end());
  return wire::transform(written, f::node::kAttribute, [&](std::string_view attribute) {
    const auto next_body = [&](std::string_view old) {
      const auto body = std::ranges::find(left, wire::find_bytes(attribute, f::attribute::kName),
                                          [&](GraphId g) { return model_.graph(g).attribute; });
      if (body == left.end()) return std::string(old);
      const GraphId g = *body;
      left.erase(body);
      return graph(g);
    };
    return wire::transform(wire::transform(attribute, f::attribute::kGraph, next_body), f::attribute::kGraphs,
                           next_body);
  });
}

std::string GraphWriter::nodes(GraphId g, std::uint32_t number) const {
  std::string out;
  for (const VertexId v : naming_ ? sorted_among(model_, model_.graph(g).members) : sorted_[index_of(g)]) {
    watch::tick(4);
    if (!topology_[v].is(role::kOp)) continue;
    if (is_current(v)) {
      wire::put_bytes(out, number, model_.detail(v).record);
    } else {
      wire::put_bytes(out, number, node(v, model_.detail(v).record));
    }
  }
  return out;
}

std::string GraphWriter::initializers(const Graph& graph, bool sparse) const {
  std::string out;
  for (const VertexId v : graph.members) {
    const Detail& detail = model_.detail(v);
    if (!topology_[v].is(role::kInitializer) || detail.sparse != sparse) continue;
    const std::string_view now = name(topology_.output(v));
    if (!sparse) {
      put_named(out, f::graph::kInitializer, detail.record, f::tensor::kName, now);
      continue;
    }
    wire::put_bytes(out, f::graph::kSparseInitializer,
                    wire::transform(detail.record, f::sparse::kValues, [&](std::string_view values) {
                      return wire::replace_bytes(values, f::tensor::kName, now);
                    }));
  }
  return out;
}

std::string GraphWriter::ports(const Graph& graph, std::span<const VertexId> listed, std::uint32_t number) const {
  // From IR 4 on, listing a constant as an input would let callers override it.
  const Roles wanted = role::kAnyInput | role::kAnyOutput | (model_.header().ir_version < 4 ? role::kInitializer : 0);
  std::string out;
  for (const VertexId v : listed) {
    if (!topology_[v].is(wanted)) continue;
    const std::string_view now = name(topology_.tensor_of(v));
    const std::string_view declared = model_.detail(v).declared;
    if (graph.is_function()) {
      wire::put_bytes(out, number, now);
    } else if (graph.is_body() && declaration_is_stale(model_, index_of(v)) &&
               !wire::find_bytes(declared, f::value_info::kType).empty()) {
      put_named(out, number, with_type(declared, refreshed_type(model_, v)), f::value_info::kName, now);
    } else {
      put_named(out, number, declared, f::value_info::kName, now);
    }
  }
  return out;
}

std::string GraphWriter::value_infos(const Graph& graph, std::uint32_t number) const {
  std::string out;
  if (naming_) return out;
  std::unordered_set<std::string_view> defined;  // Needed only where an entry named nothing.
  if (std::ranges::contains(graph.value_infos, TensorId::kNone, &Graph::ValueInfo::tensor)) {
    for_each_defined(model_, topology_[graph.vertex].graph, [&](TensorId t) { defined.insert(model_.name(t)); });
  }
  for (const auto& [record, original] : graph.value_infos) {
    const std::string_view written = wire::find_bytes(record, f::value_info::kName);
    if (original == TensorId::kNone) {
      if (!defined.contains(written)) wire::put_bytes(out, number, record);
      continue;
    }
    const TensorId t = survivor_of(model_, original);
    if (t == TensorId::kNone || (t != original && model_.detail(t).declared.data() != record.data())) continue;
    if (model_.detail(t).declared_by_script || declaration_is_stale(model_, index_of(t))) continue;
    // A tensor that took the name of an output has the output's entry.
    const auto is_output = [&](const Use& use) { return topology_[use.reader].is(role::kOutput); };
    if (model_.name(t) != written && std::ranges::any_of(topology_.uses(t), is_output)) continue;
    put_named(out, number, record, f::value_info::kName, model_.name(t));
  }
  for (const TensorId t : typed_by_former_outputs(model_, topology_[graph.vertex].graph)) {
    put_named(out, number, wire::select(model_.detail(t).declared, f::value_info::kType), f::value_info::kName,
              model_.name(t));
  }
  return out;
}

std::string GraphWriter::annotations(GraphId g) const {
  std::string listed = wire::select(model_.detail(model_.graph(g).vertex).record, f::graph::kAnnotation);
  const Model& origin = model_.origin();
  if (listed.empty() || index_of(g) >= origin.details().graphs.size()) return listed;
  std::unordered_map<std::string_view, TensorId> tensors;
  for (GraphId scope = g; scope != GraphId::kNone; scope = origin.graph(scope).parent) {
    for_each_defined(origin, scope, [&](TensorId t) { tensors.emplace(origin.name(t), t); });
  }
  const auto renamed = [&](std::string_view old) {
    const auto found = tensors.find(old);
    return std::string(found == tensors.end() ? old : name(survivor_of(model_, found->second)));
  };
  std::string out;
  std::unordered_set<std::string> annotated;
  for (const wire::Field& field : wire::Fields(listed)) {
    const std::string_view before = wire::find_bytes(field.bytes, f::annotation::kTensorName);
    const std::string now = renamed(before);
    if (!annotated.insert(now).second && now != before) continue;
    if (now.empty() && !before.empty()) continue;
    const std::string annotation = wire::transform(
        field.bytes, f::annotation::kParameter,
        [&](std::string_view parameter) { return wire::transform(parameter, f::entry::kValue, renamed); });
    put_named(out, f::graph::kAnnotation, annotation, f::annotation::kTensorName, now);
  }
  return out;
}

std::string GraphWriter::graph(GraphId g) const {
  const Graph& graph = model_.graph(g);
  const std::string_view record = model_.detail(graph.vertex).record;
  if (graph.is_function()) {
    return wire::replace(record, {{f::function::kInput, ports(graph, graph.inputs, f::function::kInput)},
                                  {f::function::kOutput, ports(graph, graph.outputs, f::function::kOutput)},
                                  {f::function::kNode, nodes(g, f::function::kNode)},
                                  {f::function::kValueInfo, value_infos(graph, f::function::kValueInfo)}});
  }
  return wire::replace(record, {{f::graph::kNode, nodes(g, f::graph::kNode)},
                                {f::graph::kInitializer, initializers(graph, false)},
                                {f::graph::kInput, ports(graph, graph.inputs, f::graph::kInput)},
                                {f::graph::kOutput, ports(graph, graph.outputs, f::graph::kOutput)},
                                {f::graph::kValueInfo, value_infos(graph, f::graph::kValueInfo)},
                                {f::graph::kAnnotation, annotations(g)},
                                {f::graph::kSparseInitializer, initializers(graph, true)}});
}

}  // namespace onnxql
