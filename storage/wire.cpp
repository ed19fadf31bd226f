#include "storage/wire.h"

#include <array>
#include <bit>

#include "base/text.h"

namespace onnxql::wire {

static_assert(std::endian::native == std::endian::little, "ONNX files are read in place");

void fail_malformed() { fail_model("the file is damaged: it holds malformed protobuf"); }

std::string_view find_bytes(std::string_view message, std::uint32_t number) {
  std::string_view found;
  for (const Field& field : Fields(message)) {
    if (field.is_bytes(number)) found = field.bytes;
  }
  return found;
}

std::optional<std::uint64_t> find_varint(std::string_view message, std::uint32_t number) {
  std::optional<std::uint64_t> found;
  for (const Field& field : Fields(message)) {
    if (field.is_varint(number)) found = field.varint;
  }
  return found;
}

std::string select(std::string_view message, std::uint32_t number) {
  std::string out;
  for (const Field& field : Fields(message)) {
    if (field.number() == number) out += field.whole;
  }
  return out;
}

void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

void put_header(std::string& out, std::uint32_t number, std::uint64_t size) {
  put_varint(out, tag_of(number, Encoding::kBytes));
  put_varint(out, size);
}

void put_bytes(std::string& out, std::uint32_t number, std::string_view bytes) {
  put_header(out, number, bytes.size());
  out += bytes;
}

void put_integer(std::string& out, std::uint32_t number, std::int64_t value) {
  put_varint(out, tag_of(number, Encoding::kVarint));
  put_varint(out, static_cast<std::uint64_t>(value));
}

void put_float(std::string& out, std::uint32_t number, float value) {
  put_varint(out, tag_of(number, Encoding::kFixed32));
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  out.append(bytes.data(), bytes.size());
}

std::string bytes_field(std::uint32_t number, std::string_view bytes) {
  std::string out;
  put_bytes(out, number, bytes);
  return out;
}

std::string integer_field(std::uint32_t number, std::int64_t value) {
  std::string out;
  put_integer(out, number, value);
  return out;
}

std::string replace(std::string_view message, std::initializer_list<Replacement> replacements) {
  const auto bit_of = [&](std::uint32_t number) {
    std::uint64_t bit = 1;
    for (const Replacement& replacement : replacements) {
      if (replacement.number == number) return bit;
      bit <<= 1U;
    }
    return std::uint64_t{0};
  };
  std::uint64_t present = 0;
  for (const Field& field : Fields(message)) present |= bit_of(field.number());

  std::string out;
  out.reserve(message.size());
  std::uint64_t written = 0;
  const auto write_due = [&](std::uint32_t next_number) {
    std::uint64_t bit = 1;
    for (const Replacement& replacement : replacements) {
      const bool due = (present & bit) != 0 ? replacement.number == next_number : replacement.number < next_number;
      if (due && (written & bit) == 0) {
        out += replacement.fields;
        written |= bit;
      }
      bit <<= 1U;
    }
  };
  for (const Field& field : Fields(message)) {
    write_due(field.number());
    if (bit_of(field.number()) == 0) out += field.whole;
  }
  write_due(UINT32_MAX);
  return out;
}

std::string replace_bytes(std::string_view message, std::uint32_t number, std::string_view bytes) {
  return replace(message, {{number, bytes_field(number, bytes)}});
}

std::string transform(std::string_view message, std::uint32_t number,
                      const std::function<std::string(std::string_view)>& change) {
  std::string out;
  for (const Field& field : Fields(message)) {
    if (field.is_bytes(number)) {
      put_bytes(out, number, change(field.bytes));
    } else {
      out += field.whole;
    }
  }
  return out;
}

}  // namespace onnxql::wire
