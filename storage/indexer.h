#pragma once

#include "storage/model.h"

// From the records of a skeleton to vertices and edges. The same bytes always give the same numbers.
namespace onnxql {

// Fills `topology` and `details` from `details.skeleton`.
void index_model(const Header& header, Topology& topology, Details& details);
// Adds one FunctionProto to an indexed model.
GraphId index_function(std::string_view record, const Header& header, Topology& topology, Details& details);

[[nodiscard]] OpsetImport parse_opset_import(std::string_view record);

}  // namespace onnxql
