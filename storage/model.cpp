#include "storage/model.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "storage/indexer.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

int version_in(const std::vector<OpsetImport>& opsets, std::string_view domain) {
  int version = 0;
  for (const OpsetImport& import : opsets) {
    if (import.domain == domain) version = import.version;
  }
  return version;
}

}  // namespace

Header Header::parse(std::string_view model_record) {
  Header header;
  for (const wire::Field& field : wire::Fields(model_record)) {
    if (field.is_bytes(fields::model::kGraph) || field.is_bytes(fields::model::kFunction)) continue;
    if (field.is_varint(fields::model::kIrVersion)) header.ir_version = static_cast<std::int64_t>(field.varint);
    if (field.is_bytes(fields::model::kOpsetImport)) header.opsets.push_back(parse_opset_import(field.bytes));
    header.record += field.whole;
  }
  if (header.ir_version < 3 && header.opsets.empty()) header.opsets.push_back({"", 1});  // Imports came with IR 3.
  return header;
}

Model::Model(std::string path, Store file, std::string skeleton)
    : path_(std::move(path)),
      stores_{std::move(file)},
      file_bytes_(stores_[0].size()),
      header_(Header::parse(skeleton)) {
  details_.skeleton = std::make_shared<const std::string>(std::move(skeleton));
  index_model(header_, topology_, details_);
}

Model::Model(std::string path, Store file, Header header, Topology topology, std::shared_ptr<LazyColumns> columns)
    : path_(std::move(path)),
      stores_{std::move(file)},
      file_bytes_(stores_[0].size()),
      header_(std::move(header)),
      topology_(std::move(topology)),
      lazy_(std::move(columns)) {}

void Model::load_details() const {
  Details details{.skeleton = std::make_shared<const std::string>(lazy_->skeleton())};
  Topology again;
  index_model(header_, again, details);
  const auto same = [](const Vertex& a, const Vertex& b) {
    return a.op == b.op && a.roles == b.roles && a.graph == b.graph && a.input_count == b.input_count &&
           a.output_count == b.output_count;
  };
  bool agrees = std::ranges::equal(again.vertices(), topology_.vertices(), same);
  for (std::uint32_t v = 0; agrees && v < again.size(); ++v)
    agrees = std::ranges::equal(again.inputs(VertexId{v}), topology_.inputs(VertexId{v}));
  if (!agrees) fail_model("its entry in the catalog is damaged");
  details_ = std::move(details);
}

std::size_t Model::footprint() const {
  constexpr std::size_t kTopologyBytesPerVertex = 72;
  return sizeof(Model) + (topology_.size() * kTopologyBytesPerVertex) + (details_.entries.capacity() * sizeof(Detail)) +
         (details_.skeleton ? details_.skeleton->capacity() : 0) + (types_.facts.size() * 4 * sizeof(Facts));
}

std::string_view Model::operator_name(VertexId v) const {
  return wire::find_bytes(detail(v).record, fields::node::kName);
}

std::string Model::mention(VertexId v) const {
  const Vertex& vertex = topology_[v];
  if (!topology_.alive(v)) return concat("the producer of ", in_quotes(detail(v).name));
  if (!vertex.is(role::kOp)) {
    return concat("the ", role::label(std::countr_zero(vertex.roles)), ' ', in_quotes(detail(v).name));
  }
  const std::string_view name = operator_name(v);
  return concat(op_type(vertex.op).qualified(), name.empty() ? " -> " : " ",
                in_quotes(name.empty() ? detail(v).name : name));
}

std::span<const GraphId> Model::bodies(VertexId owner) const {
  return topology_[owner].is(role::kOwnsBodies) ? details().bodies.at(owner) : std::span<const GraphId>();
}

GraphId Model::callee(VertexId v) const {
  for (auto [it, end] = details().functions.equal_range(topology_[v].op); it != end; ++it) {
    if (graph(it->second).overload == wire::find_bytes(detail(v).record, fields::node::kOverload)) return it->second;
  }
  return GraphId::kNone;
}

bool Model::encloses(GraphId outer, GraphId inner) const {
  while (inner != outer && inner != GraphId::kNone) inner = graph(inner).parent;
  return inner == outer;
}

int Model::opset(GraphId g, std::string_view domain) const {
  const bool in_function = g != GraphId::kMain && graph(g).root != GraphId::kMain;
  return version_in(in_function ? graph(graph(g).root).opsets : header_.opsets, domain);
}

std::string_view Model::attribute_records(VertexId v) const {
  if (details_.skeleton) return detail(v).record;
  if (!attributes_) attributes_ = std::make_shared<const AttributeColumn>(lazy_->attributes(topology_.size()));
  const std::uint32_t number = attributes_->of_vertex[index_of(v)];
  return number == AttributeColumn::kInSkeleton ? detail(v).record : attributes_->distinct[number];
}

}  // namespace onnxql
