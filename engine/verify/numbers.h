#pragma once

#include <cstring>

#include "storage/tensor.h"

// Reading and making tensors of any numeric type, through doubles.
namespace onnxql {

// A tensor's elements as numbers. A complex one is two.
class Numbers {
 public:
  explicit Numbers(const TensorData& data)
      : bytes_(data.bytes), type_(data.dtype), size_(element_count(data.dims).value_or(0)) {
    if (!is_complex(type_)) return;
    type_ = type_ == DataType::kComplex64 ? DataType::kFloat : DataType::kDouble;
    size_ *= 2;
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] double operator[](std::uint64_t i) const {
    if (type_ == DataType::kFloat) {
      float number = 0;
      std::memcpy(&number, bytes_.data() + (i * sizeof number), sizeof number);
      return number;
    }
    return element(i).as_double();
  }
  [[nodiscard]] Value element(std::uint64_t i) const { return element_at(bytes_, i, type_); }

 private:
  std::string_view bytes_;
  DataType type_;
  std::uint64_t size_;
};

// The same numbers in another type of a byte or more. Fails (kModel) for other types.
[[nodiscard]] TensorData converted(const TensorData& data, DataType type);
// With another last digit in each float or double that is not a whole number.
[[nodiscard]] TensorData nudged(TensorData data);
// Appends one element. Fails as `converted` does.
void append_number(TensorData& data, double number);

}  // namespace onnxql
