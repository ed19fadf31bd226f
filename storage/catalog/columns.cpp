#include "storage/catalog/columns.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstring>

#include "base/hash.h"
#include "base/limits.h"
#include "base/watch.h"
#include "storage/catalog/bytes.h"
#include "storage/onnx_fields.h"

namespace onnxql {
namespace {

constexpr int kCompressionLevel = 1;
// An operator with more attribute bytes than this is looked up in the skeleton.
constexpr std::size_t kLongestAttributes = 512;

// Arrays have the narrowest of these types that holds `largest`, so that they decode without a branch per item.
template <class Use>
void with_width(std::uint64_t largest, Use use) {
  if (largest <= UINT8_MAX) {
    use(std::uint8_t{});
  } else if (largest <= UINT16_MAX) {
    use(std::uint16_t{});
  } else {
    use(std::uint32_t{});
  }
}

void put_array(std::string& out, std::span<const std::uint32_t> items, std::uint64_t largest) {
  with_width(largest, [&]<class Item>(Item) {
    const std::vector<Item> narrow(items.begin(), items.end());
    out.append(reinterpret_cast<const char*>(narrow.data()), narrow.size() * sizeof(Item));
  });
}

// Numbers are stored plus one, so that "none" is 0. Each of the others must be below `end`.
template <class Id>
std::vector<Id> take_optional_ids(BlobReader& in, std::size_t count, std::uint32_t end) {
  std::vector<Id> ids;
  with_width(end, [&]<class Item>(Item) {
    const std::string_view bytes = in.bytes(count * sizeof(Item));
    ids.resize(count);
    Item largest = 0;
    for (std::size_t i = 0; i < count; ++i) {
      Item item;
      std::memcpy(&item, &bytes[i * sizeof item], sizeof item);
      largest = std::max(largest, item);
      ids[i] = Id{std::uint32_t{item} - 1};
    }
    if (largest > end) fail_damaged_entry();
  });
  return ids;
}

// All that the indexer upholds of a vertex by itself.
bool is_sound(const Vertex& kind) {
  if (kind.is(role::kOp) != (kind.op != OpId::kNone)) return false;
  if (kind.is(role::kOp)) return (kind.roles & ~(role::kOp | role::kConst | role::kOmitted | role::kOwnsBodies)) == 0;
  if (kind.is(role::kLaterPort)) {
    return (kind.roles & ~role::kOmitted) == role::kLaterPort && kind.input_count == 0 && kind.output_count > 0;
  }
  if (kind.roles == role::kOutput || kind.roles == role::kBodyOutput)
    return kind.input_count == 1 && kind.output_count == 0;
  if (kind.roles == role::kModel || kind.roles == role::kGraph) return kind.input_count == 0 && kind.output_count == 0;
  constexpr Roles kSources = role::kAnyInput | role::kInitializer | role::kConst | role::kUndefined;
  return kind.roles != 0 && (kind.roles & ~kSources) == 0 && kind.input_count == 0 && kind.output_count == 1;
}

// Vertices that differ only in what they read are of one kind.
std::vector<Vertex> take_kinds(BlobReader& in) {
  std::vector<OpId> ops(in.count() + 1);
  for (OpId& op : std::span(ops).subspan(1)) {
    const std::string_view domain = in.string();
    op = op_id(domain, in.string());
  }
  std::vector<Vertex> kinds(in.count());
  for (Vertex& kind : kinds) {
    kind.op = ops[in.number(ops.size() - 1)];
    kind.roles = static_cast<Roles>(in.number(UINT16_MAX));
    kind.graph = GraphId{static_cast<std::uint32_t>(in.number(kinds.size()))};
    kind.input_count = static_cast<std::uint32_t>(in.number(INT32_MAX));
    kind.output_count = static_cast<std::uint32_t>(in.number(INT32_MAX));
    if (!is_sound(kind)) fail_damaged_entry();
  }
  return kinds;
}

// Returns how many inputs the vertices have.
template <class Item>
std::uint64_t expand_kinds(std::string_view bytes, std::span<const Vertex> kinds, std::span<Vertex> vertices) {
  std::uint64_t inputs = 0;
  const auto place = [&](std::size_t v) -> const Vertex& {
    Item item;
    std::memcpy(&item, &bytes[v * sizeof item], sizeof item);
    if (item >= kinds.size()) fail_damaged_entry();
    vertices[v] = kinds[item];
    vertices[v].first_input = static_cast<std::uint32_t>(inputs);
    inputs += kinds[item].input_count;
    return kinds[item];
  };
  for (std::size_t v = 0; v < vertices.size(); ++v) {
    const Vertex& kind = place(v);
    if (kind.is(role::kLaterPort)) fail_damaged_entry();
    if (kind.output_count <= 1) [[likely]]
      continue;
    if (kind.output_count > vertices.size() - v) fail_damaged_entry();
    for (std::uint32_t port = 1; port < kind.output_count; ++port) {
      const Vertex& later = place(++v);
      if (!later.is(role::kLaterPort) || later.output_count != port) fail_damaged_entry();
    }
  }
  return inputs;
}

}  // namespace

std::string encode_topology(const Model& model) {
  const Topology& topology = model.topology();
  using Kind = std::array<std::uint32_t, 5>;
  const auto hash_kind = [](const Kind& kind) { return std::ranges::fold_left(kind, std::uint64_t{0}, hash_mix); };
  boost::unordered_flat_map<Kind, std::uint32_t, decltype(hash_kind)> kinds;
  boost::unordered_flat_map<OpId, std::uint32_t> ops{{OpId::kNone, 0}};
  std::string op_names;
  std::string kind_records;
  std::vector<std::uint32_t> kind_of;
  std::vector<std::uint32_t> inputs;
  for (const Vertex& vertex : topology.vertices()) {
    Kind kind{index_of(vertex.op), vertex.roles, index_of(vertex.graph), vertex.input_count, vertex.output_count};
    const auto [entry, new_kind] = kinds.try_emplace(kind, kinds.size());
    if (new_kind) {
      const auto [op, new_op] = ops.try_emplace(vertex.op, ops.size());
      if (new_op) {
        put_string(op_names, op_type(vertex.op).domain());
        put_string(op_names, op_type(vertex.op).name());
      }
      kind[0] = op->second;
      for (const std::uint32_t number : kind) wire::put_varint(kind_records, number);
    }
    for (const TensorId t : topology.inputs(VertexId{static_cast<std::uint32_t>(kind_of.size())}))
      inputs.push_back(index_of(t) + 1);
    kind_of.push_back(entry->second);
  }
  std::string out;
  put_string(out, model.header().record);
  wire::put_varint(out, ops.size() - 1);
  out += op_names;
  wire::put_varint(out, kinds.size());
  out += kind_records;
  wire::put_varint(out, topology.size());
  put_array(out, kind_of, kinds.size());
  put_array(out, inputs, topology.size());
  return out;
}

StoredGraph decode_topology(std::string_view blob) {
  BlobReader in(blob);
  Header header = Header::parse(in.string());
  const std::vector<Vertex> kinds = take_kinds(in);
  std::vector<Vertex> vertices(in.count());
  std::uint64_t input_count = 0;
  with_width(kinds.size(), [&]<class Item>(Item) {
    input_count = expand_kinds<Item>(in.bytes(vertices.size() * sizeof(Item)), kinds, vertices);
  });
  if (input_count > INT32_MAX) fail_damaged_entry();
  auto inputs = take_optional_ids<TensorId>(in, input_count, vertices.size());
  if (!in.done() || vertices.size() < 2 || vertices[0].roles != role::kModel) fail_damaged_entry();
  return {std::move(header), Topology(std::move(vertices), std::move(inputs))};
}

AttributeColumn collect_attributes(const Model& model) {
  static const OpId constant = op_id("Constant");
  const Topology& topology = model.topology();
  AttributeColumn column{.distinct = {""}, .of_vertex = std::vector<std::uint32_t>(topology.size())};
  boost::unordered_flat_map<std::string, std::uint32_t, StringHash> numbers;
  std::string records;
  for (std::uint32_t v = 0; v < topology.size(); ++v) {
    const Vertex& vertex = topology[VertexId{v}];
    column.of_vertex[v] = AttributeColumn::kInSkeleton;
    if (!vertex.is(role::kOp) || vertex.is(role::kOwnsBodies) || vertex.op == constant) continue;
    records.clear();
    for (const wire::Field& field : wire::Fields(model.detail(VertexId{v}).record)) {
      if (field.is_bytes(fields::node::kAttribute)) records += field.whole;
    }
    if (records.size() > kLongestAttributes) continue;
    column.of_vertex[v] = records.empty() ? 0 : numbers.try_emplace(records, column.distinct.size()).first->second;
    if (column.of_vertex[v] == column.distinct.size()) column.distinct.push_back(records);
  }
  return column;
}

std::string encode_attributes(const AttributeColumn& column) {
  std::string out;
  wire::put_varint(out, column.distinct.size());
  for (const std::string& records : column.distinct) put_string(out, records);
  std::vector<std::uint32_t> numbers = column.of_vertex;
  for (std::uint32_t& number : numbers) ++number;
  put_array(out, numbers, column.distinct.size());
  return out;
}

AttributeColumn decode_attributes(std::string_view blob, std::size_t vertices) {
  BlobReader in(blob);
  AttributeColumn column;
  column.distinct.resize(in.count());
  for (std::string& records : column.distinct) records = in.string();
  column.of_vertex = take_optional_ids<std::uint32_t>(in, vertices, column.distinct.size());
  if (!in.done()) fail_damaged_entry();
  return column;
}

std::string encode_copies(const ExternalCopies& copies) {
  std::string out;
  for (const auto& [place, bytes] : copies) {
    put_string(out, place.first);
    wire::put_varint(out, place.second);
    put_string(out, bytes);
  }
  return out;
}

ExternalCopies decode_copies(std::string_view blob) {
  ExternalCopies copies;
  for (BlobReader in(blob); !in.done();) {
    const std::string location(in.string());
    const std::uint64_t offset = in.number();
    copies[{location, offset}] = in.string();
  }
  return copies;
}

std::string compress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string out;
  out.resize_and_overwrite(ZSTD_compressBound(bytes.size()), [&](char* start, std::size_t room) {
    const std::size_t size =
        ZSTD_compressCCtx(context.get(), start, room, bytes.data(), bytes.size(), kCompressionLevel);
    return ZSTD_isError(size) != 0 ? 0 : size;
  });
  if (out.empty()) throw std::bad_alloc();
  out.shrink_to_fit();
  return out;
}

std::string decompress(std::string_view blob) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const std::uint64_t size = ZSTD_getFrameContentSize(blob.data(), blob.size());
  if (size > limits::kModelGraphBytes) fail_damaged_entry();  // Its error codes too.
  watch::reserve(size);
  std::string out;
  out.resize_and_overwrite(size, [&](char* start, std::size_t /*room*/) {
    return ZSTD_decompressDCtx(context.get(), start, size, blob.data(), blob.size()) == size ? size : 0;
  });
  if (out.size() != size) fail_damaged_entry();
  return out;
}

}  // namespace onnxql
