#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Protobuf lets a singular message come in several pieces, which mean what their concatenation means. Its own writers
// never split one, but appending one serialized model to another does.
namespace onnxql {

// All pieces of the message in field `number`, or nothing if there is none.
[[nodiscard]] std::optional<std::string> joined(std::string_view message, std::uint32_t number);
// An equivalent skeleton in which each graph and tensor is one piece, and each attribute has one name.
[[nodiscard]] std::string with_messages_joined(std::string_view skeleton);

}  // namespace onnxql
