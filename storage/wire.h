#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

// Protobuf's wire format, over bytes in memory. Nothing is copied, and unknown fields pass through untouched.
// Malformed bytes throw Error::Stage::kModel.
namespace onnxql::wire {

enum class Encoding : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr std::uint64_t tag_of(std::uint32_t number, Encoding encoding) {
  return (std::uint64_t{number} << 3U) | static_cast<std::uint64_t>(encoding);
}

struct Field {
  [[nodiscard]] std::uint32_t number() const { return static_cast<std::uint32_t>(tag >> 3U); }
  [[nodiscard]] Encoding encoding() const { return static_cast<Encoding>(tag & 7U); }
  // As in protobuf, a known number with another encoding is an unknown field.
  [[nodiscard]] bool is_bytes(std::uint32_t wanted) const { return tag == tag_of(wanted, Encoding::kBytes); }
  [[nodiscard]] bool is_varint(std::uint32_t wanted) const { return tag == tag_of(wanted, Encoding::kVarint); }
  // The number if this holds bytes, else 0: for a switch.
  [[nodiscard]] std::uint32_t bytes_number() const { return encoding() == Encoding::kBytes ? number() : 0; }

  std::uint64_t tag = 0;
  std::uint64_t varint = 0;
  std::string_view bytes;  // The content, unless this is a varint.
  std::string_view whole;  // With the tag.
};

[[noreturn]] void fail_malformed();

// Takes a varint off the front of `bytes`.
inline std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) [[likely]]
      return value;
  }
  fail_malformed();
}

// The fields of a message: `for (const Field& field : Fields(message))`.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  struct End {};
  [[nodiscard]] Fields begin() const { return ++Fields(rest_); }
  [[nodiscard]] static End end() { return {}; }
  bool operator!=(End /*end*/) const { return field_.tag != 0; }
  const Field& operator*() const { return field_; }

  [[gnu::always_inline]] Fields& operator++() {
    if (rest_.empty()) {
      field_.tag = 0;
      return *this;
    }
    const char* start = rest_.data();
    field_.tag = take_varint(rest_);
    if (field_.number() == 0 || field_.tag > UINT32_MAX) fail_malformed();
    std::uint64_t size = 0;
    switch (field_.encoding()) {
      case Encoding::kBytes:
        size = take_varint(rest_);
        break;
      case Encoding::kVarint:
        field_.varint = take_varint(rest_);
        break;
      case Encoding::kFixed32:
        size = 4;
        break;
      case Encoding::kFixed64:
        size = 8;
        break;
      default:
        fail_malformed();
    }
    if (size > rest_.size()) fail_malformed();
    field_.bytes = {rest_.data(), size};
    rest_.remove_prefix(size);
    field_.whole = {start, rest_.data()};
    return *this;
  }

 private:
  std::string_view rest_;
  Field field_;
};

// Calls `each` for the integers of a repeated field's entry, packed or not.
template <class Each>
void for_each_varint(const Field& field, Each each) {
  if (field.encoding() == Encoding::kVarint) each(field.varint);
  if (field.encoding() != Encoding::kBytes) return;
  for (std::string_view rest = field.bytes; !rest.empty();) each(take_varint(rest));
}

// The last occurrence counts. Absent bytes are empty, with a null `data()`.
[[nodiscard]] std::string_view find_bytes(std::string_view message, std::uint32_t number);
[[nodiscard]] std::optional<std::uint64_t> find_varint(std::string_view message, std::uint32_t number);
// Every occurrence, with its tag.
[[nodiscard]] std::string select(std::string_view message, std::uint32_t number);

void put_varint(std::string& out, std::uint64_t value);
// The tag and length that go before `size` bytes.
void put_header(std::string& out, std::uint32_t number, std::uint64_t size);
void put_bytes(std::string& out, std::uint32_t number, std::string_view bytes);
void put_integer(std::string& out, std::uint32_t number, std::int64_t value);
void put_float(std::string& out, std::uint32_t number, float value);
[[nodiscard]] std::string bytes_field(std::uint32_t number, std::string_view bytes);
[[nodiscard]] std::string integer_field(std::uint32_t number, std::int64_t value);

struct Replacement {
  std::uint32_t number;
  std::string_view fields;  // With their tags; empty to drop the field.
};
// `message` with every occurrence of each number replaced. New fields stand where the old ones began, or else in the
// order of numbers. Precondition: `replacements` ascend.
[[nodiscard]] std::string replace(std::string_view message, std::initializer_list<Replacement> replacements);
[[nodiscard]] std::string replace_bytes(std::string_view message, std::uint32_t number, std::string_view bytes);
// `message` with the content of each occurrence of `number` passed through `change`.
[[nodiscard]] std::string transform(std::string_view message, std::uint32_t number,
                                    const std::function<std::string(std::string_view)>& change);

}  // namespace onnxql::wire
