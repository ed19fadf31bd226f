#include "storage/skeleton.h"

#include "storage/message_tree.h"

namespace onnxql {
namespace {

using TensorChange = std::function<std::optional<std::string>(std::string_view)>;

std::optional<std::string> transformed(std::string_view message, Message kind, const TensorChange& change, int depth) {
  if (kind == Message::kTensor) return change(message);
  std::optional<std::string> out;
  for (const wire::Field& field : wire::Fields(message)) {
    const Message child = child_of(kind, field.bytes_number());
    const auto content =
        child == Message::kOther ? std::nullopt : transformed(field.bytes, child, change, deeper(depth));
    if (content) {
      if (!out) out.emplace(message.data(), field.whole.data());
      wire::put_bytes(*out, field.number(), *content);
    } else if (out) {
      *out += field.whole;
    }
  }
  return out;
}

}  // namespace

Payload Payload::decode(std::string_view bytes) {
  Payload payload;
  payload.field = static_cast<std::uint32_t>(wire::take_varint(bytes));
  payload.store = static_cast<std::uint32_t>(wire::take_varint(bytes));
  payload.offset = wire::take_varint(bytes);
  payload.size = wire::take_varint(bytes);
  if (!holds_elements(payload.field)) wire::fail_malformed();
  return payload;
}

std::string Payload::encode() const {
  std::string content;
  for (const std::uint64_t number : {std::uint64_t{field}, std::uint64_t{store}, offset, size})
    wire::put_varint(content, number);
  return wire::bytes_field(kField, content);
}

void for_each_tensor(std::string_view skeleton, const std::function<void(std::string_view)>& each) {
  const auto visit = [&](std::string_view tensor) -> std::optional<std::string> {
    each(tensor);
    return std::nullopt;
  };
  transformed(skeleton, Message::kModel, visit, 0);
}

std::string transform_tensors(std::string_view skeleton, const TensorChange& change) {
  auto changed = transformed(skeleton, Message::kModel, change, 0);
  return changed ? std::move(*changed) : std::string(skeleton);
}

}  // namespace onnxql
