#pragma once

#include <string>
#include <string_view>

#include "storage/model.h"
#include "storage/onnx/text_form.h"

namespace onnxql {

// A serialized ModelProto from ONNX's text form, at opset 18 unless the text has a header.
inline std::string model_bytes(std::string_view text) {
  const std::string header = text.starts_with('<') ? "" : R"(<ir_version: 10, opset_import: ["" : 18]>)";
  return parse_text_form(header + std::string(text));
}

inline Model model_from_text(std::string_view text) { return load_model_from_bytes("model.onnx", model_bytes(text)); }

}  // namespace onnxql
