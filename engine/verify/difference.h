#pragma once

#include <span>
#include <string>

#include "storage/tensor.h"

namespace onnxql {

// How far two results are apart, as Verification::Difference defines it.
struct Gap {
  double absolute = 0;
  double relative = 0;
  std::uint64_t numbers = 0;  // The expected elements that are not NaN.
  std::uint64_t nans = 0;
  bool blank = true;   // Only zeros, or no ordinary numbers, were expected.
  std::string detail;  // At the largest relative difference: "0.5 became 0.7 at [0, 3]".
};

struct Leeway {
  // Elements too small for half precision count as equal.
  bool half_precision = false;
  // So do masks, whose very negative values half precision cannot hold.
  bool masks = false;
  // Up to half of the quantized values may be one step apart.
  bool one_step = false;
};

// The element types may differ.
[[nodiscard]] Gap measure_gap(std::span<const TensorData> expected, std::span<const TensorData> found, Leeway leeway);

}  // namespace onnxql
