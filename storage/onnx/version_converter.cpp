#include "storage/onnx/version_converter.h"

#include <onnx/version_converter/convert.h>

#include "base/text.h"

namespace onnxql {

std::optional<std::string> convert_version(const std::string& model, int opset) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(model)) fail_model("the file is damaged: an attribute is malformed");
  try {
    return onnx::version_conversion::ConvertVersion(proto, opset).SerializeAsString();
  } catch (const std::exception& error) {
    constexpr std::string_view kAfterAssertion = "` failed: ";
    std::string_view message = error.what();
    if (message.contains("No Adapter")) return std::nullopt;
    if (message.contains(kAfterAssertion))
      message.remove_prefix(message.find(kAfterAssertion) + kAfterAssertion.size());
    fail_model(message);
  }
}

}  // namespace onnxql
