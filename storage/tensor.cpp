// Reading stored tensors.

#include "storage/tensor.h"

#include <algorithm>
#include <cstring>

#include "base/limits.h"
#include "base/small_float.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/external_data.h"
#include "storage/onnx_fields.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace f = fields::tensor;

// Fits the second-level cache.
constexpr std::size_t kChunkBytes = std::size_t{256} << 10U;

std::uint32_t typed_field_of(DataType type) {
  switch (type) {
    case DataType::kFloat:
    case DataType::kComplex64:
      return f::kFloatData;
    case DataType::kDouble:
    case DataType::kComplex128:
      return f::kDoubleData;
    case DataType::kInt64:
      return f::kInt64Data;
    case DataType::kUint32:
    case DataType::kUint64:
      return f::kUint64Data;
    default:
      return f::kInt32Data;
  }
}

bool is_fixed_width(std::uint32_t typed_field) { return typed_field == f::kFloatData || typed_field == f::kDoubleData; }

template <class T>
T load(std::string_view bytes, std::uint64_t index) {
  T value;
  std::memcpy(&value, bytes.data() + (index * sizeof value), sizeof value);
  return value;
}

std::uint64_t bits_at(std::string_view bytes, std::uint64_t index, unsigned bits) {
  if (bits < 8) return (load<std::uint8_t>(bytes, index * bits / 8) >> (index * bits % 8)) & ((1U << bits) - 1);
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data() + (index * (bits / 8)), bits / 8);
  return value;
}

const Store& store_of(const Model& model, const Payload& payload) {
  if (payload.store >= model.stores().size()) wire::fail_malformed();
  return model.stores()[payload.store];
}

Value nest(List::iterator& next, std::span<const std::int64_t> dims) {
  if (dims.empty()) return std::move(*next++);
  List items;
  items.reserve(dims[0]);
  for (std::int64_t i = 0; i < dims[0]; ++i) items.push_back(nest(next, dims.subspan(1)));
  return Value::list(std::move(items));
}

}  // namespace

std::optional<std::uint64_t> element_count(std::span<const std::int64_t> dims) {
  constexpr std::uint64_t kMost = std::uint64_t{1} << 58U;  // Its bytes still fit an int64.
  if (std::ranges::any_of(dims, [](std::int64_t dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::contains(dims, 0)) return 0;
  std::uint64_t count = 1;
  for (const std::int64_t dim : dims) {
    if (__builtin_mul_overflow(count, dim, &count) || count > kMost) return std::nullopt;
  }
  return count;
}

bool is_large(const StoredTensor& tensor) {
  return byte_count(element_count(tensor.dims()).value_or(0), tensor.dtype()) > kInlineTensorBytes;
}

Value element_at(std::string_view bytes, std::uint64_t index, DataType type) {
  if (type == DataType::kFloat) return Value::real(load<float>(bytes, index), type);
  if (type == DataType::kDouble) return Value::real(load<double>(bytes, index), type);
  if (is_complex(type)) {
    const DataType part = type == DataType::kComplex64 ? DataType::kFloat : DataType::kDouble;
    return Value::list({element_at(bytes, 2 * index, part), element_at(bytes, (2 * index) + 1, part)});
  }
  const auto bits = static_cast<unsigned>(bits_of(type));
  const std::uint64_t code = bits_at(bytes, index, bits);
  if (type == DataType::kBool) return Value::boolean(code != 0);
  if (is_floating(type)) return Value::real(decode_small_float(code, type), type);
  if (is_signed_integer(type))
    return Value::integer(static_cast<std::int64_t>(code << (64 - bits)) >> (64 - bits), type);
  return code > INT64_MAX ? Value::real(static_cast<double>(code))
                          : Value::integer(static_cast<std::int64_t>(code), type);
}

StoredTensor StoredTensor::of_record(const Model& model, std::string_view record, bool sparse) {
  StoredTensor tensor(model);
  tensor.sparse_ = sparse;
  tensor.record_ = sparse ? wire::find_bytes(record, fields::sparse::kValues) : record;
  const auto add_dim = [&](std::uint64_t dim) { tensor.dims_.push_back(static_cast<std::int64_t>(dim)); };
  for (const wire::Field& field : wire::Fields(tensor.record_)) {
    if (field.number() == f::kDims && !sparse) wire::for_each_varint(field, add_dim);
    if (field.is_varint(f::kDataType)) tensor.dtype_ = data_type_coded(static_cast<std::int32_t>(field.varint));
    if (field.is_bytes(f::kName)) tensor.name_ = field.bytes;
  }
  if (!sparse) return tensor;
  for (const wire::Field& field : wire::Fields(record)) {
    if (field.number() == fields::sparse::kDims) wire::for_each_varint(field, add_dim);
    if (field.is_bytes(fields::sparse::kIndices)) tensor.indices_ = field.bytes;
  }
  return tensor;
}

std::optional<StoredTensor> StoredTensor::of(const Model& model, VertexId v) {
  const Vertex& vertex = model.topology()[v];
  if (!vertex.is(role::kInitializer | role::kConst)) return std::nullopt;
  const Detail& detail = model.detail(v);
  std::optional<StoredTensor> tensor;
  if (vertex.is(role::kInitializer)) {
    tensor = of_record(model, detail.record, detail.sparse);
  } else if (const Attribute attribute(wire::find_bytes(detail.record, fields::node::kAttribute));
             attribute.holds_tensor()) {
    tensor = attribute.tensor(model);
  } else if (attribute.name.starts_with("value_") && attribute.type != AttributeType::kUndefined) {
    const DataType type = attribute.name.starts_with("value_float") ? DataType::kFloat
                          : attribute.name.starts_with("value_int") ? DataType::kInt64
                                                                    : DataType::kString;
    const auto record =
        std::make_shared<const std::string>(TensorData::from_value(attribute.value(model), type).record());
    tensor = of_record(model, *record);
    tensor->owned_ = record;
  }
  if (tensor) tensor->name_ = detail.name;
  return tensor;
}

std::optional<StoredTensor> StoredTensor::of_constant(const Model& model, TensorId t) {
  if (t == TensorId::kNone) return std::nullopt;
  const VertexId producer = model.topology().producer(t);
  return model.topology()[producer].is(role::kConst) ? of(model, producer) : std::nullopt;
}

void StoredTensor::fail(std::string_view problem) const { fail_model("the tensor ", in_quotes(name_), ' ', problem); }

std::uint64_t StoredTensor::elements() const {
  const auto count = element_count(dims_);
  if (!count) fail("has an impossible shape");
  return *count;
}

std::uint64_t StoredTensor::canonical_size() const {
  if (bits_of(dtype_) == 0)
    fail(concat("has the element type ", static_cast<int>(dtype_), ", which this version cannot read"));
  return byte_count(elements(), dtype_);
}

void StoredTensor::check_size(std::uint64_t found) const {
  if (found != canonical_size())
    fail(concat("holds ", found, " bytes, but its type and shape need ", canonical_size()));
}

std::uint64_t StoredTensor::external_size(const ExternalData& place) const {
  // The length is trusted where the type is newer than this version, so that such a tensor can still be moved.
  const std::uint64_t size = bits_of(dtype_) == 0 && place.length != 0 ? place.length : canonical_size();
  if (place.length != 0 && place.length < size) check_size(place.length);
  return size;
}

void StoredTensor::check_within(const ExternalData& place, std::uint64_t file_bytes) const {
  if (place.offset > file_bytes || external_size(place) > file_bytes - place.offset)
    fail(concat("lies past the end of the external data file ", in_quotes(place.location)));
}

void StoredTensor::validate(std::optional<std::uint64_t> file_bytes) const {
  const auto has_payload = [](std::string_view record) {
    return ExternalData::of(record) || !wire::select(record, Payload::kField).empty();
  };
  if (sparse_) {
    listed_values().validate(file_bytes);
    if (!has_payload(indices_)) std::ignore = sparse_positions();
  } else if (const auto external = ExternalData::of(record_)) {
    check_within(*external, file_bytes.value_or(UINT64_MAX));
  } else if (dtype_ == DataType::kString) {
    std::ignore = strings();
  } else if (!has_payload(record_)) {
    scan([](std::string_view /*chunk*/) {});
  } else if (const auto stored = range()) {
    check_size(stored->size);
  }
}

std::optional<StoredTensor::Range> StoredTensor::range() const {
  if (sparse_ || dtype_ == DataType::kString) return std::nullopt;
  if (const auto external = ExternalData::of(record_)) {
    const std::uint64_t size = external_size(*external);
    if (LazyColumns* catalog = model_->lazy_columns()) {
      if (auto copy = catalog->external_copy(external->location, external->offset, size))
        return Range{std::move(*copy), 0, size};
    }
    Store store = DataFile::locate(model_->path(), external->location).store();
    check_within(*external, store.size());
    return Range{std::move(store), external->offset, size};
  }
  std::optional<Payload> raw;
  std::optional<Payload> typed;
  int typed_pieces = 0;
  bool raw_is_inline = false;  // Of several raw_data, the last counts.
  for (const wire::Field& field : wire::Fields(record_)) {
    raw_is_inline |= field.is_bytes(f::kRawData);
    const auto payload = field.is_bytes(Payload::kField) ? std::optional(Payload::decode(field.bytes)) : std::nullopt;
    if (payload && payload->field == f::kRawData) {
      raw = payload;
      raw_is_inline = false;
    }
    if ((payload ? payload->field : field.number()) != typed_field_of(dtype_)) continue;
    typed = payload;
    ++typed_pieces;
  }
  if (raw_is_inline) return std::nullopt;
  if (!raw && typed && typed_pieces == 1 && is_fixed_width(typed->field)) raw = typed;
  if (!raw) return std::nullopt;
  return Range{store_of(*model_, *raw), raw->offset, raw->size};
}

std::string StoredTensor::from_typed_fields() const {
  const std::uint32_t number = typed_field_of(dtype_);
  const std::size_t width = std::max(bits_of(dtype_) / 8, 1);  // Sub-byte elements come packed, a byte to an entry.
  std::string out;
  std::string loaded;
  for (wire::Field field : wire::Fields(record_)) {
    if (field.is_bytes(Payload::kField)) {
      const Payload payload = Payload::decode(field.bytes);
      loaded = store_of(*model_, payload).read(payload.offset, payload.size);
      field = {.tag = wire::tag_of(payload.field, wire::Encoding::kBytes), .bytes = loaded};
    }
    if (field.number() != number) continue;
    if (is_fixed_width(number)) {
      out += field.bytes;
    } else {
      wire::for_each_varint(field,
                            [&](std::uint64_t entry) { out.append(reinterpret_cast<const char*>(&entry), width); });
    }
  }
  return out;
}

std::vector<std::uint64_t> StoredTensor::sparse_positions() const {
  const std::uint64_t listed = listed_values().elements();
  if (listed == 0) return {};
  const StoredTensor indices = of_record(*model_, indices_);
  const std::size_t per_value = indices.dims().size() == 2 ? dims_.size() : 1;
  if (indices.dtype() != DataType::kInt64 || indices.elements() != listed * per_value)
    fail("has indices that do not fit its values");
  const std::string bytes = indices.bytes();
  std::vector<std::uint64_t> positions(listed);
  for (std::uint64_t i = 0; i < listed; ++i) {
    for (std::size_t axis = 0; axis < per_value; ++axis) {
      const auto index = load<std::uint64_t>(bytes, (i * per_value) + axis);
      const std::uint64_t extent = per_value == 1 ? elements() : dims_[axis];
      if (index >= extent) fail("has an index outside its shape");
      positions[i] = (positions[i] * extent) + index;
    }
    if (i > 0 && positions[i] <= positions[i - 1]) fail("has indices that do not ascend");
  }
  return positions;
}

void StoredTensor::scan_sparse(const std::function<void(std::string_view)>& each) const {
  const std::uint64_t size = canonical_size();
  if (size > limits::kDensifiedBytes)
    fail(concat("is sparse, and larger than ", limits::kDensifiedBytes >> 30U, " GiB when dense"));
  const std::vector<std::uint64_t> positions = sparse_positions();
  const std::string values = listed_values().bytes();
  const auto bits = static_cast<unsigned>(bits_of(dtype_));
  std::string chunk;
  std::size_t next = 0;
  for (std::uint64_t start = 0; start < size; start += chunk.size()) {
    watch::poll();
    chunk.assign(std::min<std::uint64_t>(kChunkBytes, size - start), '\0');
    for (; next < positions.size() && positions[next] * bits / 8 < start + chunk.size(); ++next) {
      char& target = chunk[(positions[next] * bits / 8) - start];
      if (bits >= 8) {
        values.copy(&target, bits / 8, next * bits / 8);
      } else {
        target = static_cast<char>(static_cast<unsigned char>(target) |
                                   (bits_at(values, next, bits) << (positions[next] * bits % 8)));
      }
    }
    each(chunk);
  }
}

void StoredTensor::scan(const std::function<void(std::string_view)>& each) const {
  if (sparse_) {
    scan_sparse(each);
  } else if (const auto stored = range()) {
    check_size(stored->size);
    const Store open = stored->store.opened();
    const auto chunk = std::make_unique_for_overwrite<char[]>(
        std::min<std::uint64_t>(kChunkBytes, stored->size));  // NOLINT(*-c-arrays)
    for (std::uint64_t done = 0; done < stored->size; done += kChunkBytes) {
      const std::size_t size = std::min<std::uint64_t>(kChunkBytes, stored->size - done);
      watch::tick(size / 64);
      open.read(stored->offset + done, chunk.get(), size);
      each({chunk.get(), size});
    }
  } else {
    const std::string_view raw = wire::find_bytes(record_, f::kRawData);
    const std::string converted = raw.empty() ? from_typed_fields() : "";
    const std::string_view all = raw.empty() ? converted : raw;
    check_size(all.size());
    for (std::size_t done = 0; done < all.size(); done += kChunkBytes) each(all.substr(done, kChunkBytes));
  }
}

std::string StoredTensor::bytes() const {
  if (const auto stored = range()) {
    check_size(stored->size);
    return stored->store.read(stored->offset, stored->size);
  }
  std::string out;
  scan([&](std::string_view chunk) {
    if (out.empty()) {  // Only now is the size known to be real.
      watch::reserve(canonical_size());
      out.reserve(canonical_size());
    }
    out += chunk;
  });
  return out;
}

std::vector<std::string_view> StoredTensor::strings() const {
  std::vector<std::string_view> found;
  if (sparse_) {
    if (elements() > limits::kListItems) fail("is too large to list");
    const std::vector<std::string_view> listed = listed_values().strings();
    found.resize(elements());
    std::size_t next = 0;
    for (const std::uint64_t position : sparse_positions()) found[position] = listed[next++];
    return found;
  }
  for (const wire::Field& field : wire::Fields(record_)) {
    if (field.is_bytes(f::kStringData)) found.push_back(field.bytes);
  }
  if (found.size() != elements())
    fail(concat("holds ", counted(found.size(), "string"), ", but its shape needs ", elements()));
  return found;
}

List StoredTensor::flat() const {
  const std::uint64_t count = elements();
  if (count > limits::kListItems)
    fail(concat("has more than ", limits::kListItems, " elements, too many for a list; stats() and digest() read it"));
  List items;
  if (dtype_ == DataType::kString) {
    for (const std::string_view text : strings()) items.push_back(Value::string(text));
    return items;
  }
  const std::string data = bytes();
  watch::reserve(count * sizeof(Value));
  items.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) items.push_back(element_at(data, i, dtype_));
  return items;
}

Value StoredTensor::value() const {
  // An empty tensor can still have many empty rows.
  const auto rows = element_count({dims_.begin(), std::ranges::find(dims_, 0)});
  if (dims_.size() > limits::kValueNesting || (elements() == 0 && rows.value_or(UINT64_MAX) > limits::kListItems)) {
    fail("has a shape too large for a list");
  }
  List items = flat();
  if (dims_.size() == 1) return Value::list(std::move(items));
  auto next = items.begin();
  return nest(next, dims_);
}

}  // namespace onnxql
