#include "engine/verify/variant.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "base/text.h"
#include "storage/attribute.h"
#include "storage/edit/serializer.h"
#include "storage/onnx_fields.h"
#include "storage/save/saver.h"

namespace onnxql {
namespace {

namespace f = fields;

// ONNX Runtime refuses a newer number even where the model uses nothing new.
constexpr std::int64_t kHighestIrVersion = 10;

std::string computed_name(std::string_view name) { return concat(name, " (computed)"); }

std::string input_record(std::string_view name, const TensorData& data) {
  Shape shape;
  for (const std::int64_t size : data.dims) shape.push_back({.size = size});
  return wire::bytes_field(f::value_info::kName, name) +
         wire::bytes_field(f::value_info::kType, Type::tensor(data.dtype, shape).record());
}

class GraphAdapter {
 public:
  explicit GraphAdapter(const Tensors& cut) : cut_(cut) {}

  std::string adapt(std::string_view graph, std::span<const std::string> outputs) {
    std::set<std::string_view> missing(outputs.begin(), outputs.end());
    std::string out;
    for (const wire::Field& field : wire::Fields(graph)) {
      const auto name = [&] { return wire::find_bytes(field.bytes, f::value_info::kName); };
      if (field.is_bytes(f::graph::kNode)) {
        wire::put_bytes(out, f::graph::kNode, seeded(cut_outputs(field.bytes)));
        continue;
      }
      const bool declares = field.is_bytes(f::graph::kOutput) || field.is_bytes(f::graph::kValueInfo);
      if (declares && cut_.contains(std::string(name()))) continue;
      if (field.is_bytes(f::graph::kOutput)) missing.erase(name());
      out += field.whole;
    }
    for (const auto& [name, data] : cut_) wire::put_bytes(out, f::graph::kInput, input_record(name, data));
    for (const std::string_view name : missing)
      wire::put_bytes(out, f::graph::kOutput, wire::bytes_field(f::value_info::kName, name));
    return out;
  }

  [[nodiscard]] bool met_random() const { return met_random_; }

 private:
  [[nodiscard]] std::string cut_outputs(std::string_view node) const {
    return wire::transform(node, f::node::kOutput, [&](std::string_view name) {
      return cut_.contains(std::string(name)) ? computed_name(name) : std::string(name);
    });
  }

  std::string seeded(std::string node) {
    const std::string_view op = wire::find_bytes(node, f::node::kOpType);
    const bool drops = op == "Dropout" && input_count(node) > 2;
    if (!(drops || op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial") ||
        !canonical_domain(wire::find_bytes(node, f::node::kDomain)).empty()) {
      return node;
    }
    met_random_ = true;
    if (find_attribute(node, "seed")) return node;
    return with_attribute(
        node, "seed", make_attribute("seed", drops ? AttributeType::kInt : AttributeType::kFloat, Value::integer(1)));
  }

  static int input_count(std::string_view node) {
    int count = 0;
    for (const wire::Field& field : wire::Fields(node)) count += field.is_bytes(f::node::kInput) ? 1 : 0;
    return count;
  }

  const Tensors& cut_;
  bool met_random_ = false;
};

}  // namespace

ScratchFolder::ScratchFolder() : path_(std::filesystem::temp_directory_path() / "onnxql-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    fail_model("cannot create the folder ", in_quotes(path_), ": ", std::generic_category().message(errno));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Variant::Variant(const Model& model, const std::set<std::string>& wanted, const Tensors& cut, int threads)
    : path_(folder_.path() + "/model.onnx"), wanted_(wanted.begin(), wanted.end()), threads_(threads) {
  for (const std::string& name : wanted_) fetched_.push_back(cut.contains(name) ? computed_name(name) : name);
  GraphAdapter adapter(cut);
  const std::string skeleton = wire::replace(
      wire::transform(skeleton_of(model), f::model::kGraph,
                      [&](std::string_view graph) { return adapter.adapt(graph, fetched_); }),
      {{f::model::kIrVersion,
        wire::integer_field(f::model::kIrVersion, std::min(model.header().ir_version, kHighestIrVersion))}});
  is_random_ = adapter.met_random();
  DataUsers users;
  const Saved saved = save_model(model, {.target = path_, .skeleton = skeleton}, users);
  if (!saved.missing_data.empty()) fail_model(saved.missing_data);
  session_ = Session::of_file(path_, threads_);
}

void Variant::forbid_growth() {
  constexpr std::uint64_t kFactor = 8;
  constexpr std::uint64_t kAlwaysAllowed = std::uint64_t{4} << 20U;
  meter_.allowed = std::max(kAlwaysAllowed, kFactor * meter_.largest);
}

Results Variant::run(const Tensors& inputs) {
  // A session's random numbers go on from run to run, so only a new one starts at the seed.
  if (!session_) session_ = Session::of_file(path_, threads_);
  std::optional<Session> once = is_random_ ? std::exchange(session_, std::nullopt) : std::nullopt;
  std::vector<Session::Input> feeds;
  for (const auto& [name, data] : inputs) feeds.push_back(Session::Input::of(name, data));
  auto values = (once ? *once : *session_).run(feeds, fetched_, meter_);
  Results results;
  for (auto&& [name, value] : std::views::zip(wanted_, values)) results[name] = std::move(value);
  return results;
}

}  // namespace onnxql
