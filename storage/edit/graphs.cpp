// Edits of bodies, functions and the header.

#include <algorithm>

#include "storage/attribute.h"
#include "storage/edit/editor.h"
#include "storage/edit/members.h"
#include "storage/indexer.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

namespace f = fields;

// The message with the import of one domain, in its field `number`, changed, added or dropped.
std::string with_import(std::string_view message, std::uint32_t number, std::string_view domain, int version) {
  const std::string version_field = wire::integer_field(f::opset::kVersion, version);
  std::string imports;
  bool found = false;
  for (const wire::Field& field : wire::Fields(message)) {
    if (!field.is_bytes(number)) continue;
    if (parse_opset_import(field.bytes).domain != domain) {
      imports += field.whole;
    } else if (version != 0) {
      wire::put_bytes(imports, number, wire::replace(field.bytes, {{f::opset::kVersion, version_field}}));
      found = true;
    }
  }
  if (!found && version != 0)
    wire::put_bytes(imports, number, wire::bytes_field(f::opset::kDomain, domain) + version_field);
  return wire::replace(message, {{number, imports}});
}

// A reference to an attribute that the call does not give leaves the attribute out.
std::string with_references_bound(std::string_view record, std::string_view call) {
  std::string bound(record);
  for_each_attribute(record, [&](const Attribute& attribute) {
    if (attribute.reference.empty()) return;
    const auto given = find_attribute(call, attribute.reference);
    bound = with_attribute(bound, attribute.name,
                           given ? wire::replace_bytes(given->record, f::attribute::kName, attribute.name) : "");
  });
  return bound;
}

TensorId copy_of(const std::unordered_map<TensorId, TensorId>& copies, TensorId t) {
  const auto found = copies.find(t);
  return found == copies.end() ? t : found->second;
}

}  // namespace

VertexId Editor::copy_vertex(VertexId v, Place place, Copies& copies) {
  const Vertex vertex = topology()[v];
  std::vector<TensorId> inputs;
  for (const TensorId t : topology().inputs(v)) inputs.push_back(copy_of(copies, t));
  if (vertex.is(role::kOp)) import_domain(place.graph, op_type(vertex.op).domain());
  const VertexId copy = add_vertex(vertex.op, vertex.roles & ~role::kOwnsBodies, place, inputs, vertex.output_count);
  detail(copy) = detail(v);
  for (std::uint32_t port = 0; port < vertex.output_count; ++port) {
    const TensorId t = topology().output(v, port);
    if (t == TensorId::kNone) {
      topology().omit_output(copy, port);
    } else {
      detail(copies[t] = topology().output(copy, port)) = detail(t);
    }
  }
  const auto bodies = model_.bodies(v);
  for (const GraphId body : std::vector(bodies.begin(), bodies.end())) copy_graph(body, copy, copies);
  return copy;
}

void Editor::copy_members(GraphId body, Place place, Copies& copies) {
  for (const VertexId v : sorted_among(model_, graph(body).members)) {
    if (copies.contains(TensorId{index_of(v)})) continue;  // An input too.
    const bool initializers_fit =
        graph(place.graph).is_body() || (place.graph == GraphId::kMain && model_.header().ir_version >= 4);
    if (topology()[v].is(role::kInitializer) && !initializers_fit && !detail(v).sparse) {
      copies[topology().output(v)] = add_constant(detail(v).record, place);
    } else {
      copy_vertex(v, place, copies);
    }
  }
}

void Editor::copy_graph(GraphId body, VertexId owner, Copies& copies) {
  const Graph source = graph(body);
  const GraphId id{static_cast<std::uint32_t>(details().graphs.size())};
  const GraphId parent = topology()[owner].graph;
  details().graphs.push_back(
      {.root = graph(parent).root, .parent = parent, .owner = owner, .attribute = source.attribute});
  details().bodies[owner].push_back(id);
  relabel(owner, topology()[owner].op, topology()[owner].roles | role::kOwnsBodies);
  const Place place{id, owner};
  const VertexId vertex = copy_vertex(source.vertex, place, copies);
  graph(id).vertex = vertex;
  for (const VertexId input : source.inputs) {
    const VertexId copy = copy_vertex(input, place, copies);
    if (!topology()[copy].is(role::kAnyInput)) graph(id).inputs.push_back(copy);
  }
  copy_members(body, place, copies);
  for (const VertexId output : source.outputs) copy_vertex(output, place, copies);
  for (const VertexId member : graph(id).members) statement_.spared.insert(member);
  for (const auto& [record, t] : source.value_infos) graph(id).value_infos.push_back({record, copy_of(copies, t)});
}

void Editor::copy_body(GraphId body, VertexId owner) {
  Copies copies;
  copy_graph(body, owner, copies);
}

std::vector<TensorId> Editor::inline_body(GraphId body, std::span<const TensorId> inputs, std::string_view call,
                                          Place place) {
  Copies copies;
  std::size_t next = 0;
  for (const VertexId input : graph(body).inputs) {
    if (!topology()[input].is(role::kBodyInput)) continue;
    copies[topology().output(input)] = next < inputs.size() ? inputs[next++] : TensorId::kNone;
  }
  const std::uint32_t first = topology().size();
  copy_members(body, place, copies);
  const bool changed = row_changed_;  // Copies are no change until something reads them.
  // The names were unique only within the body.
  for (std::uint32_t id = first; id < topology().size(); ++id) {
    const VertexId v{id};
    if (topology()[v].is(role::kOp) && graph(body).is_function())
      set_record(v, with_references_bound(detail(v).record, call));
    if (topology()[v].graph != place.graph) continue;
    if (topology()[v].is(role::kOp)) set_record(v, wire::replace(detail(v).record, {{f::node::kName, ""}}));
    detail(v).name = {};
    detail(v).declared = {};
  }
  row_changed_ = changed;
  std::vector<TensorId> outputs;
  for (const VertexId output : graph(body).outputs) outputs.push_back(copy_of(copies, topology().input(output, 0)));
  return outputs;
}

GraphId Editor::add_function(std::string record) {
  constexpr int kFirstIrWithFunctions = 8;
  require_ir_version(kFirstIrWithFunctions);
  const std::uint32_t first = topology().size();
  const GraphId g = index_function(keep(std::move(record)), model_.header(), topology(), details());
  model_.positions_.resize(topology().size(), 0);
  for (std::uint32_t id = first; id < topology().size(); ++id) {
    details().entries[id].ancestor = TensorId::kNone;
    statement_.spared.insert(VertexId{id});
  }
  undo_.emplace_back([this, g] {
    std::vector<VertexId> unread;
    erase_graph(g, unread);
  });
  return g;
}

void Editor::set_header(std::string_view record) {
  if (record == model_.header().record) return;
  undo_.emplace_back([this, before = model_.header_] { model_.header_ = before; });
  model_.header_ = Header::parse(record);
  row_changed_ = true;
}

void Editor::require_ir_version(std::int64_t version) {
  const Header& header = model_.header();
  if (header.ir_version >= version) return;
  std::string record =
      wire::replace(header.record, {{f::model::kIrVersion, wire::integer_field(f::model::kIrVersion, version)}});
  // Before IR 3, opset 1 was implied.
  for (const auto& [domain, opset] : header.opsets) record = with_import(record, f::model::kOpsetImport, domain, opset);
  set_header(record);
}

void Editor::set_opset(GraphId root, std::string_view domain, int version) {
  if (model_.opset(root, domain) == version) return;
  for (const auto& [op, count] : topology().op_counts())
    statement_.imports_changed |= count > 0 && op_type(op).domain() == domain;
  if (root == GraphId::kMain) {
    require_ir_version(3);
    set_header(with_import(model_.header().record, f::model::kOpsetImport, domain, version));
    return;
  }
  const VertexId function = graph(root).vertex;
  set_record(function, with_import(detail(function).record, f::function::kOpsetImport, domain, version));
  undo_.emplace_back([this, root, before = graph(root).opsets] { graph(root).opsets = before; });
  std::erase_if(graph(root).opsets, [&](const OpsetImport& import) { return import.domain == domain; });
  if (version != 0) graph(root).opsets.push_back({std::string(domain), version});
}

void Editor::import_domain(GraphId g, std::string_view domain) {
  if (model_.opset(g, domain) != 0) return;
  const bool changed = row_changed_;  // An import is needed only by what is changed.
  const int version = std::max(model_.opset(GraphId::kMain, domain), 1);
  set_opset(GraphId::kMain, domain, version);
  set_opset(graph(g).root, domain, version);
  row_changed_ = changed;
}

}  // namespace onnxql
