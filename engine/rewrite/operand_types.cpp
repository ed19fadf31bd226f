#include "engine/rewrite/operand_types.h"

#include <algorithm>

#include "base/compare.h"
#include "storage/inference.h"
#include "storage/new_operator_types.h"
#include "storage/onnx_fields.h"
#include "storage/schemas.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

// The first input that has the type of an output; past the last if there is none.
std::size_t slot_typed_like(const OperatorSchema* schema, std::size_t port) {
  if (schema == nullptr || schema->outputs.empty()) return SIZE_MAX;
  const ParameterSchema& output = schema->outputs[std::min(port, schema->outputs.size() - 1)];
  const auto input = std::ranges::find_if(
      schema->inputs, [&](const ParameterSchema& candidate) { return share_a_type(&candidate, &output); });
  return input == schema->inputs.end() ? SIZE_MAX : input - schema->inputs.begin();
}

}  // namespace

bool share_a_type(const ParameterSchema* a, const ParameterSchema* b) {
  return a != nullptr && b != nullptr && a->type_variable == b->type_variable && a->homogeneous && b->homogeneous;
}

Facts OperandTypes::facts(const Source& source) const {
  if (source.kind == Source::Kind::kExisting) return facts_of(model_, source.tensor);
  if (source.kind == Source::Kind::kConstant) return facts_of(model_, StoredTensor::of_record(model_, source.constant));
  if (source.blueprint == nullptr) return {};
  Blueprint& blueprint = *source.blueprint;
  if (blueprint.facts.empty() && blueprint.kind == Blueprint::Kind::kInput) {
    blueprint.facts = {facts_of(model_, blueprint.type)};
  } else if (blueprint.facts.empty()) {
    const std::string attributes = wire::select(blueprint.record, fields::node::kAttribute);
    OperatorCall call{
        .op = blueprint.op, .opset = blueprint.opset, .attributes = attributes, .outputs = blueprint.outputs};
    for (const Source& input : blueprint.inputs) {
      call.inputs.push_back(input.kind == Source::Kind::kOmitted ? std::nullopt : std::optional(facts(input)));
    }
    blueprint.facts = facts_of(model_, call);
  }
  return blueprint.facts[source.port];
}

std::set<DataType> OperandTypes::dtypes(const Source& source) {
  if (source.kind == Source::Kind::kExisting) return dtypes(source.tensor);
  if (const DataType known = type_in(model_, facts(source)).dtype; known != DataType::kUndefined) return {known};
  if (source.blueprint == nullptr) return {};
  const std::size_t slot = slot_typed_like(schema_at(source.blueprint->op, source.blueprint->opset), source.port);
  return slot < source.blueprint->inputs.size() ? dtypes(source.blueprint->inputs[slot]) : std::set<DataType>();
}

// Follows the type upstream to one of the function's inputs, and from there to the callers.
std::set<DataType> OperandTypes::dtypes(TensorId t) {
  const NestingGuard guard;
  const Topology& topology = model_.topology();
  std::set<DataType> found;
  std::vector<TensorId> path;
  while (t != TensorId::kNone) {
    const VertexId v = topology.producer(t);
    const Graph& graph = model_.graph_of(v);
    // Behind a new operator that no schema knows, a tensor is taken to have the type that it had.
    DataType known = type_of(model_, t).dtype;
    if (known == DataType::kUndefined) known = type_of(model_.origin(), model_.detail(t).ancestor).dtype;
    if (known != DataType::kUndefined) found = {known};
    if (known != DataType::kUndefined || graph.root == GraphId::kMain) break;
    if (const auto [entry, added] = in_functions_.try_emplace(t); !added) {
      found = entry->second;
      break;
    }
    path.push_back(t);
    if (topology[v].is(role::kBodyInput) && graph.is_function()) {
      const std::size_t slot = std::ranges::find(graph.inputs, v) - graph.inputs.begin();
      for (const VertexId caller : topology.with_op(graph.function)) {
        if (model_.callee(caller) == graph.root) found.merge(dtypes(topology.input(caller, slot)));
      }
    }
    t = topology.input(v, slot_typed_like(schema_of(model_, v), topology.port(t)));
  }
  for (const TensorId passed : path) in_functions_[passed] = found;
  return found;
}

}  // namespace onnxql
