// Reading a model's file without its large tensors.

#include <algorithm>

#include "base/watch.h"
#include "storage/message_tree.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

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

}  // namespace

std::string read_skeleton(const Store& file) { return SkeletonReader(file).read(); }

}  // namespace onnxql
