// What a model holds, and what its operators accept.

#include <map>
#include <ranges>

#include "base/text.h"
#include "engine/database_state.h"
#include "engine/eval/entities.h"
#include "engine/inspect/selection.h"
#include "engine/inspect/wording.h"
#include "onnxql/inspect.h"
#include "query/compiler.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/inference.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

std::vector<ModelSummary::Count> largest_first(const std::map<std::string, std::uint64_t>& counts) {
  std::vector<ModelSummary::Count> sorted;
  for (const auto& [name, count] : counts) {
    if (count > 0) sorted.push_back({name, count});
  }
  std::ranges::stable_sort(sorted, std::greater(), &ModelSummary::Count::count);
  return sorted;
}

std::vector<ModelSummary::Port> ports_of(const Model& model, std::span<const VertexId> vertices) {
  std::vector<ModelSummary::Port> ports;
  for (const VertexId v : vertices) {
    if (!model.topology().alive(v) || model.topology()[v].is(role::kInitializer)) continue;
    ports.push_back({std::string(model.detail(v).name), type_of(model, v).text()});
  }
  return ports;
}

OpId op_named(std::string_view qualified) {
  const std::size_t dot = qualified.rfind('.');
  return dot == std::string_view::npos ? op_id(qualified) : op_id(qualified.substr(0, dot), qualified.substr(dot + 1));
}

std::string accepted_types(const ParameterSchema& parameter) {
  constexpr std::size_t kNearlyAll = 15;
  std::vector<std::string> names;
  names.reserve(parameter.types.size());
  for (const DataType type : parameter.types) names.emplace_back(name_of(type));
  if (names.size() >= kNearlyAll) return concat(parameter.type_variable, ": any of ", names.size(), " types");
  if (names.empty()) return parameter.type_variable;
  return names.size() == 1 ? names[0] : concat(parameter.type_variable, ": ", join(names, ", "));
}

std::string_view type_name(AttributeType type) {
  constexpr std::array kNames = {"?",    "float",   "int",     "string", "tensor",        "graph",          "floats",
                                 "ints", "strings", "tensors", "graphs", "sparse tensor", "sparse tensors", "type",
                                 "types"};
  return kNames[static_cast<std::size_t>(type)];
}

std::string rule_text(const ProseDefault& prose) {
  using enum DefaultRule;
  static const std::map<DefaultRule, std::string_view> kTexts = {{kZero, "0"},
                                                                 {kOne, "1"},
                                                                 {kHalf, "0.5"},
                                                                 {kMinusTwo, "-2"},
                                                                 {kSpatialOnes, "1 for each spatial axis"},
                                                                 {kSpatialZeros, "0 for each spatial axis"},
                                                                 {kSpatialPads, "zeros, or as auto_pad implies"},
                                                                 {kKernelShape, "from the weight's shape"},
                                                                 {kReversedAxes, "the axes reversed"},
                                                                 {kAllAxes, "all axes"},
                                                                 {kReducedAxes, "all axes"},
                                                                 {kUnitAxes, "the axes of size 1"},
                                                                 {kLeadingAxes, "the first axes"},
                                                                 {kOnePerStart, "1 for each start"},
                                                                 {kEqualParts, "equal parts"},
                                                                 {kRank, "the input's rank"},
                                                                 {kInputType, "the input's type"},
                                                                 {kFloatType, "'float'"},
                                                                 {kFloatZeroTensor, "[0.0]"},
                                                                 {kLowest, "the type's lowest"},
                                                                 {kHighest, "the type's highest"},
                                                                 {kZeroPerScanInput, "0 for each scan input"},
                                                                 {kZeroPerScanOutput, "0 for each scan output"},
                                                                 {kAttentionScale, "1 / sqrt(head size)"},
                                                                 {kOnePerNgram, "1 for each n-gram"},
                                                                 {kEmptyList, "[]"},
                                                                 {kHasTrainingOutputs, "from the number of outputs"}};
  if (const auto found = kTexts.find(prose.rule); found != kTexts.end()) return std::string(found->second);
  return prose.rule == kText ? in_quotes(prose.text) : std::string(prose.text);
}

std::string default_text(const OpType& op, const AttributeSchema& attribute, int opset) {
  if (attribute.required) return "required";
  if (const ProseDefault* prose = find_prose_default(op, attribute.name, opset)) return rule_text(*prose);
  return attribute.default_value.is_null() ? "" : literal(attribute.default_value);
}

Table parts_of(const OpType& op, const OperatorSchema& schema, int opset) {
  Table table{.columns = {"part", "name", "type", "default"}};
  const auto add = [&](std::string_view part, std::string_view name, std::string_view type, std::string_view usual) {
    table.rows.push_back({Value::string(part), Value::string(name), Value::string(type), Value::string(usual)});
  };
  for (const auto* parameters : {&schema.inputs, &schema.outputs}) {
    for (const ParameterSchema& parameter : *parameters) {
      add(parameters == &schema.inputs ? "input" : "output", parameter.name + (parameter.variadic ? "..." : ""),
          accepted_types(parameter), parameter.optional ? "optional" : "");
    }
  }
  for (const AttributeSchema& attribute : schema.attributes) {
    if (!attribute.writable && attribute.input < 0) continue;
    add("attribute", attribute.name,
        concat(type_name(attribute.type), attribute.input < 0 ? "" : concat(", from input ", attribute.input)),
        default_text(op, attribute, opset));
  }
  return table;
}

}  // namespace

ModelSummary summarize(Database& database, std::size_t number) {
  const OpenModel model(database, number);
  const Topology& topology = model->topology();
  const Header& header = model->header();
  ModelSummary summary{.producer = std::string(wire::find_bytes(header.record, fields::model::kProducerName)),
                       .ir_version = header.ir_version,
                       .inputs = ports_of(*model, model->graph(GraphId::kMain).inputs),
                       .outputs = ports_of(*model, model->graph(GraphId::kMain).outputs)};
  if (const auto version = wire::find_bytes(header.record, fields::model::kProducerVersion); !version.empty()) {
    summary.producer += concat(' ', version);
  }
  for (const auto& [domain, version] : header.opsets) {
    summary.opsets.push_back({domain, static_cast<std::uint64_t>(version)});
  }
  std::map<std::string, std::uint64_t> operators;
  for (const auto& [op, count] : topology.op_counts()) operators[op_type(op).qualified()] += count;
  summary.operators = largest_first(operators);
  std::map<std::string, std::uint64_t> parameters;
  for (std::uint32_t id = 0; id < topology.size(); ++id) {
    watch::tick();
    const VertexId v{id};
    if (topology[v].is(role::kGraph)) {
      summary.bodies += model->graph_of(v).is_body() ? 1 : 0;
      summary.functions += model->graph_of(v).is_function() ? 1 : 0;
    }
    if (!topology[v].is(role::kConst | role::kInitializer)) continue;
    if (const auto tensor = StoredTensor::of(*model, v)) {
      const std::uint64_t elements = element_count(tensor->dims()).value_or(0);
      parameters[std::string(name_of(tensor->dtype()))] += elements;
      summary.parameter_bytes += byte_count(elements, tensor->dtype());
    }
  }
  summary.parameters = largest_first(parameters);
  return summary;
}

OperatorHelp operator_help(Database& database, std::optional<std::size_t> model, std::string_view name) {
  const OpId op = op_named(name);
  const auto versions = onnx_schemas().versions(op);
  if (versions.empty()) {
    throw Error(Error::Stage::kUsage, concat("ONNX has no schema for ", in_quotes(name)), {},
                suggest(name, known_operators()));
  }
  int opset = model ? OpenModel(database, *model)->opset(GraphId::kMain, op_type(op).domain()) : 0;
  if (opset == 0) opset = versions.back().since_version;
  const OperatorSchema* schema = schema_at(op, opset);
  if (schema == nullptr) {
    fail_usage(name, " came with opset ", versions.front().since_version, ", and this model has opset ", opset);
  }
  OperatorHelp help{.version = schema->since_version,
                    .deprecated = schema->deprecated,
                    .parts = parts_of(op_type(op), *schema, opset)};
  for (const OperatorSchema& version : versions) help.all_versions.push_back(version.since_version);
  return help;
}

std::vector<std::string> known_operators() {
  std::vector<std::string> names;
  for (const OpId op : onnx_schemas().operators()) names.push_back(op_type(op).qualified());
  sort_unique(names);
  return names;
}

std::vector<std::string> definition_names(Database& database) {
  return database.state().compiler->environment().definitions | std::views::keys | std::ranges::to<std::vector>();
}

std::vector<std::string> attribute_names(Database& database, std::optional<std::size_t> number, std::string_view name) {
  const OpId op = op_named(name);
  std::vector<std::string> names;
  for (const OperatorSchema& version : onnx_schemas().versions(op)) {
    for (const AttributeSchema& attribute : version.attributes) names.push_back(attribute.name);
  }
  if (number && names.empty()) {
    const OpenModel model(database, *number);
    for (const VertexId v : model->topology().with_op(op)) {
      for_each_attribute(model->attribute_records(v), [&](const Attribute& one) { names.emplace_back(one.name); });
    }
  }
  sort_unique(names);
  return names;
}

}  // namespace onnxql
