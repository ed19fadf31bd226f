#include "tests/fuzz/targets.h"

#include <ranges>
#include <stdexcept>

#include "base/text.h"
#include "base/watch.h"
#include "query/compiler.h"
#include "storage/attribute.h"
#include "storage/attributes_in_effect.h"
#include "storage/catalog/bytes.h"
#include "storage/catalog/columns.h"
#include "storage/catalog/features.h"
#include "storage/inference.h"
#include "storage/order.h"
#include "storage/schemas.h"
#include "storage/skeleton.h"
#include "storage/soundness.h"
#include "storage/tensor_summary.h"
#include "tests/fuzz/seeds.h"

namespace onnxql::fuzz {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// One damaged part must not keep the other parts from being read.
template <class Read>
bool attempt(Read read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    require(!error.render().empty(), "an error says nothing");
    return false;
  }
}

auto vertices_of(const Topology& topology) {
  return std::views::iota(0U, topology.size()) | std::views::transform([](std::uint32_t v) { return VertexId{v}; });
}

void read_wiring(const Topology& topology) {
  for (const VertexId v : vertices_of(topology)) {
    for (const auto [slot, t] : std::views::enumerate(topology.inputs(v))) {
      if (t == TensorId::kNone) continue;
      require(topology.alive(topology.producer(t)), "a tensor has no producer");
      const Use use{v, static_cast<std::uint32_t>(slot)};
      require(std::ranges::binary_search(topology.uses(t), use), "a read is not among the tensor's uses");
    }
  }
  for (const auto [op, count] : topology.op_counts())
    require(topology.with_op(op).size() == count, "op counts disagree");
}

void read_tensor(const StoredTensor& tensor) {
  constexpr std::uint64_t kQuickElements = 4096;  // A few bytes can declare a huge sparse tensor.
  if (tensor.elements() > kQuickElements) return;
  std::ignore = tensor_digest(tensor);
  std::ignore = tensor_stats(tensor);
  std::ignore = tensor.value();
}

void read_attributes(const Model& model, VertexId v) {
  for_each_attribute(model.attribute_records(v), [&](const Attribute& attribute) {
    attempt([&] { std::ignore = attribute_in_effect(model, v, attribute.name); });
  });
  for (const std::string_view name : {"pads", "kernel_shape", "axes", "perm", "split", "min", "k"})
    attempt([&] { std::ignore = attribute_in_effect(model, v, name); });
}

// All that queries can ask of a model.
void read_everything(const Model& model) {
  const Topology& topology = model.topology();
  read_wiring(topology);
  DataFiles files;
  for (const VertexId v : vertices_of(topology)) {
    if (!topology.alive(v) || topology[v].is(role::kLaterPort)) continue;
    if (topology[v].is(role::kOp)) attempt([&] { read_attributes(model, v); });
    attempt([&] {
      if (const auto tensor = StoredTensor::of(model, v)) read_tensor(*tensor);
    });
    attempt([&] { std::ignore = type_of(model, v); });
    attempt([&] { std::ignore = any_fault_of(model, v, files); });
    attempt([&] { std::ignore = model.mention(v); });
  }
  std::ignore = topological_order(model);
}

void consume_model(std::string_view input) {
  const Model model = load_model_from_bytes("fuzz.onnx", std::string(input));
  read_everything(model);
  require(decode_topology(encode_topology(model)).topology.size() == model.topology().size(), "a stored graph differs");
  std::ignore = features_of(model, collect_attributes(model));
  const Model again = load_model_from_bytes("fuzz.onnx", Expansion(*model.details().skeleton, model.stores()).bytes());
  require(encode_topology(again) == encode_topology(model), "a saved model reads back as another");
}

void consume_script(std::string_view input) {
  std::ignore = parse_literal(input);
  Compiler compiler({.schemas = onnx_schemas,
                     .include = [](const std::string& name, const Script&) { return Script{name, name}; },
                     .evaluate = [](const Expression&, std::uint32_t) { return Value::integer(1); }});
  std::ignore = compiler.compile({.text = std::string(input)});
}

// The blobs of one entry, each with its length in front.
std::string entry_of(const std::string& serialized) {
  const Model model = load_model_from_bytes("fuzz.onnx", serialized);
  const AttributeColumn attributes = collect_attributes(model);
  std::string entry;
  put_string(entry, encode_topology(model));
  put_string(entry, encode_attributes(attributes));
  put_string(entry, *model.details().skeleton);
  put_string(entry, encode_copies({{{"absent.data", 0}, "12345678"}}));
  for (const CountedFeature& counted : features_of(model, attributes)) put_string(entry, counted.feature.value);
  return entry;
}

class EntryColumns final : public LazyColumns {
 public:
  explicit EntryColumns(BlobReader& entry) : attributes_(entry.string()), skeleton_(entry.string()) {}

  std::string skeleton() override { return std::string(skeleton_); }
  AttributeColumn attributes(std::size_t vertices) override { return decode_attributes(attributes_, vertices); }
  std::optional<Store> external_copy(std::string_view, std::uint64_t, std::uint64_t) override { return std::nullopt; }
  DataFileStatus data_file(std::string_view) override { return {}; }

 private:
  std::string_view attributes_;
  std::string_view skeleton_;
};

void consume_entry(std::string_view input) {
  BlobReader entry(input);
  StoredGraph graph = decode_topology(entry.string());
  read_everything(Model("fuzz.onnx", Store::of_memory(""), std::move(graph.header), std::move(graph.topology),
                        std::make_shared<EntryColumns>(entry)));
  std::ignore = decode_copies(entry.string());
  while (!entry.done()) {
    if (const std::string_view value = entry.string(); !value.empty()) std::ignore = decode_value(value);
  }
}

}  // namespace

bool Target::accepts(std::string_view input) const {
  const watch::Scope scope({.memory_bytes = std::uint64_t{2} << 30U}, nullptr);
  return attempt([&] { consume(input); });
}

std::vector<Target> targets() {
  const std::vector<std::string> models = seed_models();
  return {{"model", consume_model, models},
          {"script", consume_script, seed_scripts()},
          {"catalog", consume_entry, models | std::views::transform(entry_of) | std::ranges::to<std::vector>()}};
}

}  // namespace onnxql::fuzz
