#include "engine/verify/inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <ranges>
#include <set>

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/verify/numbers.h"
#include "storage/attributes_in_effect.h"
#include "storage/inference.h"

namespace onnxql {
namespace {

using Range = std::pair<double, double>;

struct Guess {
  std::int64_t batch;
  std::int64_t length;
  std::int64_t image;    // Height and width.
  std::int64_t samples;  // Of a signal.
  bool distinct;         // Symbols get different sizes, which shows axes that were mixed up.
  Range integers;        // Without zero where possible, since integers may divide.
};

constexpr std::array<Guess, InputMaker::kGuesses> kGuessList{{
    {2, 12, 64, 12, true, {1, 9}},
    {2, 12, 64, 12, false, {1, 9}},
    {1, 12, 64, 12, false, {1, 9}},
    {1, 12, 224, 8000, false, {1, 9}},
    {2, 12, 64, 12, false, {0, 1}},
    {1, 16, 256, 512, false, {1, 1}},
    {3, 3, 3, 3, false, {1, 1}},
    {1, 1, 1, 1, false, {1, 1}},
}};
constexpr std::int64_t kPastLength = 5;
constexpr std::int64_t kImageStep = 32;

enum class Axis : std::uint8_t { kBatch, kLength, kImage, kSamples, kPast, kTotal };

Axis meaning_of(const Shape& shape, std::size_t axis, DataType type) {
  const std::string name = ascii_lower(shape[axis].symbol);
  if (name.contains("total") || (name.contains("past") && name.contains('+'))) return Axis::kTotal;
  if (name.contains("past")) return Axis::kPast;
  if (name.contains("seq") || name.contains("time")) {
    const bool signal = is_floating(type) && shape.size() == 2 && axis == 1;
    return signal ? Axis::kSamples : Axis::kLength;
  }
  if (name.contains("batch") || axis == 0) return Axis::kBatch;
  const auto open = std::ranges::count_if(shape | std::views::drop(1), [](const Dim& dim) { return !dim.size; });
  if (shape.size() >= 3 && open >= 2 && bits_of(type) != 64) return Axis::kImage;
  const bool signal = is_floating(type) && axis + 1 == shape.size() && (axis == 1 || (axis == 2 && shape[1].size == 1));
  return signal ? Axis::kSamples : Axis::kLength;
}

// The rows of the smallest table that the tensor indexes, directly or after changes of its shape.
std::int64_t index_limit(const Model& model, TensorId t, int depth = 0) {
  constexpr int kDeepest = 4;
  constexpr std::array<std::string_view, 6> kReshaping{"Reshape", "Cast",     "Unsqueeze",
                                                       "Squeeze", "Identity", "Flatten"};
  const Topology& topology = model.topology();
  std::int64_t limit = INT64_MAX;
  for (const auto [reader, slot] : topology.uses(t)) {
    if (!topology[reader].is(role::kOp)) continue;
    const std::string& op = op_type(topology[reader].op).name();
    if (slot == 0 && depth < kDeepest && std::ranges::contains(kReshaping, op) &&
        topology.output(reader) != TensorId::kNone)
      limit = std::min(limit, index_limit(model, topology.output(reader), depth + 1));
    if (op != "Gather" || slot != 1) continue;
    const std::optional<Shape>& table = type_of(model, topology.input(reader, 0)).shape;
    const Value axis = attribute_in_effect(model, reader, "axis");
    if (table && axis.is(Value::Kind::kInt) && axis.as_int() >= 0 && axis.as_int() < std::ssize(*table))
      limit = std::min(limit, (*table)[axis.as_int()].size.value_or(INT64_MAX));
  }
  return limit;
}

Range default_range(DataType type, const Guess& guess, int trial) {
  constexpr std::array<Range, InputMaker::kTrials> kReal{{{-1, 1}, {-10, 10}, {0, 1}, {-1, 0}}};
  if (is_floating(type)) return kReal.at(trial);
  if (type == DataType::kBool) return trial < 2 ? Range{0, 1} : Range{3 - trial, 3 - trial};
  if (type == DataType::kUint8 && guess.integers.second > 1) return {1, UINT8_MAX};
  return trial == 3 && is_signed_integer(type) ? Range{-guess.integers.second, -1} : guess.integers;
}

}  // namespace

InputMaker::Input InputMaker::describe(const Model& model, VertexId v) {
  Input input{.name = std::string(model.detail(v).name), .type = type_of(model, v)};
  if (input.type.kind != Type::Kind::kTensor)
    fail_model("the input ", in_quotes(input.name), " is not a tensor of a known type");
  if (!input.type.shape) input.type.shape = Shape(2);
  for (auto&& [axis, dim] : std::views::enumerate(*input.type.shape)) {
    if (!dim.known()) dim.symbol = concat('#', axis, '/', input.type.shape->size());
  }
  if (is_integer(input.type.dtype)) input.index_limit = index_limit(model, model.topology().output(v));
  return input;
}

InputMaker::InputMaker(const Model& edited, const VerifyOptions& options)
    : edited_(edited), options_(options), fixed_symbols_(options.dimensions) {
  const Model& origin = edited.origin();
  for (const VertexId v : origin.graph(GraphId::kMain).inputs) {
    const bool given = options.inputs.contains(std::string(origin.detail(v).name));
    if (!origin.topology()[v].is(role::kInput) || (origin.topology()[v].is(role::kInitializer) && !given)) continue;
    Input& input = inputs_.emplace_back(describe(origin, v));
    const auto fix = [&](const auto& sizes) {
      for (const auto& [dim, size] : std::views::zip(*input.type.shape, sizes)) {
        if (const std::optional<std::int64_t> known = size; known && !dim.size)
          fixed_symbols_.try_emplace(dim.symbol, *known);
      }
    };
    if (given) fix(options.inputs.at(input.name).shape);
    if (options.shapes.contains(input.name)) fix(options.shapes.at(input.name));
    // Both models must take it, so a size that the script fixed holds for both.
    const std::optional<Shape> now = edited.topology().alive(v) ? type_of(edited, v).shape : std::nullopt;
    if (now && !type_of(origin, v).shape) input.type.shape = describe(edited, v).type.shape;
    if (now) fix(*now | std::views::transform(&Dim::size));
  }
}

InputMaker::Sizes InputMaker::symbol_sizes(int guess) const {
  const Guess& sizes = kGuessList.at(guess);
  Sizes symbols = fixed_symbols_;
  std::map<Axis, std::vector<std::string>> by_meaning;
  for (const Input& input : inputs_) {
    for (const auto& [axis, dim] : std::views::enumerate(*input.type.shape)) {
      std::vector<std::string>& names = by_meaning[meaning_of(*input.type.shape, axis, input.type.dtype)];
      if (!dim.size && !std::ranges::contains(names, dim.symbol)) names.push_back(dim.symbol);
    }
  }
  const auto first_of = [&](Axis meaning, std::int64_t otherwise) {
    return by_meaning[meaning].empty() ? otherwise : symbols[by_meaning[meaning][0]];
  };
  const auto assign = [&](Axis meaning, std::int64_t size, std::int64_t step) {
    for (const std::string& name : by_meaning[meaning]) {
      symbols.try_emplace(name, size);
      size += sizes.distinct ? step : 0;
    }
  };
  assign(Axis::kBatch, sizes.batch, 0);
  assign(Axis::kLength, sizes.length, 1);
  assign(Axis::kImage, sizes.image, kImageStep);
  assign(Axis::kSamples, sizes.samples, 1);
  assign(Axis::kPast, kPastLength, 0);
  assign(Axis::kTotal, first_of(Axis::kPast, 0) + first_of(Axis::kLength, 1), 0);
  return symbols;
}

TensorData InputMaker::make(const Input& input, const Sizes& symbols, int guess, int trial) const {
  if (const auto given = options_.inputs.find(input.name); given != options_.inputs.end()) {
    const InputTensor& values = given->second;
    return converted({values.dtype, values.shape, values.bytes, values.strings}, input.type.dtype);
  }
  TensorData data{.dtype = input.type.dtype};
  for (const Dim& dim : *input.type.shape)
    data.dims.push_back(dim.size.value_or(symbols.contains(dim.symbol) ? symbols.at(dim.symbol) : 1));
  if (const auto given = options_.shapes.find(input.name); given != options_.shapes.end()) data.dims = given->second;
  const std::uint64_t count = element_count(data.dims).value_or(UINT64_MAX);
  if (count > limits::kVerifyInputElements)
    fail_model("the input ", in_quotes(input.name), " would have more than ", limits::kVerifyInputElements,
               " elements");

  Range range = default_range(data.dtype, kGuessList.at(guess), trial);
  if (input.index_limit > 0 && input.index_limit < INT64_MAX) range = {0, static_cast<double>(input.index_limit - 1)};
  auto chosen = options_.ranges.find(input.name);
  if (chosen == options_.ranges.end()) chosen = options_.ranges.find("");
  const bool is_mask = chosen == options_.ranges.end() && ascii_lower(input.name).contains("mask");
  if (chosen != options_.ranges.end()) range = chosen->second;
  const bool whole = !is_floating(data.dtype);
  if (whole) range = {std::ceil(range.first), std::floor(range.second) + 1};

  std::mt19937_64 random(hash_mix(hash_mix(options_.seed, hash_bytes(input.name)), trial));
  watch::reserve(byte_count(count, data.dtype));
  for (std::uint64_t i = 0; i < count; ++i) {
    watch::tick();
    double number = std::lerp(range.first, range.second, std::ldexp(static_cast<double>(random() >> 11U), -53));
    if (whole) number = std::floor(number);
    if (is_mask) number = i + 1 < count || count < 3 ? 1 : 0;  // One place is padding.
    if (data.dtype == DataType::kString) {
      data.strings.push_back(std::to_string(static_cast<std::int64_t>(number)));
    } else {
      append_number(data, number);
    }
  }
  return data;
}

Tensors InputMaker::make(int guess, int trial) const {
  Tensors tensors;
  const Sizes symbols = symbol_sizes(guess);
  for (const Input& input : inputs_) tensors[input.name] = make(input, symbols, guess, trial);
  return tensors;
}

TensorData InputMaker::make_new(VertexId input, int guess, int trial) const {
  return make(describe(edited_, input), symbol_sizes(guess), guess, trial);
}

std::vector<std::string> InputMaker::unused_options() const {
  std::set<std::string> unused;
  unused.insert_range(options_.shapes | std::views::keys);
  unused.insert_range(options_.ranges | std::views::keys);
  unused.insert_range(options_.inputs | std::views::keys);
  unused.insert_range(options_.dimensions | std::views::keys);
  unused.erase("");
  for (const Model* model : {&edited_, &edited_.origin()}) {
    for (const VertexId v : model->graph(GraphId::kMain).inputs) {
      if (!model->topology().alive(v)) continue;
      unused.erase(std::string(model->detail(v).name));
      for (const Dim& dim : type_of(*model, v).shape.value_or(Shape())) unused.erase(dim.symbol);
    }
  }
  return {unused.begin(), unused.end()};
}

}  // namespace onnxql
