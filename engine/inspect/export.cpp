// A subgraph as a model of its own.

#include <filesystem>
#include <map>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "engine/inspect/selection.h"
#include "engine/inspect/wording.h"
#include "storage/attribute.h"
#include "storage/edit/serializer.h"
#include "storage/external_data.h"
#include "storage/onnx/text_form.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace f = fields;

// From this version on, an initializer need not be an input.
constexpr std::int64_t kLeastIrVersion = 4;

// The records of operators and functions as saving would write them: an edited model's own may be out of date.
class Records {
 public:
  explicit Records(const Model& model) : model_(model) {
    if (!model.edited()) return;
    saved_.emplace(model.path(), model.stores()[0], skeleton_of(model));
    for (std::uint32_t id = 0; id < saved_->topology().size(); ++id) {
      if (saved_->topology()[VertexId{id}].is(role::kOp | role::kGraph)) {
        by_place_[place(*saved_, VertexId{id})] = saved_->detail(VertexId{id}).record;
      }
    }
  }

  [[nodiscard]] std::string_view of(VertexId v) const {
    return saved_ ? by_place_.at(place(model_, v)) : model_.detail(v).record;
  }

 private:
  // Within a graph, no two operators have the same outputs.
  static std::string place(const Model& model, VertexId v) {
    const Graph& graph = model.graph_of(v);
    std::string text = graph.is_body()       ? concat(place(model, graph.owner), '\0', graph.attribute)
                       : graph.is_function() ? concat(index_of(graph.function), '\0', graph.overload)
                                             : "";
    for (const TensorId t : outputs_of(model.topology(), {&v, 1})) text += concat('\0', model.name(t));
    return concat(text, '\0', index_of(model.topology()[v].op));
  }

  const Model& model_;
  std::optional<Model> saved_;
  std::map<std::string, std::string_view> by_place_;
};

class Exporter {
 public:
  Exporter(const Model& model, const Subgraph& subgraph, Observer& observer, bool weights)
      : model_(model),
        topology_(model.topology()),
        records_(model),
        subgraph_(subgraph),
        operators_(operators_of(model, subgraph)),
        observer_(observer),
        weights_(weights) {}

  // Its payloads refer to the model's stores.
  std::string skeleton() {
    const std::vector<TensorId> results = outputs_of(topology_, operators_);
    defined_.insert_range(results);
    std::unordered_map<TensorId, std::uint32_t> inner_reads;
    for (const VertexId v : operators_) {
      for (const TensorId t : reads_of(model_, v)) {
        ++inner_reads[t];
        if (defined_.insert(t).second) supply(t);
      }
      add_operator(v);
    }
    for (const TensorId t : results) {
      const VertexId v = topology_.producer(t);
      const bool is_result = inner_reads[t] < topology_.use_count(t) ||
                             std::ranges::contains(subgraph_.ends, index_of(t)) ||
                             (topology_.use_count(t) == 0 && t == outputs_of(topology_, {&v, 1}).front());
      declare(is_result ? f::graph::kOutput : f::graph::kValueInfo, t);
    }
    wire::put_bytes(graph_, f::graph::kName, "subgraph");
    std::string record =
        wire::integer_field(f::model::kIrVersion, std::max(model_.header().ir_version, kLeastIrVersion));
    wire::put_bytes(record, f::model::kProducerName, "onnxql");
    wire::put_bytes(record, f::model::kGraph, graph_);
    return transform_tensors(record + opset_imports() + functions_, [&](std::string_view tensor) {
      if (!ExternalData::of(tensor)) return std::optional<std::string>();
      const std::string bytes = StoredTensor::of_record(model_, tensor).bytes();
      return std::optional(with_elements(tensor, wire::bytes_field(f::tensor::kRawData, bytes)));
    });
  }

 private:
  [[nodiscard]] std::string opset_imports() const {
    std::map<std::string, int> versions;
    const Graph& root = model_.graph(model_.graph_of(operators_[0]).root);
    for (const auto* imports : {&model_.header().opsets, &root.opsets}) {
      for (const auto& [domain, version] : *imports) versions[domain] = version;
    }
    std::string out;
    for (const auto& [domain, version] : versions) {
      wire::put_bytes(out, f::model::kOpsetImport,
                      wire::bytes_field(f::opset::kDomain, domain) + wire::integer_field(f::opset::kVersion, version));
    }
    return out;
  }

  // A tensor that the subgraph reads and does not compute.
  void supply(TensorId t) {
    const VertexId producer = topology_.producer(t);
    const auto tensor = StoredTensor::of(model_, producer);
    if (!tensor || std::ranges::contains(subgraph_.starts, index_of(t)) || (!weights_ && is_large(*tensor))) {
      declare(f::graph::kInput, t);
    } else if (topology_[producer].is(role::kOp)) {
      add_operator(producer);
    } else if (const Detail& detail = model_.detail(producer); detail.sparse) {
      const std::string values = wire::replace_bytes(tensor->record(), f::tensor::kName, detail.name);
      wire::put_bytes(graph_, f::graph::kSparseInitializer,
                      wire::replace_bytes(detail.record, f::sparse::kValues, values));
    } else {
      wire::put_bytes(graph_, f::graph::kInitializer,
                      wire::replace_bytes(detail.record, f::tensor::kName, detail.name));
    }
  }

  void declare(std::uint32_t field, TensorId t) {
    const Type type = fullest_type(model_, t);
    const bool is_whole = type.kind == Type::Kind::kContainer || (type.known() && type.shape);
    if (!is_whole && field == f::graph::kValueInfo) return;
    if (!is_whole) {
      observer_.warning(
          Error(Error::Stage::kModel, concat("the ", type.known() ? "rank" : "type", " of ", in_quotes(model_.name(t)),
                                             " is not known, so ONNX's checker will object to the exported model")));
    }
    wire::put_bytes(graph_, field,
                    wire::bytes_field(f::value_info::kName, model_.name(t)) +
                        (type.known() ? wire::bytes_field(f::value_info::kType, type.record()) : ""));
  }

  void add_operator(VertexId v) {
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      if (attribute.reference.empty()) return;
      fail_usage(model_.mention(v), " takes its attribute ", in_quotes(attribute.name),
                 " from the function's caller: export a call of the function instead");
    });
    wire::put_bytes(graph_, f::graph::kNode, records_.of(v));
    for (std::vector<VertexId> pending = {v}; !pending.empty();) {
      const VertexId next = pending.back();
      pending.pop_back();
      for (const GraphId body : model_.bodies(next)) pending.append_range(model_.graph(body).members);
      const GraphId callee = topology_[next].is(role::kOp) ? model_.callee(next) : GraphId::kNone;
      if (callee == GraphId::kNone || !called_.insert(callee).second) continue;
      wire::put_bytes(functions_, f::model::kFunction, records_.of(model_.graph(callee).vertex));
      pending.append_range(model_.graph(callee).members);
    }
  }

  const Model& model_;
  const Topology& topology_;
  Records records_;
  const Subgraph& subgraph_;
  std::vector<VertexId> operators_;
  Observer& observer_;
  bool weights_;
  std::unordered_set<TensorId> defined_;
  std::set<GraphId> called_;
  std::string graph_;
  std::string functions_;
};

}  // namespace

void export_subgraph(Database& database, const Subgraph& subgraph, const std::string& path, Observer& observer,
                     bool weights) {
  if (!is_model_path(path)) fail_usage("a model's name ends in .onnx or .onnxtxt, unlike ", in_quotes(path));
  for (std::size_t number = 0; number < database.size() && stamp_of(path); ++number) {
    std::error_code ignored;
    if (std::filesystem::equivalent(path, database.path(number), ignored)) {
      fail_usage(in_quotes(path), " is one of the open models: export under another name");
    }
  }
  const OpenModel model(database, subgraph.model);
  const std::string skeleton = Exporter(*model, subgraph, observer, weights).skeleton();
  const Expansion whole(skeleton, model->stores());
  if (whole.size() > limits::kModelGraphBytes) fail_usage("the subgraph's weights pass 2 GB: export it without them");
  PendingFile pending(path);
  if (is_text_model_path(path)) {
    pending.file().append(print_text_form(whole.bytes()));
  } else {
    whole.write_to(pending.file());
  }
  pending.publish(false);
}

}  // namespace onnxql
