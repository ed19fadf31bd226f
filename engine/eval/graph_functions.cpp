// The functions on pieces of a model.

#include "base/text.h"
#include "engine/eval/evaluator.h"
#include "engine/eval/foldable.h"
#include "engine/eval/functions.h"
#include "storage/tensor_summary.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using enum Builtin;

const Value& piece(const Call& call, std::string_view wanted) {
  const Value& value = result_of(call.args[0]);
  if (!value.is_handle()) call.refuse(0, wanted);
  return value;
}

Value keys_or_properties(const Call& call, Evaluator& evaluator) {
  Value map = call.args[0];
  if (!map.is(Kind::kMap)) map = properties_of(evaluator.model_of(piece(call, "a map or a piece of a model")), map);
  if (call.id() == kProperties) return map;
  List keys;
  for (const auto& [key, item] : map.as_map().entries) keys.push_back(Value::string(key));
  return Value::list(std::move(keys));
}

Value of_path(const Call& call) {
  if (call.id() == kLength && call.args[0].is(Kind::kList)) return Value::integer(std::ssize(call.list(0)));
  const List& steps = call.expect(0, Kind::kPath, "a path").as_list();
  if (call.id() == kLength) return Value::integer(std::ssize(steps) / 2);
  List items;
  for (std::size_t i = call.id() == kNodes ? 0 : 1; i < steps.size(); i += 2) items.push_back(steps[i]);
  return Value::list(std::move(items));
}

Value of_edge(const Call& call, Evaluator& evaluator) {
  const Value& handle = call.expect(0, Kind::kEdge, "an edge");
  const Model& model = evaluator.model_of(handle);
  if (call.id() == kType) return edge_type(model, edge_of(handle));
  return vertex_value(handle.model(), call.id() == kStartNode ? source_of(model.topology(), edge_of(handle))
                                                              : target_of(model, edge_of(handle)));
}

Value labels(const Vertex& vertex) {
  List names;
  for (int bit = 0; bit < role::kLabelCount; ++bit) {
    if (vertex.is(1U << static_cast<unsigned>(bit))) names.push_back(Value::string(role::label(bit)));
    if (bit == 0 && vertex.is(role::kOp)) names.push_back(Value::string(op_type(vertex.op).qualified()));
  }
  return Value::list(std::move(names));
}

}  // namespace

Value call_graph_function(const Call& call, Evaluator& evaluator) {
  switch (call.id()) {
    case kKeys:
    case kProperties:
      return keys_or_properties(call, evaluator);
    case kNodes:
    case kRelationships:
    case kLength:
      return of_path(call);
    case kType:
    case kStartNode:
    case kEndNode:
      return of_edge(call, evaluator);
    default:
      break;
  }
  const Value& handle = piece(call, "a vertex or a tensor");
  if (call.id() == kId) return Value::integer(handle.as_int());
  const Model& model = evaluator.model_of(handle);
  const bool of_tensor = call.id() == kStats || call.id() == kDigest;
  const Value subject = of_tensor ? evaluator.tensor_for(handle) : handle;
  const VertexId v = subject.is_null() ? VertexId::kNone : vertex_of(model.topology(), subject);
  if (v == VertexId::kNone) return {};
  if (!of_tensor) return call.id() == kLabels ? labels(model.topology()[v]) : Value::boolean(foldable(model, v));
  const auto stored = StoredTensor::of(model, v);
  if (!stored) return {};
  if (call.id() == kStats) return tensor_stats(*stored);
  const std::int64_t bytes = call.args.size() > 1 ? call.integer(1) : INT64_MAX;
  if (bytes < 0) fail_run("digest takes a number of bytes, not ", bytes);
  return Value::string(tensor_digest(*stored, bytes));
}

}  // namespace onnxql
