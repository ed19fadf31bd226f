#include "storage/attributes_in_effect.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/small_float.h"
#include "base/text.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/inference.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using Integers = std::vector<std::int64_t>;

// Far above any real rank or count; it keeps a damaged file from asking for a huge list.
constexpr std::int64_t kLongestDefault = 1 << 20;

Value list_of(const std::optional<Integers>& integers) {
  if (!integers) return {};
  List items;
  for (const std::int64_t n : *integers) items.push_back(Value::integer(n));
  return Value::list(std::move(items));
}

std::optional<Integers> repeated(std::optional<std::int64_t> count, std::int64_t value) {
  return count >= 0 && count <= kLongestDefault ? std::optional(Integers(count.value_or(0), value)) : std::nullopt;
}

std::optional<Integers> counting(std::optional<std::int64_t> count) {
  auto integers = repeated(count, 0);
  for (std::size_t i = 0; integers && i < integers->size(); ++i) (*integers)[i] = static_cast<std::int64_t>(i);
  return integers;
}

Value extreme_of(DataType type, bool highest) {
  const double sign = highest ? 1 : -1;
  if (type == DataType::kDouble) return Value::real(sign * std::numeric_limits<double>::max(), type);
  if (type == DataType::kFloat) return Value::real(sign * std::numeric_limits<float>::max(), type);
  if (is_small_float(type)) {
    return Value::real(
        sign * decode_small_float(encode_small_float(std::numeric_limits<double>::infinity(), type) - 1, type), type);
  }
  if (!is_integer(type)) return {};
  const double range = std::ldexp(1, bits_of(type) - (is_signed_integer(type) ? 1 : 0));
  return Value::real(highest ? range - 1 : is_signed_integer(type) ? -range : 0);
}

// Works out the defaults that depend on an operator's inputs and other attributes.
class Defaults {
 public:
  Defaults(const Model& model, VertexId v) : model_(model), v_(v), name_(op_type(model.topology()[v].op).name()) {}

  [[nodiscard]] Value of(const ProseDefault& entry, AttributeType type) const {
    using enum DefaultRule;
    switch (entry.rule) {
      case kZero:
        return type == AttributeType::kFloat ? Value::real(0, DataType::kFloat) : Value::integer(0);
      case kOne:
        return Value::integer(1);
      case kHalf:
        return Value::real(0.5, DataType::kFloat);
      case kMinusTwo:
        return Value::integer(-2);
      case kText:
        return Value::string(entry.text);
      case kSpatialOnes:
        return list_of(repeated(spatial_rank(), 1));
      case kSpatialZeros:
        return list_of(repeated(spatial_rank(), 0));
      case kSpatialPads:
        return list_of(pads());
      case kKernelShape:
        return list_of(kernel_shape());
      case kReversedAxes:
        return list_of(
            counting(rank(0)).transform([](const Integers& axes) { return Integers(axes.rbegin(), axes.rend()); }));
      case kAllAxes:
        return list_of(counting(rank(0)));
      case kReducedAxes:
        return list_of(integer("noop_with_empty_axes").and_then([&](std::int64_t noop) {
          return counting(noop != 0 ? 0 : rank(0));
        }));
      case kUnitAxes:
        return list_of(unit_axes());
      case kLeadingAxes:
        return list_of(counting(start_count()));
      case kOnePerStart:
        return list_of(repeated(start_count(), 1));
      case kEqualParts:
        return list_of(equal_parts());
      case kRank:
        return rank(0).transform([](std::int64_t n) { return Value::integer(n); }).value_or(Value());
      case kInputType:
        return input(0).dtype == DataType::kUndefined ? Value() : Value::integer(static_cast<int>(input(0).dtype));
      case kFloatType:
        return Value::integer(static_cast<int>(DataType::kFloat));
      case kFloatZeroTensor:
        return Value::list({Value::real(0, DataType::kFloat)});
      case kLowest:
      case kHighest:
        return extreme_of(model_.opset(model_.topology()[v_].graph, "") < 11 ? DataType::kFloat : input(0).dtype,
                          entry.rule == kHighest);
      case kActivations:
        return activations(entry.text);
      case kZeroPerScanInput:
        return list_of(repeated(integer("num_scan_inputs"), 0));
      case kZeroPerScanOutput:
        return list_of(repeated(scan_output_count(), 0));
      case kAttentionScale:
        return attention_scale();
      case kOnePerNgram:
        return ones_per_ngram();
      case kEmptyList:
        return Value::list({});
      case kHasTrainingOutputs:
        return Value::integer(model_.topology().output_arity(v_) > 1 ? 1 : 0);
      case kUnknown:
        break;
    }
    return {};
  }

 private:
  [[nodiscard]] const Type& input(std::size_t slot) const { return type_of(model_, model_.topology().input(v_, slot)); }
  [[nodiscard]] std::optional<std::int64_t> rank(std::size_t slot) const {
    return input(slot).shape.transform([](const Shape& shape) { return std::ssize(shape); });
  }
  // A negative axis counts from the end.
  [[nodiscard]] std::optional<std::int64_t> size(std::size_t slot, std::int64_t axis) const {
    const auto& shape = input(slot).shape;
    if (!shape || axis < -std::ssize(*shape) || axis >= std::ssize(*shape)) return std::nullopt;
    return (*shape)[axis < 0 ? axis + std::ssize(*shape) : axis].size;
  }
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name) const {
    const Value value = attribute_in_effect(model_, v_, name);
    return value.is(Kind::kInt) ? std::optional(value.as_int()) : std::nullopt;
  }
  [[nodiscard]] std::optional<Integers> integers(std::string_view name) const {
    const Value value = attribute_in_effect(model_, v_, name);
    if (!value.is(Kind::kList)) return std::nullopt;
    Integers found;
    for (const Value& item : value.as_list()) {
      if (!item.is(Kind::kInt)) return std::nullopt;
      found.push_back(item.as_int());
    }
    return found;
  }
  [[nodiscard]] bool written(std::string_view name) const {
    return find_attribute(model_.attribute_records(v_), name).has_value();
  }
  [[nodiscard]] std::size_t weight_slot() const { return name_ == "QLinearConv" ? 3 : 1; }

  [[nodiscard]] std::optional<std::int64_t> spatial_rank() const {
    if (name_ == "Col2Im") return size(1, 0);
    for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
      const auto given = written(name) ? integers(name) : std::nullopt;
      if (given) return std::ssize(*given) / (name == "pads" ? 2 : 1);
    }
    auto full = name_.contains("Conv") ? rank(weight_slot()) : std::nullopt;
    if (!full) full = rank(0);
    return full.transform([](std::int64_t n) { return n - 2; });
  }

  [[nodiscard]] std::optional<Integers> kernel_shape() const {
    auto kernel = repeated(rank(weight_slot()).transform([](std::int64_t n) { return n - 2; }), 0);
    for (std::int64_t axis = 0; kernel && axis < std::ssize(*kernel); ++axis) {
      const auto extent = size(weight_slot(), axis + 2);
      if (!extent) return std::nullopt;
      (*kernel)[axis] = *extent;
    }
    return kernel;
  }

  [[nodiscard]] std::optional<Integers> pads() const {
    const Value auto_pad = attribute_in_effect(model_, v_, "auto_pad");
    if (auto_pad.is_null() && written("auto_pad")) return std::nullopt;
    const std::string mode = auto_pad.is(Kind::kString) ? auto_pad.as_string() : "";
    const bool transposed = name_ == "ConvTranspose";
    const bool sized = transposed && written("output_shape");
    const auto axes = spatial_rank();
    auto pads = repeated(axes.transform([](std::int64_t n) { return 2 * n; }), 0);
    if (!axes || !pads || (!mode.starts_with("SAME") && !sized)) return pads;

    const auto kernel = integers("kernel_shape");
    const auto strides = integers("strides");
    const auto dilations = integers("dilations");
    const auto extra = transposed ? integers("output_padding") : repeated(axes, 0);
    const auto wanted = sized ? integers("output_shape") : repeated(axes, 0);
    const auto fits = [&](const std::optional<Integers>& list) {
      return std::ssize(*list) == *axes &&
             std::ranges::all_of(*list, [](std::int64_t n) { return n >= 0 && n <= INT32_MAX; });
    };
    if (!kernel || !strides || !dilations || !extra || !wanted) return std::nullopt;
    if (!fits(kernel) || !fits(strides) || !fits(dilations) || !fits(extra) || !fits(wanted)) return std::nullopt;
    for (std::int64_t axis = 0; axis < *axes; ++axis) {
      const std::int64_t stride = (*strides)[axis];
      const std::int64_t reach = (((*kernel)[axis] - 1) * (*dilations)[axis]) + 1;
      const auto extent = size(0, axis + 2);
      const bool needs_extent = transposed ? sized : stride != 1;
      if (stride == 0 || (needs_extent && (!extent || *extent > INT32_MAX))) return std::nullopt;
      const std::int64_t in = needs_extent ? extent.value_or(1) : 1;
      const std::int64_t total = std::max<std::int64_t>(
          0, transposed ? (stride * (in - 1)) + (*extra)[axis] + reach - (sized ? (*wanted)[axis] : in * stride)
                        : ((((in + stride - 1) / stride) - 1) * stride) + reach - in);
      (*pads)[axis] = mode == "SAME_UPPER" ? total / 2 : total - (total / 2);
      (*pads)[axis + *axes] = total - (*pads)[axis];
    }
    return pads;
  }

  [[nodiscard]] std::optional<Integers> unit_axes() const {
    const auto sizes = input(0).sizes();
    if (!sizes) return std::nullopt;
    Integers axes;
    for (std::int64_t axis = 0; axis < std::ssize(*sizes); ++axis) {
      if ((*sizes)[axis] == 1) axes.push_back(axis);
    }
    return axes;
  }

  [[nodiscard]] std::optional<std::int64_t> start_count() const {
    const auto starts = integers("starts");
    return starts ? std::ssize(*starts) : size(1, 0);
  }

  // With num_outputs, the last part may be smaller.
  [[nodiscard]] std::optional<Integers> equal_parts() const {
    const std::int64_t parts = model_.topology()[v_].output_count;
    const auto extent = integer("axis").and_then([&](std::int64_t axis) { return size(0, axis); });
    if (!extent || parts == 0 || model_.topology().input(v_, 1) != TensorId::kNone) return std::nullopt;
    if (*extent % parts != 0 && !written("num_outputs")) return std::nullopt;
    const std::int64_t each = (*extent / parts) + (*extent % parts != 0 ? 1 : 0);
    Integers sizes(parts, each);
    sizes.back() = *extent - (each * (parts - 1));
    return sizes.back() < 0 ? std::nullopt : std::optional(sizes);
  }

  [[nodiscard]] Value activations(std::string_view words) const {
    const Value direction = attribute_in_effect(model_, v_, "direction");
    if (!direction.is(Kind::kString)) return {};
    List names;
    for (int pass = direction.as_string() == "bidirectional" ? 2 : 1; pass > 0; --pass) {
      for (const auto word : std::views::split(words, ' ')) names.push_back(Value::string(std::string_view(word)));
    }
    return Value::list(std::move(names));
  }

  [[nodiscard]] std::optional<std::int64_t> scan_output_count() const {
    const Vertex& vertex = model_.topology()[v_];
    const auto scanned = integer("num_scan_inputs");
    if (!scanned || *scanned < 0 || *scanned > vertex.input_count) return std::nullopt;
    const std::int64_t lengths = model_.opset(vertex.graph, "") < 9 ? 1 : 0;
    return vertex.output_count - (vertex.input_count - lengths - *scanned);
  }

  [[nodiscard]] Value attention_scale() const {
    const auto width = size(0, -1);
    const auto heads = rank(0) == 4 ? std::optional<std::int64_t>(1) : integer("q_num_heads");
    if (!width || !heads || *heads <= 0) return {};
    return Value::real(static_cast<float>(std::sqrt(static_cast<double>(*heads) / static_cast<double>(*width))),
                       DataType::kFloat);
  }

  [[nodiscard]] Value ones_per_ngram() const {
    const auto indexes = integers("ngram_indexes");
    return indexes ? Value::list(List(indexes->size(), Value::real(1, DataType::kFloat))) : Value();
  }

  const Model& model_;
  VertexId v_;
  std::string_view name_;
};

Value with_type(const Value& element, AttributeType type) {
  const bool floating = type == AttributeType::kFloat || type == AttributeType::kFloats;
  if (element.is(Kind::kInt) && floating) return Value::real(element.as_double());
  return element.is(Kind::kBool) && !floating ? Value::integer(element.as_int()) : element;
}

Value from_input(const StoredTensor& tensor, AttributeType type) {
  const bool scalar = type == AttributeType::kInt || type == AttributeType::kFloat;
  if (scalar && tensor.elements() != 1) return {};
  List items = tensor.flat();
  for (Value& item : items) item = with_type(item, type);
  return scalar ? items[0] : Value::list(std::move(items));
}

bool is_empty_list(const Value& value) { return value.is(Kind::kList) && value.as_list().empty(); }

Value function_default(const Model& model, VertexId call, std::string_view name) {
  const GraphId callee = model.callee(call);
  if (callee == GraphId::kNone) return {};
  for (const wire::Field& field : wire::Fields(model.detail(model.graph(callee).vertex).record)) {
    if (field.is_bytes(fields::function::kAttributeDefault) && Attribute(field.bytes).name == name)
      return Attribute(field.bytes).value(model);
  }
  return {};
}

Value in_effect(const Model& model, VertexId v, const OpType& op, std::string_view name) {
  const Vertex& vertex = model.topology()[v];
  // For a reduction, empty axes mean the same as none.
  const auto stands = [&](const Value& value) {
    return !is_empty_list(value) || name != "axes" || !op.name().starts_with("Reduce");
  };
  if (const auto written = find_attribute(model.attribute_records(v), name)) {
    if (Value value = written->value(model); stands(value)) return value;
  }
  const int opset = model.opset(vertex.graph, op.domain());
  const OperatorSchema* schema = schema_at(vertex.op, opset);
  if (const std::string_view spelling = spelling_at(op, schema, name); spelling != name)
    return in_effect(model, v, op, spelling);
  const AttributeSchema* attribute = schema == nullptr ? nullptr : schema->attribute(name);
  if (attribute == nullptr)
    return schema == nullptr && !op.domain().empty() ? function_default(model, v, name) : Value();
  if (const TensorId input = model.topology().input(v, static_cast<std::size_t>(attribute->input));
      input != TensorId::kNone) {
    const auto tensor = StoredTensor::of_constant(model, input);
    if (Value value = tensor ? from_input(*tensor, attribute->type) : Value(); stands(value)) return value;
  }
  if (const ProseDefault* prose = find_prose_default(op, name, opset))
    return Defaults(model, v).of(*prose, attribute->type);
  return attribute->default_value.borrowed();
}

}  // namespace

std::string_view spelling_at(const OpType& op, const OperatorSchema* schema, std::string_view name) {
  if (schema == nullptr || !op.domain().empty()) return name;
  for (const AttributeAlias& alias : attribute_aliases()) {
    if ((name != alias.attribute && name != alias.other_name) || !lists_word(alias.ops, op.name())) continue;
    return schema->attribute(alias.other_name)->writable ? alias.other_name : alias.attribute;
  }
  return name;
}

Value attribute_in_effect(const Model& model, VertexId v, std::string_view name) {
  const OpType& op = op_type(model.topology()[v].op);
  Value value = in_effect(model, v, op, name);
  if (!names_a_type(op, name)) return value;
  if (value.is(Kind::kString)) {  // Cast before opset 6.
    const auto type = data_type_named(ascii_lower(value.as_string()));
    return type ? Value::type_code(static_cast<int>(*type)) : value;
  }
  return value.is(Kind::kInt) ? Value::type_code(value.as_int()) : value;
}

}  // namespace onnxql
