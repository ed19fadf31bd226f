#pragma once

#include <string>
#include <string_view>

// ONNX's text form, through ONNX's own parser and printer.
namespace onnxql {

// Returns a serialized ModelProto. The error gives the line and column.
[[nodiscard]] std::string parse_text_form(std::string_view text);
// From a serialized ModelProto. Fails if the text would not read back as the same model.
[[nodiscard]] std::string print_text_form(std::string_view model);

}  // namespace onnxql
