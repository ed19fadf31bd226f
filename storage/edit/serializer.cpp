#include "storage/edit/serializer.h"

#include "storage/edit/graph_writer.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {

std::string skeleton_of(const Model& model) {
  namespace f = fields::model;
  const std::string& original = *model.details().skeleton;
  if (!model.edited()) return original;
  const GraphWriter writer(model);
  std::string functions;
  for (const Graph& graph : model.details().graphs) {
    if (graph.is_function() && model.topology().alive(graph.vertex))
      wire::put_bytes(functions, f::kFunction, writer.graph(graph.root));
  }
  // The original knows where its graph stood among the other fields.
  const std::string& frame = model.header().record == model.origin().header().record ? original : model.header().record;
  return wire::replace(
      frame, {{f::kGraph, wire::bytes_field(f::kGraph, writer.graph(GraphId::kMain))}, {f::kFunction, functions}});
}

}  // namespace onnxql
