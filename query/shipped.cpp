#include "query/shipped.h"

#include <vector>

namespace onnxql {

std::span<const ShippedScript> all_shipped_scripts() {
  static const std::vector<ShippedScript> scripts{
#include "shipped_scripts.inc"
  };
  return scripts;
}

}  // namespace onnxql
