#include "storage/edit/faults.h"

#include <algorithm>

#include "base/text.h"
#include "storage/inference.h"
#include "storage/onnx/operator_inference.h"
#include "storage/onnx_fields.h"
#include "storage/order.h"
#include "storage/schemas.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

bool has_unknown_operator(const Model& model) {
  return std::ranges::any_of(model.topology().op_counts(), [&](const Topology::OpCount& entry) {
    return std::ranges::any_of(model.topology().with_op(entry.op), [&](VertexId v) {
      return schema_of(model, v) == nullptr && fault_of(model, v) == kUnknownOperatorFault;
    });
  });
}

bool is_old(const Model& model, VertexId v, std::string_view fault) {
  const Model& origin = model.origin();
  if (index_of(v) < origin.topology().size()) return fault_of(origin, v) == fault;
  for (std::uint32_t port = 0; port < std::max(model.topology()[v].output_count, 1U); ++port) {
    const TensorId ancestor = model.detail(TensorId{index_of(v) + port}).ancestor;
    if (ancestor == TensorId::kNone) continue;
    // An operator that was inserted behind its ancestor has a fault of its own.
    const VertexId before = origin.topology().producer(ancestor);
    const bool copied_body = model.topology()[v].graph != origin.topology()[before].graph;
    if ((copied_body || !model.topology().alive(before)) && fault_of(origin, before) == fault) return true;
  }
  return false;
}

// The checker wants an element type and a rank of the main graph's inputs and outputs.
std::string_view interface_fault(const Model& model, VertexId v) {
  if (!model.topology()[v].is(role::kInput | role::kOutput)) return "";
  if (!model.detail(v).declared_by_script && index_of(v) < model.origin().topology().size()) return "";
  const Type type = Type::parse(wire::find_bytes(model.detail(v).declared, fields::value_info::kType));
  if (type.kind == Type::Kind::kContainer) return "";
  if (type.dtype == DataType::kUndefined) return "its dtype is unknown";
  return type.shape ? "" : "its rank is unknown";
}

}  // namespace

void check_for_new_faults(const Model& model) {
  std::vector<VertexId> vertices = topological_order(model);
  vertices.insert_range(vertices.begin(), model.graph(GraphId::kMain).inputs);
  std::optional<bool> unknown_before;
  for (const VertexId v : vertices) {
    if (!model.topology().alive(v)) continue;
    std::string_view fault = fault_of(model, v);
    if (fault == kUnknownOperatorFault) {
      if (!unknown_before) unknown_before = has_unknown_operator(model.origin());
      if (*unknown_before) continue;
    } else if (fault.empty() || is_old(model, v, fault)) {
      fault = interface_fault(model, v);
    }
    if (!fault.empty()) fail_model("the result would be invalid: ", model.mention(v), ": ", fault);
  }
}

}  // namespace onnxql
