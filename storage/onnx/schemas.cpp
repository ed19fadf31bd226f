#include "storage/schemas.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "storage/attribute_history.h"

namespace onnxql {
namespace {

Value default_of(const onnx::AttributeProto& proto) {
  List items;
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return Value::integer(proto.i());
    case onnx::AttributeProto::FLOAT:
      return Value::real(proto.f(), DataType::kFloat);
    case onnx::AttributeProto::STRING:
      return Value::string(proto.s());
    case onnx::AttributeProto::INTS:
      for (const std::int64_t n : proto.ints()) items.push_back(Value::integer(n));
      return Value::list(std::move(items));
    case onnx::AttributeProto::FLOATS:
      for (const float x : proto.floats()) items.push_back(Value::real(x, DataType::kFloat));
      return Value::list(std::move(items));
    case onnx::AttributeProto::STRINGS:
      for (const std::string& text : proto.strings()) items.push_back(Value::string(text));
      return Value::list(std::move(items));
    default:
      return {};
  }
}

std::vector<ParameterSchema> convert(const std::vector<onnx::OpSchema::FormalParameter>& formals) {
  constexpr std::string_view kTensor = "tensor(";
  std::vector<ParameterSchema> parameters;
  for (const auto& formal : formals) {
    ParameterSchema parameter{.name = formal.GetName(),
                              .type_variable = formal.GetTypeStr(),
                              .optional = formal.GetOption() == onnx::OpSchema::Optional,
                              .variadic = formal.GetOption() == onnx::OpSchema::Variadic,
                              .homogeneous = formal.GetIsHomogeneous()};
    for (const std::string* text : formal.GetTypes()) {
      if (!text->starts_with(kTensor)) continue;
      const auto type =
          data_type_named(std::string_view(*text).substr(kTensor.size(), text->size() - kTensor.size() - 1));
      if (type) parameter.types.push_back(*type);
    }
    std::ranges::sort(parameter.types);
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

std::vector<OperatorSchema> read_versions(OpId op) {
  const OpType& type = op_type(op);
  std::vector<OperatorSchema> versions;
  for (int below = INT32_MAX;
       const onnx::OpSchema* source = onnx::OpSchemaRegistry::Schema(type.name(), below, type.domain());) {
    OperatorSchema schema{.since_version = source->SinceVersion(),
                          .deprecated = source->Deprecated(),
                          .min_outputs = source->min_output(),
                          .inputs = convert(source->inputs()),
                          .outputs = convert(source->outputs())};
    for (const auto& [name, attribute] : source->attributes()) {
      schema.attributes.push_back({.name = name,
                                   .type = static_cast<AttributeType>(attribute.type),
                                   .required = attribute.required,
                                   .default_value = default_of(attribute.default_value)});
    }
    below = schema.since_version - 1;
    versions.insert(versions.begin(), std::move(schema));
  }
  apply_attribute_history(type, versions);
  return versions;
}

std::span<const OperatorSchema> versions(OpId op) {
  thread_local std::vector<const std::vector<OperatorSchema>*> seen;
  if (index_of(op) >= seen.size()) seen.resize(index_of(op) + 1);
  if (seen[index_of(op)] == nullptr) {
    static std::mutex mutex;
    static auto& all = *new std::map<OpId, std::vector<OperatorSchema>>();  // Never destroyed: values borrow from it.
    const std::scoped_lock lock(mutex);
    if (!all.contains(op)) all[op] = read_versions(op);
    seen[index_of(op)] = &all[op];
  }
  return *seen[index_of(op)];
}

std::span<const OpId> operators() {
  static const std::vector<OpId> all = [] {
    std::vector<OpId> ids;
    for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
      ids.push_back(op_id(schema.domain(), schema.Name()));
    std::ranges::sort(ids, {}, [](OpId id) { return op_type(id).qualified(); });
    return ids;
  }();
  return all;
}

}  // namespace

const Schemas& onnx_schemas() {
  static constexpr Schemas kSchemas{.versions = versions, .operators = operators};
  return kSchemas;
}

const OperatorSchema* schema_at(OpId op, int opset) {
  const OperatorSchema* found = nullptr;
  for (const OperatorSchema& schema : versions(op)) {
    if (schema.since_version <= opset) found = &schema;
  }
  return found;
}

const OperatorSchema* schema_of(const Model& model, VertexId v) {
  const Vertex& vertex = model.topology()[v];
  return vertex.is(role::kOp) ? schema_at(vertex.op, model.opset(vertex.graph, op_type(vertex.op).domain())) : nullptr;
}

int newest_opset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at(onnx::ONNX_DOMAIN).second;
}

int ir_version_for(int opset) {
  // The first opset of each IR version from 4 on.
  constexpr std::array kFirstOpsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 3 + static_cast<int>(std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

}  // namespace onnxql
