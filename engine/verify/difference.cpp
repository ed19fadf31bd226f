#include "engine/verify/difference.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "base/watch.h"
#include "engine/verify/numbers.h"

namespace onnxql {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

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
  constexpr std::uint64_t kFewSteps = 2;
  // Among zeros alone, nothing is relative.
  const double scale = mean == 0 ? 1 : mean + (leeway.half_precision ? 1e-3 : 0);
  const bool exact = !is_floating(expected.dtype) && !is_complex(expected.dtype);
  const bool one_step = leeway.one_step && is_integer(expected.dtype) && bits_of(expected.dtype) <= 16;
  const Numbers left(expected);
  const Numbers right(found);
  std::optional<std::uint64_t> worst;
  std::uint64_t steps_left = (left.size() / 2) + kFewSteps;  // Rounding moves only some elements.
  for (std::uint64_t i = 0; i < left.size(); ++i) {
    const double a = left[i];
    const double b = right[i];
    if (a == b || (std::isnan(a) && std::isnan(b)) || (leeway.masks && a <= kMasked && b <= kMasked)) continue;
    const bool finite = std::isfinite(a) && std::isfinite(b);
    const double absolute = finite ? std::abs(a - b) : kInfinity;
    gap.absolute = std::max(gap.absolute, absolute);
    if (one_step && absolute <= 1 && steps_left > 0) {
      --steps_left;
      continue;
    }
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

}  // namespace onnxql
