// Putting the large tensors back into a skeleton.

#include "base/watch.h"
#include "storage/message_tree.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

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

void append_from(std::string& out, const Store& store, std::uint64_t offset, std::size_t size) {
  out.resize_and_overwrite(out.size() + size, [](char* /*bytes*/, std::size_t length) { return length; });
  store.read(offset, &out[out.size() - size], size);
}

}  // namespace

Expansion::Expansion(std::string_view skeleton, std::span<const Store> stores)
    : pieces_(1), stores_(stores), size_(expand(pieces_, skeleton, Message::kModel, 0)) {}

// Edits shift the tensors off their pages, and the kernel copies such ranges more slowly than one large buffer does.
void Expansion::write_to(File& file) const {
  constexpr std::uint64_t kBufferBytes = std::uint64_t{1} << 20U;
  OpenStores stores(stores_);
  std::string buffer;
  for (const auto& [header, kept, payload] : pieces_) {
    buffer += header;
    buffer += kept;
    for (std::uint64_t done = 0; done < payload.size;) {
      if (buffer.size() >= kBufferBytes) {
        watch::poll();
        file.append(buffer);
        buffer.clear();
      }
      const std::uint64_t step = std::min(payload.size - done, kBufferBytes - buffer.size());
      append_from(buffer, stores.at(payload.store), payload.offset + done, step);
      done += step;
    }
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
    if (payload.size > 0) append_from(out, stores.at(payload.store), payload.offset, payload.size);
  }
  return out;
}

}  // namespace onnxql
