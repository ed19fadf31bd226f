#include <algorithm>
#include <bit>
#include <cmath>

#include "storage/attribute_history.h"
#include "storage/symbolic/rules.h"

namespace onnxql {
namespace {

using Sizes = std::optional<Shape>;
constexpr auto number = &Algebra::number;
constexpr std::size_t kNoSlot = SIZE_MAX;

Shape broadcast(Algebra& algebra, Shape a, Shape b) {
  const std::size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), number(1));
  b.insert(b.begin(), rank - b.size(), number(1));
  for (std::size_t axis = 0; axis < rank; ++axis) a[axis] = algebra.broadcast(a[axis], b[axis]);
  return a;
}

Sizes given_sizes(const Operands& in, std::size_t slot) {
  if (in.elements(slot) == nullptr) return std::nullopt;
  Shape sizes;
  for (const Dim& element : *in.elements(slot)) sizes.push_back(in.algebra.at_least_zero(element));
  return sizes;
}

Sizes elementwise(const Operands& in) {
  Shape result;
  for (std::size_t slot = 0; slot < in.count(); ++slot) {
    if (in.shape(slot) == nullptr || in.integer("broadcast", 0) != 0) return std::nullopt;
    result = broadcast(in.algebra, std::move(result), *in.shape(slot));
  }
  return result;
}

Sizes matrix_product(const Operands& in, const Shape& a) {
  const Shape* b = in.shape(1);
  if (b == nullptr || a.size() < 2 || b->size() < 2) return std::nullopt;
  Shape result = broadcast(in.algebra, {a.begin(), a.end() - 2}, {b->begin(), b->end() - 2});
  result.insert(result.end(), {a[a.size() - 2], b->back()});
  return result;
}

// As in ONNX's own inference, a computed size is taken at its word, though a 0 there would copy the input's.
Sizes reshaped(const Operands& in) {
  Sizes result = in.setting("shape", 1);
  if (!result) return result;
  const Shape* input = in.shape(0);
  Dim* rest = nullptr;
  for (std::size_t axis = 0; axis < result->size(); ++axis) {
    Dim& dim = (*result)[axis];
    if (dim.size == -1 && rest == nullptr) {
      rest = &dim;
      dim = number(1);
    } else if (dim.size == 0 && in.integer("allowzero", 0) == 0) {
      dim = input != nullptr && axis < input->size() ? (*input)[axis] : Dim();
    } else if (!in.algebra.nonnegative(dim)) {
      dim = {};
    }
  }
  if (rest != nullptr)
    *rest = input == nullptr ? Dim() : in.algebra.quotient(in.algebra.product(*input), in.algebra.product(*result));
  return result;
}

Sizes flattened(const Operands& in, std::span<const Dim> input) {
  const std::int64_t written = in.integer("axis", 1);
  const auto axis = written == std::ssize(input) ? input.size() : position_in(input.size(), written);
  if (!axis) return std::nullopt;
  return Shape{in.algebra.product(input.first(*axis)), in.algebra.product(input.subspan(*axis))};
}

Sizes concatenated(const Operands& in, const Shape& first) {
  const auto axis = position_in(first.size(), in.integer("axis", 1));
  if (!axis) return std::nullopt;
  Shape result(first.size());
  result[*axis] = number(0);
  for (std::size_t slot = 0; slot < in.count(); ++slot) {
    if (in.shape(slot) == nullptr || in.shape(slot)->size() != first.size()) return std::nullopt;
    result[*axis] = in.algebra.sum(result[*axis], (*in.shape(slot))[*axis]);
  }
  return result;
}

Dim sliced_size(Algebra& algebra, const Dim& size, const AxisSlice& slice) {
  if (const auto taken = slice.of(size)) return number(taken->count);
  // Exporters write "to the end" as the largest integer of 32 or 64 bits.
  const auto place = [&](const Dim& index) {
    return index.size >= INT32_MAX ? size : algebra.nonnegative(index) ? algebra.minimum(index, size) : Dim();
  };
  Dim span = algebra.difference(place(slice.end), place(slice.start));
  if (slice.step.size == 1 && algebra.nonnegative(span)) return span;
  return algebra.size_from("slice", {size, slice.start, slice.end, slice.step});
}

Sizes sliced(const Operands& in, Shape result) {
  const auto slices = slices_of(in);
  if (!slices) return std::nullopt;
  for (const AxisSlice& slice : *slices) result[slice.axis] = sliced_size(in.algebra, result[slice.axis], slice);
  return result;
}

Sizes padded(const Operands& in, Shape result) {
  const Sizes pads = in.setting("pads", 1);
  if (!pads || in.has(3) || pads->size() != 2 * result.size()) return std::nullopt;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = in.algebra.at_least_zero(
        in.algebra.sum(result[axis], in.algebra.sum((*pads)[axis], (*pads)[axis + result.size()])));
  }
  return result;
}

Sizes tiled(const Operands& in, Shape result) {
  const Sizes repeats = given_sizes(in, 1);
  if (!repeats || in.has(2) || repeats->size() != result.size()) return std::nullopt;
  for (std::size_t axis = 0; axis < result.size(); ++axis)
    result[axis] = in.algebra.product(result[axis], (*repeats)[axis]);
  return result;
}

Sizes resized(const Operands& in, Shape result) {
  const auto says = [&](std::string_view name, std::string_view text) {
    const Value value = in.attribute(name);
    return value.is(Value::Kind::kString) && value.as_string() == text;
  };
  if (!in.attribute("axes").is_null() || says("coordinate_transformation_mode", "tf_crop_and_resize") ||
      says("keep_aspect_ratio_policy", "not_larger") || says("keep_aspect_ratio_policy", "not_smaller")) {
    return std::nullopt;
  }
  if (Sizes sizes = given_sizes(in, 3); sizes && sizes->size() == result.size()) return sizes;
  const List scales = in.call.opset < 9 ? List() : in.constant(in.call.opset < 11 ? 1 : 2);
  if (scales.size() != result.size()) return std::nullopt;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    const double scale = scales[axis].is_number() ? scales[axis].as_double() : 0;
    const bool whole = scale >= 1 && scale <= INT32_MAX && scale == std::floor(scale);
    const double scaled = static_cast<double>(result[axis].size.value_or(0)) * scale;
    // ONNX multiplies in double and runtimes in float, so 10 * 0.7 is 6 or 7.
    const bool disputed = std::floor(scaled) != std::floor(static_cast<float>(scaled));
    result[axis] = whole ? in.algebra.product(result[axis], number(static_cast<std::int64_t>(scale)))
                   : disputed
                       ? in.algebra.size_from("resize", {result[axis], number(std::bit_cast<std::int64_t>(scale))})
                       : Dim();
  }
  return result;
}

// Convolutions and pooling. Sizes that are numbers are left to ONNX.
Sizes windowed(const Operands& in, const Shape& input) {
  const Value auto_pad = in.attribute("auto_pad");
  const bool plain = (!auto_pad.is(Value::Kind::kString) || auto_pad.as_string() == "NOTSET") &&
                     in.attribute("output_shape").is_null();
  if (input.size() < 3 || !plain) return std::nullopt;
  const std::size_t spatial = input.size() - 2;
  const auto list = [&](std::string_view name, std::size_t count, Shape otherwise) {
    Shape found = in.setting(name, kNoSlot).value_or(std::move(otherwise));
    return found.size() == count ? found : Shape(count);
  };
  const Shape* weight = in.shape(1);
  const Shape kernel =
      list("kernel_shape", spatial,
           weight != nullptr && weight->size() > 2 ? Shape(weight->begin() + 2, weight->end()) : Shape());
  const Shape strides = list("strides", spatial, Shape(spatial, number(1)));
  const Shape dilations = list("dilations", spatial, Shape(spatial, number(1)));
  const Shape pads = list("pads", 2 * spatial, Shape(2 * spatial, number(0)));
  const Shape extra = list("output_padding", spatial, Shape(spatial, number(0)));
  Algebra& algebra = in.algebra;
  Shape result(input.size());
  for (std::size_t i = 0; i < spatial; ++i) {
    const Dim& size = input[i + 2];
    const bool rounds_up = in.integer("ceil_mode", 0) != 0;
    if (size.size && !rounds_up) continue;
    const Dim reach = algebra.sum(algebra.product(algebra.difference(kernel[i], number(1)), dilations[i]), number(1));
    const Dim loss = algebra.difference(reach, algebra.sum(pads[i], pads[i + spatial]));
    if (rounds_up) {
      // Runtimes drop a last window that starts in the padding, and ONNX's inference long kept it.
      const bool agreed = size.size && algebra.nonnegative(algebra.difference(algebra.difference(reach, strides[i]),
                                                                              pads[i + spatial]));
      if (!agreed) result[i + 2] = algebra.size_from("window", {size, reach, strides[i], pads[i], pads[i + spatial]});
    } else if (in.op() == "ConvTranspose") {
      const Dim spread = algebra.product(algebra.difference(size, number(1)), strides[i]);
      result[i + 2] = algebra.at_least_zero(algebra.sum(spread, algebra.sum(loss, extra[i])));
    } else {
      result[i + 2] =
          algebra.quotient(algebra.at_least_zero(algebra.sum(algebra.difference(size, loss), strides[i])), strides[i]);
    }
  }
  return result;
}

Sizes range(const Operands& in) {
  const auto scalar = [&](std::size_t slot) {
    return in.elements(slot) != nullptr && in.elements(slot)->size() == 1 ? in.elements(slot)->front() : Dim();
  };
  if (scalar(2).size != 1) return std::nullopt;
  return Shape{in.algebra.at_least_zero(in.algebra.difference(scalar(1), scalar(0)))};
}

}  // namespace

std::optional<Shape> symbolic_sizes(const Operands& operands) {
  const std::string_view op = operands.op();
  if (op == "Reshape") return reshaped(operands);
  if (op == "Range") return range(operands);
  if (op == "ConstantOfShape") return given_sizes(operands, 0);
  if (operands.shape(0) == nullptr) return std::nullopt;
  const Shape& input = *operands.shape(0);
  if (lists_word(
          "Add Sub Mul Div Mod Pow And Or Xor Equal Less LessOrEqual Greater GreaterOrEqual Where Max Min Sum Mean",
          op))
    return elementwise(operands);
  if (lists_word("Conv ConvInteger ConvTranspose MaxPool AveragePool LpPool", op)) return windowed(operands, input);
  if (op == "MatMul" || op == "MatMulInteger") return matrix_product(operands, input);
  if (op == "Flatten") return flattened(operands, input);
  if (op == "Concat") return concatenated(operands, input);
  if (op == "Slice") return sliced(operands, input);
  if (op == "Pad") return padded(operands, input);
  if (op == "Tile") return tiled(operands, input);
  if (op == "Resize" || op == "Upsample") return resized(operands, input);
  if (op == "Expand")
    return given_sizes(operands, 1).transform([&](const Shape& sizes) {
      return broadcast(operands.algebra, input, sizes);
    });
  return std::nullopt;
}

}  // namespace onnxql
