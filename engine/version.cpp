#include "onnxql/onnxql.h"

namespace onnxql {

std::string_view version() { return ONNXQL_VERSION; }

}  // namespace onnxql
