#pragma once

#include <string>
#include <string_view>

#include "base/text.h"
#include "storage/wire.h"

// What the catalog's blobs are made of: varints, and strings with a varint length in front.
namespace onnxql {

[[noreturn]] inline void fail_damaged_entry() {
  throw Error(Error::Stage::kModel, "its entry in the catalog is damaged", {},
              "delete the catalog, and index the models again");
}

inline void put_string(std::string& out, std::string_view bytes) {
  wire::put_varint(out, bytes.size());
  out += bytes;
}

class BlobReader {
 public:
  explicit BlobReader(std::string_view blob) : rest_(blob) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    const std::uint64_t value = wire::take_varint(rest_);
    if (value > most) fail_damaged_entry();
    return value;
  }
  // Of items that follow, each of at least a byte.
  std::uint32_t count() { return static_cast<std::uint32_t>(number(std::min<std::size_t>(rest_.size(), INT32_MAX))); }
  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) fail_damaged_entry();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  std::string_view string() { return bytes(number()); }

 private:
  std::string_view rest_;
};

}  // namespace onnxql
