#include "engine/verify/difference.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/small_float.h"
#include "base/text.h"
#include "base/watch.h"

namespace onnxql {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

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

std::string list_text(std::span<const std::int64_t> numbers) {
  List items;
  for (const std::int64_t number : numbers) items.push_back(Value::integer(number));
  return to_text(Value::list(std::move(items)));
}

std::string place_text(const TensorData& data, std::uint64_t index) {
  if (is_complex(data.dtype)) index /= 2;
  std::vector<std::int64_t> place = data.dims;
  for (std::size_t axis = place.size(); axis-- > 0; index /= data.dims[axis])
    place[axis] = static_cast<std::int64_t>(index % data.dims[axis]);
  return place.empty() ? "" : concat(" at ", list_text(place));
}

void note_mismatch(Gap& gap, std::string detail) {
  gap.absolute = gap.relative = kInfinity;
  gap.detail = std::move(detail);
}

// Returns the mean magnitude. The huge values of masks would hide every other difference, so what lies far above a fair
// share of the elements, with nothing in between, is left out.
double survey(const Numbers& numbers, Gap& gap) {
  constexpr double kAlwaysMask = 1e30;
  constexpr int kLeastMaskOctave = 14;  // That of 10,000.
  constexpr int kEmptyOctaves = 7;
  constexpr std::uint64_t kFairShare = 16;
  struct Tally {
    double sum = 0;
    std::uint64_t count = 0;
  };
  std::array<Tally, 65> octaves{};
  std::uint64_t nans = 0;
  for (std::uint64_t i = 0; i < numbers.size(); ++i) {
    const double magnitude = std::abs(numbers[i]);
    nans += std::isnan(magnitude) ? 1 : 0;
    if (!(magnitude > 0 && magnitude < kAlwaysMask)) continue;
    Tally& octave = octaves[std::bit_width(static_cast<std::uint64_t>(std::min(magnitude, 0x1p63)))];
    octave.sum += magnitude;
    ++octave.count;
  }
  gap.nans += nans;
  gap.numbers += numbers.size() - nans;
  Tally kept;
  for (int octave = 0, previous = 0; octave < std::ssize(octaves); ++octave) {
    if (octaves[octave].count == 0) continue;
    const bool stands_apart = octave >= kLeastMaskOctave && octave - previous > kEmptyOctaves;
    if (stands_apart && kept.count * kFairShare >= numbers.size()) break;
    previous = octave;
    kept.sum += octaves[octave].sum;
    kept.count += octaves[octave].count;
  }
  return kept.count == 0 ? 0 : kept.sum / static_cast<double>(kept.count);
}

void compare_numbers(const TensorData& expected, const TensorData& found, double mean, Leeway leeway, Gap& gap) {
  constexpr double kMasked = -1e4;
  // Among zeros alone, nothing is relative.
  const double scale = mean == 0 ? 1 : mean + (leeway.half_precision ? 1e-3 : 0);
  const bool exact = !is_floating(expected.dtype) && !is_complex(expected.dtype);
  const bool one_step = leeway.one_step && is_integer(expected.dtype) && bits_of(expected.dtype) <= 16;
  const Numbers left(expected);
  const Numbers right(found);
  std::optional<std::uint64_t> worst;
  for (std::uint64_t i = 0; i < left.size(); ++i) {
    const double a = left[i];
    const double b = right[i];
    if (a == b || (std::isnan(a) && std::isnan(b)) || (leeway.masks && a <= kMasked && b <= kMasked)) continue;
    const bool finite = std::isfinite(a) && std::isfinite(b);
    const double absolute = finite ? std::abs(a - b) : kInfinity;
    gap.absolute = std::max(gap.absolute, absolute);
    if (one_step && absolute <= 1) continue;
    // Whole numbers are not rounded, so no difference in them is small.
    const double relative = exact || !finite ? absolute : absolute / (std::abs(a) + scale);
    if (relative <= gap.relative) continue;
    gap.relative = relative;
    worst = i;
  }
  if (worst) {
    gap.detail =
        concat(to_text(left.element(*worst)), " became ", to_text(right.element(*worst)), place_text(expected, *worst));
  } else if (exact && !one_step && expected.dtype == found.dtype && bits_of(found.dtype) == 64 && gap.relative == 0) {
    note_mismatch(gap, "it differs in the last digits of large integers");
  }
}

void compare_tensors(const TensorData& expected, const TensorData& found, Leeway leeway, Gap& gap) {
  watch::tick(expected.bytes.size() / 16);
  const bool strings = expected.dtype == DataType::kString;
  gap.numbers += expected.strings.size();
  const double mean = strings ? 0 : survey(Numbers(expected), gap);
  gap.blank &= !strings && mean == 0;
  if (expected.dims != found.dims) {
    note_mismatch(gap, concat("the shape ", list_text(expected.dims), " became ", list_text(found.dims)));
  } else if (strings != (found.dtype == DataType::kString) || is_complex(expected.dtype) != is_complex(found.dtype)) {
    note_mismatch(gap, concat("the type ", name_of(expected.dtype), " became ", name_of(found.dtype)));
  } else if (const auto [a, b] = std::ranges::mismatch(expected.strings, found.strings); a != expected.strings.end()) {
    note_mismatch(gap,
                  concat(in_quotes(*a), " became ", in_quotes(*b), place_text(expected, a - expected.strings.begin())));
  } else if (!strings && (expected.dtype != found.dtype || expected.bytes != found.bytes)) {
    compare_numbers(expected, found, mean, leeway, gap);
  }
}

}  // namespace

Gap measure_gap(std::span<const TensorData> expected, std::span<const TensorData> found, Leeway leeway) {
  Gap gap;
  for (std::size_t i = 0; i < std::min(expected.size(), found.size()); ++i)
    compare_tensors(expected[i], found[i], leeway, gap);
  if (expected.size() != found.size())
    note_mismatch(gap, concat(counted(expected.size(), "item"), " became ", found.size()));
  return gap;
}

void append_number(TensorData& data, double number) {
  constexpr double kLargestInteger = 9e18;
  const DataType type = data.dtype;
  if (bits_of(type) < 8 || is_complex(type)) fail_model("cannot make values of the type ", name_of(type));
  std::uint64_t bits = 0;
  if (type == DataType::kFloat) {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(number));
  } else if (type == DataType::kDouble) {
    bits = std::bit_cast<std::uint64_t>(number);
  } else if (is_floating(type)) {
    bits = encode_small_float(number, type);
  } else if (type == DataType::kBool) {
    bits = number != 0 ? 1 : 0;
  } else if (std::abs(number) < kLargestInteger) {
    bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(number));
  }
  data.bytes.append(std::bit_cast<std::array<char, sizeof bits>>(bits).data(), bits_of(type) / 8);
}

TensorData nudged(TensorData data) {
  if (data.dtype != DataType::kFloat && data.dtype != DataType::kDouble) return data;
  const Numbers numbers(data);
  for (std::uint64_t i = 0; i < numbers.size(); ++i) {
    char& lowest = data.bytes[byte_count(i, data.dtype)];
    if (std::trunc(numbers[i]) != numbers[i]) lowest = static_cast<char>(static_cast<unsigned char>(lowest) ^ 1U);
  }
  return data;
}

TensorData converted(const TensorData& data, DataType type) {
  if (data.dtype == type) return data;
  if (bits_of(data.dtype) == 0 || is_complex(data.dtype))
    fail_model("cannot convert ", name_of(data.dtype), " to ", name_of(type));
  TensorData result{.dtype = type, .dims = data.dims};
  const Numbers numbers(data);
  for (std::uint64_t i = 0; i < numbers.size(); ++i) append_number(result, numbers[i]);
  return result;
}

}  // namespace onnxql
