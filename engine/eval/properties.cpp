// The properties of operators, tensors, edges, graphs and models.

#include <algorithm>
#include <filesystem>

#include "engine/eval/entities.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/attributes_in_effect.h"
#include "storage/cycles.h"
#include "storage/edit/serializer.h"
#include "storage/external_data.h"
#include "storage/inference.h"
#include "storage/schemas.h"
#include "storage/skeleton.h"
#include "storage/symbolic/symbolic.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

using enum Property;

Value count_value(std::optional<std::uint64_t> count) {
  return count && *count <= INT64_MAX ? Value::integer(static_cast<std::int64_t>(*count)) : Value();
}

Value text_or_null(std::string_view text) { return text.empty() ? Value() : Value::string(text); }

Value written_value(const Model& model, VertexId v, const Attribute& attribute) {
  Value value = attribute.value(model);
  const bool is_type = value.is(Value::Kind::kInt) && names_a_type(op_type(model.topology()[v].op), attribute.name);
  return is_type ? Value::type_code(value.as_int()) : value;
}

class Properties {
 public:
  Properties(const NumberedModel& open, Property property)
      : open_(open), model_(*open.model), topology_(model_.topology()), property_(property) {}

  [[nodiscard]] Value of_vertex(VertexId v, std::string_view name) const {
    const Vertex& vertex = topology_[v];
    if (vertex.is(role::kModel)) return of_model();
    if (vertex.is(role::kGraph)) return of_graph(vertex.graph);
    if (std::optional<Value> common = of_any_vertex(v)) return std::move(*common);
    if (vertex.is(role::kOp)) {
      const bool tensor_wins =
          vertex.is(role::kConst) && property_ != kOther && (property_named(name).holders & holder::kTensor) != 0;
      return tensor_wins ? of_tensor(topology_.output(v)) : of_operator(v, name);
    }
    if (property_ == kName) return Value::string(model_.detail(v).name);
    if (property_ == kTensor) return tensor_value(open_.number, topology_.tensor_of(v));
    if (vertex.is(role::kAnyOutput) && property_ >= kDtype && property_ <= kElements)
      return of_type(type_of(model_, v));
    return of_tensor(topology_.tensor_of(v));
  }

  [[nodiscard]] Value of_edge(Edge edge) const {
    const TensorId t = tensor_on(topology_, edge);
    if (property_ == kSlot) return edge.slot == kOwnerSlot ? Value() : Value::integer(edge.slot);
    if (property_ == kPort) return Value::integer(edge.slot == kOwnerSlot ? 0 : topology_.port(t));
    return property_ == kTensor ? tensor_value(open_.number, t) : of_tensor(t);
  }

  [[nodiscard]] Value of_tensor(TensorId t) const {
    if (t == TensorId::kNone) return {};
    const VertexId producer = topology_.producer(t);
    switch (property_) {
      case kName:
        return Value::string(model_.name(t));
      case kGraph:
        return vertex(model_.graph_of(producer).vertex);
      case kModel:
        return vertex(VertexId::kModel);
      case kProducer:
        return vertex(producer);
      case kDtype:
      case kShape:
      case kRank:
      case kElements:
        return of_type(type_of(model_, t));
      case kBytes:
        return bytes(t);
      case kPartialValue:
        return partial_value(t);
      case kDims: {
        const Shape* dims = symbolic_shape(model_, t);
        return dims == nullptr ? Value() : shape_value(*dims);
      }
      case kDepth:
        return Value::integer(depth_of(model_, t));
      case kPinned:
        return Value::boolean(model_.details().pinned.contains(t));
      case kConsumers:
        return remembered(t, topology_.uses(t).size(), [&] { return consumers(t); });
      case kFanout:
        return Value::integer(topology_.use_count(t));
      case kIsOutput:
        return remembered(t, topology_.uses(t).size(), [&] { return Value::boolean(is_output(t)); });
      case kValue:
      case kScalar:
        return of_stored(StoredTensor::of_constant(model_, t));
      case kSparse:
      case kExternal:
        return of_stored(StoredTensor::of(model_, producer));
      default:
        return {};
    }
  }

 private:
  [[nodiscard]] Value vertex(VertexId v) const { return vertex_value(open_.number, v); }

  // Works the property out once if that takes more than a few `steps`.
  template <class Id, class Compute>
  [[nodiscard]] Value remembered(Id id, std::size_t steps, const Compute& compute) const {
    constexpr std::size_t kFewSteps = 64;
    if (steps <= kFewSteps) return compute();
    Value& answer = open_.long_answers[{index_of(id), property_}];
    if (answer.is_null()) answer = compute();
    return answer;
  }

  [[nodiscard]] Value of_type(const Type& type) const {
    if (property_ == kDtype) return text_or_null(type.element_text());
    if (property_ == kElements) return count_value(type.elements());
    if (!type.shape) return {};
    return property_ == kRank ? count_value(type.shape->size()) : shape_value(*type.shape);
  }

  [[nodiscard]] Value of_stored(const std::optional<StoredTensor>& stored) const {
    if (!stored) return {};
    if (property_ == kValue) return stored->value();
    if (property_ == kScalar) return stored->elements() == 1 ? stored->flat()[0] : Value();
    if (property_ == kSparse) return Value::boolean(stored->sparse());
    Map place = external_place(stored->record());
    return place.entries.empty() ? Value() : Value::map(std::move(place));
  }

  // Wherever they lie: in attributes, and in the indices of sparse tensors, too.
  [[nodiscard]] Value external_tensors() const {
    const std::string edited = model_.edited() ? skeleton_of(model_) : "";
    const std::string_view skeleton = model_.edited() ? edited : *model_.details().skeleton;
    List tensors;
    if (!skeleton.contains("location")) return Value::list({});  // The key that every external tensor has.
    for_each_tensor(skeleton, [&](std::string_view record) {
      Map place = external_place(record);
      if (place.entries.empty()) return;
      place.set("name", Value::string(wire::find_bytes(record, fields::tensor::kName)));
      tensors.push_back(Value::map(std::move(place)));
    });
    return Value::list(std::move(tensors));
  }

  // Empty unless the TensorProto is external.
  [[nodiscard]] Map external_place(std::string_view record) const {
    const auto external = ExternalData::of(record);
    if (!external) return {};
    constexpr std::array kStates{"present", "missing", "escaping"};
    const DataFileStatus& file = open_.data_files.status(model_, external->location);
    return {{{"location", Value::string(external->location)},
             {"offset", count_value(external->offset)},
             {"length", external->length == 0 ? Value() : count_value(external->length)},
             {"state", Value::string(kStates.at(static_cast<std::size_t>(file.state)))}}};
  }

  [[nodiscard]] Value bytes(TensorId t) const {
    const Type& type = type_of(model_, t);
    if (type.dtype == DataType::kString) {
      const auto stored = StoredTensor::of(model_, topology_.producer(t));
      if (!stored) return {};
      std::uint64_t total = 0;
      for (const std::string_view text : stored->strings()) total += text.size();
      return count_value(total);
    }
    const auto elements = type.elements();
    const int bits = bits_of(type.dtype);
    const bool fits = elements && bits != 0 &&
                      *elements <= static_cast<std::uint64_t>(INT64_MAX / std::max(bits / 8, 1)) &&
                      *elements < UINT64_MAX / 8;
    return fits ? count_value(byte_count(*elements, type.dtype)) : Value();
  }

  [[nodiscard]] Value partial_value(TensorId t) const {
    const Shape* elements = symbolic_value(model_, t);
    if (elements == nullptr) return {};
    List items = shape_value(*elements).as_list();
    if (type_of(model_, t).dtype == DataType::kBool) {
      for (Value& item : items) item = item.is_number() ? Value::boolean(item.as_int() != 0) : item;
    }
    return symbolic_shape(model_, t)->empty() ? items[0] : Value::list(std::move(items));
  }

  [[nodiscard]] Value consumers(TensorId t) const {
    List readers;
    for (const Use& use : topology_.uses(t)) {
      const bool again = !readers.empty() && readers.back().id() == index_of(use.reader);
      if (!again && topology_[use.reader].is(role::kOp)) readers.push_back(vertex(use.reader));
    }
    return Value::list(std::move(readers));
  }

  [[nodiscard]] bool is_output(TensorId t) const {
    return std::ranges::any_of(topology_.uses(t),
                               [&](const Use& use) { return topology_[use.reader].is(role::kAnyOutput); });
  }

  [[nodiscard]] Value inputs_or_outputs(VertexId v) const {
    const std::uint32_t count = property_ == kInputs ? topology_[v].input_count : topology_[v].output_count;
    return remembered(v, count, [&] {
      List tensors;
      for (std::uint32_t i = 0; i < count; ++i)
        tensors.push_back(
            tensor_value(open_.number, property_ == kInputs ? topology_.input(v, i) : topology_.output(v, i)));
      return Value::list(std::move(tensors));
    });
  }

  // Those of a graph's vertices that have one of the roles; for `ops`, their number.
  [[nodiscard]] Value having(const Graph& graph, const std::vector<VertexId>& vertices, Roles roles) const {
    return remembered(graph.vertex, vertices.size(), [&] {
      List found;
      for (const VertexId v : vertices) {
        if (topology_[v].is(roles)) found.push_back(vertex(v));
      }
      return property_ == kOps ? count_value(found.size()) : Value::list(std::move(found));
    });
  }

  [[nodiscard]] Value function_name(GraphId g) const {
    const Graph& root = model_.graph(model_.graph(g).root);
    return root.is_function() ? op_type(root.function).name_value : Value();
  }

  [[nodiscard]] std::optional<Value> of_any_vertex(VertexId v) const {
    switch (property_) {
      case kModel:
        return vertex(VertexId::kModel);
      case kGraph:
        return vertex(model_.graph_of(v).vertex);
      case kParent:
        return topology_[v].graph == GraphId::kMain ? Value() : vertex(model_.graph_of(v).owner);
      case kFunction:
        return topology_[v].graph == GraphId::kMain ? Value() : function_name(topology_[v].graph);
      case kFault:
        return text_or_null(any_fault_of(model_, v, open_.data_files));
      case kOnCycle:
        if (open_.on_cycle.empty()) open_.on_cycle = vertices_on_cycles(model_);
        return Value::boolean(open_.on_cycle[index_of(v)]);
      case kInputs:
      case kOutputs:
        return inputs_or_outputs(v);
      default:
        return std::nullopt;
    }
  }

  [[nodiscard]] Value of_operator(VertexId v, std::string_view name) const {
    switch (property_) {
      case kOp:
        return op_type(topology_[v].op).name_value;
      case kDomain:
        return op_type(topology_[v].op).domain_value;
      case kName:
        return Value::string(model_.operator_name(v));
      case kMetadata:
        return metadata_of(model_.detail(v).record, fields::node::kMetadata);
      case kAttrs:
        return written_attributes(v);
      case kCallee:
        return model_.callee(v) == GraphId::kNone ? Value() : vertex(model_.graph(model_.callee(v)).vertex);
      case kKnown:
        return Value::boolean(schema_of(model_, v) != nullptr || model_.callee(v) != GraphId::kNone);
      case kVersion:
      case kDeprecated: {
        const OperatorSchema* schema = schema_of(model_, v);
        if (property_ == kDeprecated) return Value::boolean(schema != nullptr && schema->deprecated);
        return schema == nullptr ? Value() : Value::integer(schema->since_version);
      }
      default:
        return attribute_in_effect(model_, v, name);
    }
  }

  [[nodiscard]] Value written_attributes(VertexId v) const {
    Map map{.role = Map::Role::kAttributes, .subject = vertex(v)};
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      map.set(attribute.name, written_value(model_, v, attribute));
    });
    return Value::map(std::move(map));
  }

  [[nodiscard]] Value of_model() const {
    const Header& header = model_.header();
    Map opsets;
    switch (property_) {
      case kModel:
        return vertex(VertexId::kModel);
      case kPath:
        return Value::string(model_.path());
      case kName:
        return Value::string(std::filesystem::path(model_.path()).stem().native());
      case kBytes:
        return count_value(model_.file_bytes());
      case kExternal:
        return external_tensors();
      case kIrVersion:
        return Value::integer(header.ir_version);
      case kOpset:
        return model_.opset(GraphId::kMain, "") == 0 ? Value() : Value::integer(model_.opset(GraphId::kMain, ""));
      case kOpsets:
        for (const OpsetImport& import : header.opsets) opsets.set(import.domain, Value::integer(import.version));
        return Value::map(std::move(opsets));
      case kProducer:
        return Value::string(wire::find_bytes(header.record, fields::model::kProducerName));
      case kMetadata:
        return metadata_of(header.record, fields::model::kMetadata);
      case kOps:
        return count_value(topology_.operator_count());
      default:
        return {};
    }
  }

  [[nodiscard]] Value of_graph(GraphId g) const {
    const Graph& graph = model_.graph(g);
    switch (property_) {
      case kModel:
        return vertex(VertexId::kModel);
      case kGraph:
        return vertex(graph.vertex);
      case kName:
        return Value::string(model_.detail(graph.vertex).name);
      case kRole:
        return Value::string(graph.is_body() ? graph.attribute : graph.is_function() ? "function" : "main");
      case kOwner:
      case kParent:
        return vertex(graph.owner);
      case kFunction:
        return function_name(g);
      case kInputs:
        return having(graph, graph.inputs, role::kAnyInput);
      case kOutputs:
        return having(graph, graph.outputs, role::kAnyOutput);
      case kOps:
        return having(graph, graph.members, role::kOp);
      case kMetadata:
        return metadata_of(model_.detail(graph.vertex).record,
                           graph.is_function() ? fields::function::kMetadata : fields::graph::kMetadata);
      default:
        return {};
    }
  }

  const NumberedModel& open_;
  const Model& model_;
  const Topology& topology_;
  Property property_;
};

}  // namespace

Value property_of(const NumberedModel& open, const Value& handle, Property property, std::string_view name) {
  const Properties properties(open, property);
  if (handle.is(Value::Kind::kVertex)) return properties.of_vertex(VertexId{handle.id()}, name);
  return handle.is(Value::Kind::kTensor) ? properties.of_tensor(TensorId{handle.id()})
                                         : properties.of_edge(edge_of(handle));
}

Value property_of(const Model& model, const Value& handle, std::string_view name) {
  return property_of({&model, handle.model()}, handle, property_named(name).id, name);
}

Value written_attribute(const Model& model, VertexId v, std::string_view name) {
  const auto attribute =
      model.topology()[v].is(role::kOp) ? find_attribute(model.attribute_records(v), name) : std::nullopt;
  return attribute ? written_value(model, v, *attribute) : Value();
}

Value edge_type(const Model& model, Edge edge) {
  const bool is_input = edge.slot != kOwnerSlot && model.topology()[edge.reader].is(role::kOp);
  const OperatorSchema* schema = is_input ? schema_of(model, edge.reader) : nullptr;
  const ParameterSchema* input = schema == nullptr ? nullptr : schema->input(edge.slot);
  return input == nullptr ? Value() : Value::string(input->name);
}

VertexId vertex_of(const Topology& topology, const Value& handle) {
  if (handle.is(Value::Kind::kVertex)) return VertexId{handle.id()};
  const TensorId t = tensor_of(topology, handle);
  return t == TensorId::kNone ? VertexId::kNone : topology.producer(t);
}

}  // namespace onnxql
