#pragma once

#include <string>

#include "storage/tensor.h"

// Summaries that stream over a tensor's elements, in bounded memory.
namespace onnxql {

// {min, max, mean, zeros, nans, infs}. The first three leave NaNs out, and are null if nothing is left, or for strings.
// The two parts of a complex number count as two elements.
[[nodiscard]] Value tensor_stats(const StoredTensor& tensor);
// A 128-bit hash of the type, shape and elements, in hexadecimal: the same however they are stored.
// With fewer `bytes` than the elements take, it hashes only so many, which tells most weights apart without reading
// them.
[[nodiscard]] std::string tensor_digest(const StoredTensor& tensor, std::uint64_t bytes = UINT64_MAX);

}  // namespace onnxql
