#pragma once

#include <string>

#include "onnxql/error.h"

namespace onnxql {

// What `INCLUDE name` means in the script `from`: a shipped script, or a file beside it.
[[nodiscard]] Script included_script(const std::string& name, const Script& from);

}  // namespace onnxql
