#include "storage/skeleton.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/onnx_fields.h"

namespace onnxql {
namespace {

// The messages through which a tensor can be reached.
enum class Message : std::uint8_t { kOther, kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor };

Message child_of(Message parent, std::uint32_t number) {
  using enum Message;
  namespace f = fields;
  switch (parent) {
    case kModel:
      if (number == f::model::kGraph) return kGraph;
      if (number == f::model::kFunction) return kFunction;
      return number == f::model::kTrainingInfo ? kTraining : kOther;
    case kTraining:
      return number == f::training::kInitialization || number == f::training::kAlgorithm ? kGraph : kOther;
    case kFunction:
      if (number == f::function::kNode) return kNode;
      return number == f::function::kAttributeDefault ? kAttribute : kOther;
    case kGraph:
      if (number == f::graph::kNode) return kNode;
      if (number == f::graph::kInitializer) return kTensor;
      return number == f::graph::kSparseInitializer ? kSparse : kOther;
    case kNode:
      return number == f::node::kAttribute ? kAttribute : kOther;
    case kAttribute:
      if (number == f::attribute::kTensor || number == f::attribute::kTensors) return kTensor;
      if (number == f::attribute::kGraph || number == f::attribute::kGraphs) return kGraph;
      return number == f::attribute::kSparseTensor || number == f::attribute::kSparseTensors ? kSparse : kOther;
    case kSparse:
      return number == f::sparse::kValues || number == f::sparse::kIndices ? kTensor : kOther;
    default:
      return kOther;
  }
}

bool holds_elements(std::uint32_t number) {
  namespace f = fields::tensor;
  return number == f::kRawData || number == f::kFloatData || number == f::kInt32Data || number == f::kInt64Data ||
         number == f::kDoubleData || number == f::kUint64Data;
}

// A body lies three messages below its graph.
int deeper(int depth) {
  if (depth > 3 * (limits::kBodyNesting + 3)) fail_model("bodies are nested more than ", limits::kBodyNesting, " deep");
  return depth + 1;
}

class SkeletonReader {
 public:
  explicit SkeletonReader(const Store& file) : file_(file.opened()) {}

  std::string read() {
    out_.reserve(std::min<std::uint64_t>(file_.size(), kLargestWindow * 4));
    message(Message::kModel, file_.size(), 0);
    refuse_foreign_payloads();
    return std::move(out_);
  }

 private:
  static constexpr std::size_t kSmallestWindow = 1024;
  static constexpr std::size_t kLargestWindow = std::size_t{128} << 10U;
  static constexpr std::size_t kLongestHeader = 20;
  static constexpr std::size_t kLengthBytes = 5;

  // A payload that the file itself held would show other weights here than a runtime reads. Small tensors are copied
  // unread, so they are looked into only if the bytes of such a tag, padded or not, occur more often than expected.
  void refuse_foreign_payloads() const {
    std::string tag;
    wire::put_varint(tag, wire::tag_of(Payload::kField, wire::Encoding::kBytes));
    const std::string_view start = std::string_view(tag).substr(0, tag.size() - 1);
    std::size_t found = 0;
    for (std::size_t at = out_.find(start); at != std::string::npos; at = out_.find(start, at + 1)) {
      if ((out_[at + start.size()] & 0x7F) == tag.back()) ++found;
    }
    if (found == payloads_) return;
    found = 0;
    for_each_tensor(out_, [&](std::string_view tensor) {
      for (const wire::Field& field : wire::Fields(tensor)) found += field.is_bytes(Payload::kField) ? 1 : 0;
    });
    if (found != payloads_) fail_model("a tensor has the field number ", Payload::kField, ", which protobuf reserves");
  }

  // At least `size` bytes from the position on, unless the file ends. The window grows while reading is sequential.
  std::string_view peek(std::size_t size) {
    const std::uint64_t window_end = window_start_ + window_.size();
    if (position_ + size > window_end && window_end < file_.size()) {
      watch::tick(kSmallestWindow);
      const std::size_t wanted =
          position_ > window_end ? kSmallestWindow : std::clamp(window_.size() * 2, kSmallestWindow, kLargestWindow);
      window_.resize_and_overwrite(std::min<std::uint64_t>(wanted, file_.size() - position_),
                                   [](char*, std::size_t n) { return n; });
      file_.read(position_, window_.data(), window_.size());
      window_start_ = position_;
    }
    return std::string_view(window_).substr(position_ - window_start_);
  }

  void copy(std::uint64_t size) {
    if (out_.size() + size > limits::kModelGraphBytes)
      fail_model("the graph, without its weights, is larger than 2 GiB");
    while (size > 0) {
      const std::string_view piece = peek(1).substr(0, size);
      out_ += piece;
      position_ += piece.size();
      size -= piece.size();
    }
  }

  void message(Message kind, std::uint64_t end, int depth) {
    while (position_ < end) {
      const std::string_view start = peek(kLongestHeader);
      std::string_view rest = start;
      const wire::Field field{.tag = wire::take_varint(rest)};
      if (field.number() == 0) wire::fail_malformed();
      std::uint64_t size = 0;
      switch (field.encoding()) {
        case wire::Encoding::kBytes:
          size = wire::take_varint(rest);
          break;
        case wire::Encoding::kVarint:
          wire::take_varint(rest);
          break;
        case wire::Encoding::kFixed32:
          size = 4;
          break;
        case wire::Encoding::kFixed64:
          size = 8;
          break;
        default:
          wire::fail_malformed();
      }
      const std::size_t header = start.size() - rest.size();
      if (header > end - position_ || size > end - position_ - header) {
        if (depth > 0) wire::fail_malformed();
        fail_model("the file is cut off: it ends after ", end, " bytes, inside a record of ", size, " bytes");
      }
      const Message child = size > kInlineTensorBytes ? child_of(kind, field.number()) : Message::kOther;
      if (child != Message::kOther) {
        position_ += header;
        nested(field.tag, child, position_ + size, deeper(depth));
      } else if (kind == Message::kTensor && size > kInlineTensorBytes && holds_elements(field.number())) {
        out_ += Payload{.field = field.number(), .offset = position_ + header, .size = size}.encode();
        ++payloads_;
        position_ += header + size;
      } else {
        copy(header + size);
      }
    }
  }

  // The length is known only afterwards, so it is padded to a fixed width, which protobuf allows.
  void nested(std::uint64_t tag, Message kind, std::uint64_t end, int depth) {
    wire::put_varint(out_, tag);
    const std::size_t length_at = out_.size();
    out_.append(kLengthBytes, '\0');
    message(kind, end, depth);
    std::uint64_t length = out_.size() - length_at - kLengthBytes;
    for (std::size_t i = 0; i < kLengthBytes; ++i, length >>= 7U) {
      out_[length_at + i] = static_cast<char>((length & 0x7FU) | (i + 1 < kLengthBytes ? 0x80U : 0U));
    }
  }

  Store file_;
  std::string window_;
  std::uint64_t window_start_ = 0;
  std::uint64_t position_ = 0;
  std::string out_;
  std::size_t payloads_ = 0;
};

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

using Pieces = std::vector<Expansion::Piece>;

void keep(Pieces& pieces, std::string_view bytes) {
  Expansion::Piece& last = pieces.back();
  if (last.payload.size == 0 && (last.kept.empty() || last.kept.end() == bytes.begin())) {
    last.kept = {last.kept.empty() ? bytes.begin() : last.kept.begin(), bytes.end()};
  } else {
    pieces.push_back({.kept = bytes});
  }
}

// Appends the message's pieces and returns their size.
std::uint64_t expand(Pieces& pieces, std::string_view message, Message kind, int depth) {
  std::uint64_t total = 0;
  for (const wire::Field& field : wire::Fields(message)) {
    const Message child = child_of(kind, field.bytes_number());
    const std::size_t first = pieces.size();
    std::uint64_t size = 0;
    if (kind == Message::kTensor && field.is_bytes(Payload::kField)) {
      const Payload payload = Payload::decode(field.bytes);
      size = payload.size;
      wire::put_header(pieces.emplace_back(Expansion::Piece{.payload = payload}).header, payload.field, size);
    } else if (child != Message::kOther) {
      pieces.emplace_back();
      size = expand(pieces, field.bytes, child, deeper(depth));
      wire::put_header(pieces[first].header, field.number(), size);
      if (pieces.size() == first + 1 && pieces[first].header.size() + size == field.whole.size()) pieces.pop_back();
    }
    if (pieces.size() == first) keep(pieces, field.whole);
    total += pieces.size() > first && !pieces[first].header.empty() ? pieces[first].header.size() + size
                                                                    : field.whole.size();
  }
  return total;
}

// Opens each store once, when it is first needed.
class OpenStores {
 public:
  explicit OpenStores(std::span<const Store> stores) : stores_(stores) {}

  const Store& at(std::uint32_t index) {
    if (index >= stores_.size()) wire::fail_malformed();
    if (!open_ || index != index_) open_ = stores_[index].opened();
    index_ = index;
    return *open_;
  }

 private:
  std::span<const Store> stores_;
  std::optional<Store> open_;
  std::uint32_t index_ = 0;
};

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

std::string read_skeleton(const Store& file) { return SkeletonReader(file).read(); }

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

Expansion::Expansion(std::string_view skeleton, std::span<const Store> stores)
    : pieces_(1), stores_(stores), size_(expand(pieces_, skeleton, Message::kModel, 0)) {}

void Expansion::write_to(File& file) const {
  // Below this, a copy through memory costs less than two more system calls.
  constexpr std::size_t kKernelCopyBytes = std::size_t{32} << 10U;
  constexpr std::size_t kFlushBytes = std::size_t{256} << 10U;
  OpenStores stores(stores_);
  std::string buffer;
  for (const Piece& piece : pieces_) {
    buffer += piece.header;
    buffer += piece.kept;
    const Payload& payload = piece.payload;
    const bool in_kernel = payload.size >= kKernelCopyBytes;
    if (payload.size > 0 && !in_kernel) buffer += stores.at(payload.store).read(payload.offset, payload.size);
    if (in_kernel || buffer.size() >= kFlushBytes) {
      file.append(buffer);
      buffer.clear();
    }
    if (in_kernel) stores.at(payload.store).copy_to(file, payload.offset, payload.size);
  }
  file.append(buffer);
}

std::string Expansion::bytes() const {
  watch::reserve(size_);
  OpenStores stores(stores_);
  std::string out;
  out.reserve(size_);
  for (const auto& [header, kept, payload] : pieces_) {
    out += header;
    out += kept;
    if (payload.size == 0) continue;
    out.resize(out.size() + payload.size);
    stores.at(payload.store).read(payload.offset, &out[out.size() - payload.size], payload.size);
  }
  return out;
}

}  // namespace onnxql
