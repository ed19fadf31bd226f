#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxql/value.h"
#include "storage/model.h"

namespace onnxql {

struct ExternalData;

// A tensor whose elements the model holds, in any storage form. Making one reads no elements.
// "Canonical bytes" are the layout of raw_data: little-endian, row-major, with sub-byte elements from the low bits up.
// Reading fails with Error::Stage::kModel if the elements are missing or do not fit the shape.
class StoredTensor {
 public:
  // Of an initializer or a Constant operator; nothing for any other vertex.
  static std::optional<StoredTensor> of(const Model& model, VertexId v);
  // Nothing unless the tensor is Const. kNone is allowed.
  static std::optional<StoredTensor> of_constant(const Model& model, TensorId t);
  // `record` must outlive the result.
  static StoredTensor of_record(const Model& model, std::string_view record, bool sparse = false);

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] DataType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<std::int64_t>& dims() const { return dims_; }
  [[nodiscard]] std::uint64_t elements() const;
  [[nodiscard]] bool sparse() const { return sparse_; }
  // The TensorProto, or that of a sparse tensor's values.
  [[nodiscard]] std::string_view record() const { return record_; }
  // The elements that a sparse tensor lists, as a dense vector.
  [[nodiscard]] StoredTensor listed_values() const { return of_record(*model_, record_); }

  // Where the canonical bytes lie, if they lie so outside the skeleton.
  struct Range {
    Store store;
    std::uint64_t offset;
    std::uint64_t size;
  };
  [[nodiscard]] std::optional<Range> range() const;

  // Fails as reading would if the elements do not fit the type and shape, but reads no large tensor. `file_bytes` is
  // the size of an external tensor's file, if that is there.
  void validate(std::optional<std::uint64_t> file_bytes) const;

  // The canonical bytes, in chunks of whole elements and bounded size. Not for strings.
  void scan(const std::function<void(std::string_view)>& each) const;
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] std::vector<std::string_view> strings() const;

  // The elements in a row. A complex number is a list of two.
  [[nodiscard]] List flat() const;
  // Nested lists, or the element itself at rank 0.
  [[nodiscard]] Value value() const;

 private:
  explicit StoredTensor(const Model& model) : model_(&model) {}

  [[nodiscard]] std::uint64_t canonical_size() const;
  [[nodiscard]] std::string from_typed_fields() const;
  [[nodiscard]] std::vector<std::uint64_t> sparse_positions() const;
  void scan_sparse(const std::function<void(std::string_view)>& each) const;
  void check_size(std::uint64_t found) const;
  [[nodiscard]] std::uint64_t external_size(const ExternalData& place) const;
  void check_within(const ExternalData& place, std::uint64_t file_bytes) const;
  [[noreturn]] void fail(std::string_view problem) const;

  const Model* model_;
  std::shared_ptr<const std::string> owned_;  // The record, where the file has none: Constant's value_ints and its kin.
  std::string_view record_;
  std::string_view indices_;
  std::string_view name_;
  DataType dtype_ = DataType::kUndefined;
  bool sparse_ = false;
  std::vector<std::int64_t> dims_;
};

// Nothing if a dimension is negative or the product does not fit.
[[nodiscard]] std::optional<std::uint64_t> element_count(std::span<const std::int64_t> dims);
[[nodiscard]] inline std::uint64_t byte_count(std::uint64_t elements, DataType type) {
  const auto bits = static_cast<std::uint64_t>(bits_of(type));
  return bits >= 8 ? elements * (bits / 8) : ((elements * bits) + 7) / 8;
}
// More than 1 KiB: a weight rather than a setting.
[[nodiscard]] bool is_large(const StoredTensor& tensor);
// Element `index` of canonical bytes.
[[nodiscard]] Value element_at(std::string_view bytes, std::uint64_t index, DataType type);

// A tensor in memory, on its way into a model.
struct TensorData {
  static TensorData of(const StoredTensor& tensor);
  // From a scalar or nested lists of equal lengths. Fails (kRun) on an element that the type cannot hold exactly,
  // other than by rounding to a floating type.
  static TensorData from_value(const Value& value, DataType type);
  // The type that a literal has by itself: int64, float, bool or string. With `as_stored`, numbers that were read
  // from a tensor keep its type.
  static DataType natural_type(const Value& value, bool as_stored = false);

  // A TensorProto without a name. `element_fields` replaces the elements, if given.
  [[nodiscard]] std::string record(std::optional<std::string_view> element_fields = std::nullopt) const;

  DataType dtype = DataType::kUndefined;
  std::vector<std::int64_t> dims;
  std::string bytes;  // Canonical.
  std::vector<std::string> strings;
};

}  // namespace onnxql
