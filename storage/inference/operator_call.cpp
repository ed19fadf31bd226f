#include "storage/inference/operator_call.h"

#include "storage/wire.h"

namespace onnxql {

OperatorCall OperatorCall::of(const Model& model, VertexId v, std::string_view attributes,
                              const std::function<Facts(TensorId)>& facts_of_input) {
  const Topology& topology = model.topology();
  const Vertex& vertex = topology[v];
  OperatorCall call{
      .op = vertex.op, .opset = model.opset(vertex.graph, op_type(vertex.op).domain()), .attributes = attributes};
  call.inputs.reserve(vertex.input_count);
  for (const TensorId t : topology.inputs(v))
    call.inputs.push_back(t == TensorId::kNone ? std::nullopt : std::optional(facts_of_input(t)));
  for (std::uint32_t port = 0; port < vertex.output_count; ++port)
    call.outputs.push_back(topology.output(v, port) != TensorId::kNone);
  return call;
}

void OperatorCall::append_key(std::string& key) const {
  const auto add = [&](std::uint64_t number) { wire::put_varint(key, number); };
  add(index_of(op));
  add(opset);
  add(inputs.size());
  for (const auto& input : inputs) {
    add(input ? index_of(input->type) + 1 : 0);
    add(input ? index_of(input->elements) : 0);
    add(input ? index_of(input->constant) : 0);
  }
  add(outputs.size());
  for (const bool present : outputs) add(present ? 1 : 0);
  key += attributes;
}

}  // namespace onnxql
