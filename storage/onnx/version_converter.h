#pragma once

#include <optional>
#include <string>

namespace onnxql {

// A serialized ModelProto at another opset, by ONNX's version converter. Nothing if the converter has no rule for one
// of its operators. What a rule refuses is thrown as Error::Stage::kModel, in its own words.
[[nodiscard]] std::optional<std::string> convert_version(const std::string& model, int opset);

}  // namespace onnxql
