#include "storage/split_messages.h"

#include <algorithm>
#include <vector>

#include "storage/message_tree.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

bool is_singular_message(Message parent, std::uint32_t number) {
  namespace f = fields::attribute;
  if (parent == Message::kAttribute)
    return number == f::kTensor || number == f::kGraph || number == f::kSparseTensor || number == f::kTypeProto;
  if (parent == Message::kModel) return number == fields::model::kGraph;
  return (parent == Message::kSparse || parent == Message::kTraining) && child_of(parent, number) != Message::kOther;
}

std::string rejoined(std::string_view message, Message kind, int depth) {
  if (kind == Message::kOther || kind == Message::kTensor) return std::string(message);
  std::string out;
  std::vector<std::uint32_t> written;
  for (const wire::Field& field : wire::Fields(message)) {
    const std::uint32_t number = field.bytes_number();
    const Message child = child_of(kind, number);
    if (std::ranges::contains(written, number)) continue;
    if (is_singular_message(kind, number)) {
      wire::put_bytes(out, number, rejoined(joined(message, number).value_or(""), child, deeper(depth)));
      written.push_back(number);
    } else if (kind == Message::kAttribute && number == fields::attribute::kName) {
      wire::put_bytes(out, number, wire::find_bytes(message, number));
      written.push_back(number);
    } else if (child != Message::kOther) {
      wire::put_bytes(out, number, rejoined(field.bytes, child, deeper(depth)));
    } else {
      out += field.whole;
    }
  }
  return out;
}

}  // namespace

std::optional<std::string> joined(std::string_view message, std::uint32_t number) {
  std::optional<std::string> content;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.is_bytes(number)) (content ? *content : content.emplace()) += field.bytes;
  }
  return content;
}

std::string with_messages_joined(std::string_view skeleton) { return rejoined(skeleton, Message::kModel, 0); }

}  // namespace onnxql
