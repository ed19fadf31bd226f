#include "storage/tensor_summary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/compare.h"
#include "base/small_float.h"
#include "base/text.h"

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define ONNXQL_VECTORIZED [[gnu::target_clones("avx2", "default")]]
#else
#define ONNXQL_VECTORIZED
#endif

namespace onnxql {
namespace {

struct Totals {
  void add_extremes(const Value& low, const Value& high) {
    if (min.is_null() || order(low, min) < 0) min = low;
    if (max.is_null() || order(high, max) > 0) max = high;
  }

  Value min;
  Value max;
  double sum = 0;
  std::uint64_t count = 0;
  std::uint64_t zeros = 0;
  std::uint64_t nans = 0;
  std::uint64_t infs = 0;
};

template <class T>
struct ChunkTotals {
  static constexpr T kHighest =
      std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  static constexpr T kLowest =
      std::is_floating_point_v<T> ? static_cast<T>(-kHighest) : std::numeric_limits<T>::lowest();

  void add(T x) {
    if (std::isnan(x)) {
      ++nans;
      return;
    }
    min = std::min(min, x);
    max = std::max(max, x);
    sum += static_cast<double>(x);
    zeros += x == 0 ? 1 : 0;
    infs += std::isinf(x) ? 1 : 0;
  }

  T min = kHighest;
  T max = kLowest;
  double sum = 0;
  std::uint32_t zeros = 0;
  std::uint32_t nans = 0;
  std::uint32_t infs = 0;
};

// One vector of lanes at a time. The lanes are the same on every processor, and so is the sum's rounding.
// No vector is wider than 32 bytes or indexed by a variable, since the compiler would then keep it in memory.
template <class T>
ONNXQL_VECTORIZED ChunkTotals<T> total_chunk(const char* bytes, std::size_t count) {
  constexpr std::size_t kLanes = sizeof(T) == 8 ? 4 : 8;
  using Count = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using Lane = std::conditional_t<sizeof(T) < 4, std::int32_t, T>;
  using Stored [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  using Lanes [[gnu::vector_size(kLanes * sizeof(Lane))]] = Lane;
  using Counts [[gnu::vector_size(kLanes * sizeof(Count))]] = Count;
  using Sums [[gnu::vector_size(4 * sizeof(double))]] = double;
  using Result = ChunkTotals<T>;
  Lanes low = Lanes{} + Result::kHighest;
  Lanes high = Lanes{} + Result::kLowest;
  Sums front_sums{};
  Sums back_sums{};
  Counts zeros{};
  Counts nans{};
  Counts infs{};
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Stored stored;
    std::memcpy(&stored, bytes + (i * sizeof(T)), sizeof stored);
    Lanes x = __builtin_convertvector(stored, Lanes);
    low = x < low ? x : low;
    high = x > high ? x : high;
    zeros -= x == 0;
    if constexpr (std::is_floating_point_v<T>) {
      const Counts is_nan = x != x;  // NOLINT(misc-redundant-expression)
      nans -= is_nan;
      infs -= (x == Result::kHighest) | (x == Result::kLowest);
      x = is_nan ? Lanes{} : x;
    }
    front_sums += __builtin_convertvector(__builtin_shufflevector(x, x, 0, 1, 2, 3), Sums);
    if constexpr (kLanes == 8) back_sums += __builtin_convertvector(__builtin_shufflevector(x, x, 4, 5, 6, 7), Sums);
  }
  using Numbers = std::array<Lane, kLanes>;
  using Tallies = std::array<Count, kLanes>;
  const auto sum = [](const auto& lanes) { return std::reduce(lanes.begin(), lanes.end()); };
  Result result{.min = static_cast<T>(std::ranges::min(__builtin_bit_cast(Numbers, low))),
                .max = static_cast<T>(std::ranges::max(__builtin_bit_cast(Numbers, high))),
                .sum = sum(__builtin_bit_cast(std::array<double, 4>, front_sums + back_sums)),
                .zeros = static_cast<std::uint32_t>(sum(__builtin_bit_cast(Tallies, zeros))),
                .nans = static_cast<std::uint32_t>(sum(__builtin_bit_cast(Tallies, nans))),
                .infs = static_cast<std::uint32_t>(sum(__builtin_bit_cast(Tallies, infs)))};
  for (; i < count; ++i) {
    T x;
    std::memcpy(&x, bytes + (i * sizeof(T)), sizeof x);
    result.add(x);
  }
  return result;
}

template <class T>
Value number(T x, DataType type) {
  if constexpr (std::is_floating_point_v<T>) return Value::real(x, type);
  return static_cast<long double>(x) > INT64_MAX ? Value::real(static_cast<double>(x))
                                                 : Value::integer(static_cast<std::int64_t>(x), type);
}

template <class T>
void add_chunk(Totals& totals, const void* data, std::size_t count, DataType type) {
  const ChunkTotals<T> chunk = total_chunk<T>(static_cast<const char*>(data), count);
  if (chunk.nans < count) totals.add_extremes(number(chunk.min, type), number(chunk.max, type));
  totals.sum += chunk.sum;
  totals.count += count;
  totals.zeros += chunk.zeros;
  totals.nans += chunk.nans;
  totals.infs += chunk.infs;
}

template <class T>
void add_native(Totals& totals, const StoredTensor& tensor, DataType type) {
  tensor.scan([&](std::string_view chunk) { add_chunk<T>(totals, chunk.data(), chunk.size() / sizeof(T), type); });
}

// The value of each code of a type that the processor lacks.
const std::vector<float>& decoding_table(DataType type) {
  thread_local std::array<std::vector<float>, kDataTypeCount> tables;
  std::vector<float>& table = tables[static_cast<std::size_t>(type)];
  for (std::uint32_t code = table.size(); code < 1U << static_cast<unsigned>(bits_of(type)); ++code) {
    table.push_back(
        static_cast<float>(element_at({reinterpret_cast<const char*>(&code), sizeof code}, 0, type).as_double()));
  }
  return table;
}

void add_decoded(Totals& totals, const StoredTensor& tensor) {
  const DataType type = tensor.dtype();
  const auto bits = static_cast<unsigned>(bits_of(type));
  std::uint64_t left = tensor.elements();
  std::vector<float> decoded;
  tensor.scan([&](std::string_view chunk) {
    const std::vector<float>& table = decoding_table(type);
    decoded.resize(std::min<std::uint64_t>(chunk.size() * 8 / bits, left));
    left -= decoded.size();
    const auto byte = [&](std::size_t i) -> unsigned { return static_cast<unsigned char>(chunk[i]); };
    if (bits == 16) {
      for (std::size_t i = 0; i < decoded.size(); ++i) decoded[i] = table[byte(2 * i) | (byte((2 * i) + 1) << 8U)];
    } else {
      for (std::size_t i = 0; i < decoded.size(); ++i)
        decoded[i] = table[(byte(i * bits / 8) >> (i * bits % 8)) & ((1U << bits) - 1)];
    }
    add_chunk<float>(totals, decoded.data(), decoded.size(), type);
  });
  if (is_floating(type) || totals.min.is_null()) return;
  totals.min = number(std::lround(totals.min.as_double()), type);
  totals.max = number(std::lround(totals.max.as_double()), type);
}

Totals total(const StoredTensor& tensor) {
  Totals totals;
  switch (const DataType type = tensor.dtype()) {
    case DataType::kFloat:
    case DataType::kComplex64:
      add_native<float>(totals, tensor, DataType::kFloat);
      break;
    case DataType::kDouble:
    case DataType::kComplex128:
      add_native<double>(totals, tensor, DataType::kDouble);
      break;
    case DataType::kInt8:
      add_native<std::int8_t>(totals, tensor, type);
      break;
    case DataType::kUint8:
      add_native<std::uint8_t>(totals, tensor, type);
      break;
    case DataType::kInt16:
      add_native<std::int16_t>(totals, tensor, type);
      break;
    case DataType::kUint16:
      add_native<std::uint16_t>(totals, tensor, type);
      break;
    case DataType::kInt32:
      add_native<std::int32_t>(totals, tensor, type);
      break;
    case DataType::kUint32:
      add_native<std::uint32_t>(totals, tensor, type);
      break;
    case DataType::kInt64:
      add_native<std::int64_t>(totals, tensor, type);
      break;
    case DataType::kUint64:
      add_native<std::uint64_t>(totals, tensor, type);
      break;
    case DataType::kString:
      totals.zeros = std::ranges::count(tensor.strings(), "");
      break;
    default:
      add_decoded(totals, tensor);
  }
  return totals;
}

Value compute_stats(const StoredTensor& tensor) {
  const StoredTensor listed = tensor.sparse() ? tensor.listed_values() : tensor;
  Totals totals = total(listed);
  if (tensor.elements() > listed.elements()) {
    const std::uint64_t implied = (tensor.elements() - listed.elements()) * (is_complex(tensor.dtype()) ? 2 : 1);
    totals.zeros += implied;
    if (tensor.dtype() != DataType::kString) {
      const Value zero = is_floating(tensor.dtype()) || is_complex(tensor.dtype()) ? Value::real(0) : Value::integer(0);
      totals.add_extremes(zero, zero);
      totals.count += implied;
    }
  }
  const auto count = [](std::uint64_t n) { return Value::integer(static_cast<std::int64_t>(n)); };
  const Value mean =
      totals.min.is_null() ? Value() : Value::real(totals.sum / static_cast<double>(totals.count - totals.nans));
  return Value::map({.entries = {{"min", totals.min},
                                 {"max", totals.max},
                                 {"mean", mean},
                                 {"zeros", count(totals.zeros)},
                                 {"nans", count(totals.nans)},
                                 {"infs", count(totals.infs)}}});
}

std::string compute_digest(const StoredTensor& tensor, std::uint64_t bytes) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  const auto add = [&](std::string_view bytes) { XXH3_128bits_update(&state, bytes.data(), bytes.size()); };
  const auto add_number = [&](std::uint64_t number) { XXH3_128bits_update(&state, &number, sizeof number); };
  add_number(static_cast<std::uint64_t>(tensor.dtype()));
  add_number(tensor.dims().size());
  std::ranges::for_each(tensor.dims(), add_number);
  if (tensor.dtype() == DataType::kString) {
    for (const std::string_view text : tensor.strings()) {
      add_number(text.size());
      add(text);
    }
  } else if (bytes < byte_count(tensor.elements(), tensor.dtype())) {
    const auto range = tensor.range();
    add(range ? range->store.read(range->offset, bytes) : tensor.bytes().substr(0, bytes));
  } else {
    // The bits that pad the last byte of a sub-byte type belong to no element.
    const std::uint64_t used_bits = tensor.elements() % 8 * bits_of(tensor.dtype()) % 8;
    std::uint64_t left = byte_count(tensor.elements(), tensor.dtype());
    tensor.scan([&](std::string_view chunk) {
      left -= chunk.size();
      const bool padded = left == 0 && used_bits != 0;
      add(chunk.substr(0, chunk.size() - (padded ? 1 : 0)));
      if (padded) add_number(static_cast<unsigned char>(chunk.back()) & ((1U << used_bits) - 1));
    });
  }
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(&state));
  std::string text;
  for (const unsigned byte : digest.digest) {
    for (const unsigned digit : {byte >> 4U, byte & 0xFU}) text += "0123456789abcdef"[digit];
  }
  return text;
}

// A tensor that lies in a file is read once for each question.
template <class Compute>
Value remembered(const StoredTensor& tensor, std::string_view question, Compute compute) {
  const auto range = tensor.range();
  if (!range) return compute();
  Value& answer =
      tensor.model().remembered_stats()[concat(question, ' ', range->store.stamp().modified_ns, ' ', tensor.record())];
  if (answer.is_null()) answer = compute();
  return answer;
}

}  // namespace

Value tensor_stats(const StoredTensor& tensor) {
  return remembered(tensor, "stats", [&] { return compute_stats(tensor); });
}

std::string tensor_digest(const StoredTensor& tensor, std::uint64_t bytes) {
  return remembered(tensor, concat(bytes), [&] { return Value::string(compute_digest(tensor, bytes)); }).as_string();
}

}  // namespace onnxql
