#include "engine/inspect/structure.h"

#include <algorithm>
#include <ranges>

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/inspect/wording.h"
#include "storage/attribute.h"
#include "storage/attributes_in_effect.h"
#include "storage/order.h"
#include "storage/schemas.h"
#include "storage/tensor_summary.h"

namespace onnxql {
namespace {

using Node = Structure::Node;
using Operand = Structure::Operand;
using enum Structure::Key;

// Slots from here on are the outputs of bodies.
constexpr std::uint32_t kBodySlots = 1U << 30U;

std::uint64_t mix(std::uint64_t a, std::uint64_t b) { return hash_mix(hash_mix(0x51ED270B1ULL, a), b + 1); }

class Builder {
 public:
  Builder(Structure& structure, bool read_weights)
      : structure_(structure),
        model_(structure.model),
        topology_(model_.topology()),
        read_weights_(read_weights),
        digests_(topology_.size()) {}

  void build() {
    structure_.node_of.assign(topology_.size(), Structure::kNone);
    for (std::uint32_t id = 0; id < topology_.size(); ++id) {
      const VertexId v{id};
      if (is_constant(v)) {
        if (topology_.use_count(TensorId{id}) == 0) structure_.unread_constants.push_back(constant(v, 0));
      } else if (topology_[v].is(role::kAnyInput | role::kUndefined)) {
        add_node(v);
      }
    }
    for (const VertexId v : topological_order(model_)) {
      if (!is_constant(v)) add_node(v);
    }
    for (const Graph& graph : model_.details().graphs) {
      number_ports(graph.inputs);
      number_ports(graph.outputs);
    }
    for (std::uint32_t i = 0; i < structure_.nodes.size(); ++i) fill(i);
    hash_downstream();
  }

 private:
  [[nodiscard]] bool is_constant(VertexId v) const { return topology_[v].is(role::kConst | role::kInitializer); }

  void add_node(VertexId v) {
    structure_.node_of[index_of(v)] = structure_.nodes.size();
    structure_.nodes.push_back({.vertex = v});
  }

  void number_ports(std::span<const VertexId> ports) {
    std::uint64_t position = 0;
    for (const VertexId v : ports) {
      const std::uint32_t node = structure_.node_of[index_of(v)];
      // The main graph's are told apart by name, since that is how callers do it.
      const bool by_name = topology_[v].graph == GraphId::kMain;
      if (node != Structure::kNone) {
        structure_.nodes[node].keys[kForm] = by_name ? hash_bytes(model_.detail(v).name) : ++position;
      }
    }
  }

  [[nodiscard]] std::string fingerprint(const StoredTensor& tensor) const {
    return read_weights_ || !is_large(tensor) ? tensor_digest(tensor) : type_text(tensor);
  }

  Operand constant(VertexId v, std::uint32_t slot) {
    std::uint64_t& digest = digests_[index_of(v)];
    if (digest == 0) {
      const auto tensor = StoredTensor::of(model_, v);
      digest = hash_bytes(tensor ? fingerprint(*tensor) : "");
    }
    return {.slot = slot, .constant = v, .digest = digest};
  }

  [[nodiscard]] std::uint64_t place_of(GraphId g) const {
    const Graph& graph = model_.graph(g);
    if (graph.is_body()) return mix(place_of(graph.parent), hash_bytes(graph.attribute));
    return mix(index_of(graph.function), hash_bytes(graph.overload));
  }

  [[nodiscard]] Value written_value(VertexId v, const Attribute& attribute) const {
    if (!attribute.reference.empty()) return Value::string(concat('@', attribute.reference));
    if (!attribute.holds_tensor()) return attribute_in_effect(model_, v, attribute.name);
    const StoredTensor tensor = attribute.tensor(model_);
    const Value value = short_value(tensor);
    return Value::string(concat(type_text(tensor), ' ', value.is_null() ? fingerprint(tensor) : to_text(value)));
  }

  // Returns the slots of the constants that stand for attributes.
  std::vector<std::uint32_t> fill_settings(Node& node) const {
    const VertexId v = node.vertex;
    std::vector<std::uint32_t> slots;
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      if (!attribute.holds_graphs()) node.settings.push_back({attribute.name, written_value(v, attribute), true});
    });
    const std::size_t written = node.settings.size();
    const OperatorSchema* schema = schema_of(model_, v);
    for (const AttributeSchema& attribute :
         schema == nullptr ? std::span<const AttributeSchema>() : schema->attributes) {
      const bool is_plain = attribute.type != AttributeType::kGraph && attribute.type != AttributeType::kTensor;
      const auto earlier = std::span(node.settings).first(written);
      if (!is_plain || std::ranges::contains(earlier, attribute.name, &Structure::Setting::name)) continue;
      Value value = attribute_in_effect(model_, v, attribute.name).owned();
      if (value.is_null()) continue;
      const bool from_input = topology_.input(v, static_cast<std::size_t>(attribute.input)) != TensorId::kNone;
      if (from_input) slots.push_back(attribute.input);
      node.settings.push_back({attribute.name, std::move(value), from_input});
    }
    std::ranges::stable_sort(node.settings, {}, &Structure::Setting::name);
    return slots;
  }

  void fill_operands(Node& node, std::span<const std::uint32_t> skipped) {
    const auto inputs = topology_.inputs(node.vertex);
    for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot] == TensorId::kNone || std::ranges::contains(skipped, slot)) continue;
      const VertexId producer = topology_.producer(inputs[slot]);
      node.operands.push_back(
          is_constant(producer) ? constant(producer, slot)
                                : Operand{slot, structure_.node_of[index_of(producer)], topology_.port(inputs[slot])});
    }
    auto bodies = std::ranges::to<std::vector>(model_.bodies(node.vertex));
    std::ranges::stable_sort(bodies, {}, [&](GraphId g) { return model_.graph(g).attribute; });
    std::uint32_t slot = kBodySlots;
    for (const GraphId body : bodies) {
      for (const VertexId output : model_.graph(body).outputs) {
        if (topology_.alive(output)) node.operands.push_back({slot++, structure_.node_of[index_of(output)]});
      }
    }
  }

  void fill(std::uint32_t index) {
    watch::tick(64);
    Node& node = structure_.nodes[index];
    const Vertex& vertex = topology_[node.vertex];
    const bool is_operator = vertex.is(role::kOp);
    fill_operands(node, is_operator ? fill_settings(node) : std::vector<std::uint32_t>());
    node.commutes = is_operator && op_type(vertex.op).commutative &&
                    !find_attribute(model_.attribute_records(node.vertex), "broadcast");

    auto& keys = node.keys;
    keys[kKind] = mix(place_of(vertex.graph), is_operator ? index_of(vertex.op) : ~std::uint64_t{vertex.roles});
    // The ports of bodies and functions pair only by position.
    if (vertex.is(role::kBodyInput | role::kBodyOutput)) keys[kKind] = mix(keys[kKind], keys[kForm]);
    std::uint64_t own = mix(mix(keys[kKind], keys[kForm]), is_operator ? topology_.output_arity(node.vertex) : 0);
    for (const auto& setting : node.settings) own = mix(mix(own, hash_bytes(setting.name)), hash_of(setting.value));
    // Sums, so that the order of commuting operands does not count.
    std::uint64_t types = 0;
    std::uint64_t digests = 0;
    std::uint64_t upstream = 0;
    for (const Operand& operand : node.operands) {
      const std::uint32_t slot = node.commutes ? 0 : operand.slot;
      if (operand.node != Structure::kNone) {
        upstream += mix(mix(slot, operand.port), structure_.nodes[operand.node].keys[kUpstream]);
        structure_.nodes[operand.node].readers.push_back({slot, index, operand.port});
      } else if (const auto tensor = StoredTensor::of(model_, operand.constant)) {
        types += mix(slot, hash_bytes(type_text(*tensor)));
        digests += mix(slot, operand.digest);
        node.has_weights |= read_weights_ && is_large(*tensor);
      }
    }
    keys[kForm] = mix(own, types);
    keys[kContent] = mix(own, digests);
    keys[kUpstream] = mix(keys[kContent], upstream);
  }

  [[nodiscard]] std::uint64_t sum_over_readers(const Node& node, Structure::Key key) const {
    std::uint64_t sum = 0;
    for (const Operand& reader : node.readers) {
      sum += mix(mix(reader.slot, reader.port), structure_.nodes[reader.node].keys[key]);
    }
    return sum;
  }

  void hash_downstream() {
    constexpr int kContextSteps = 3;
    for (Node& node : std::views::reverse(structure_.nodes)) {
      node.keys[kWhole] = mix(node.keys[kUpstream], sum_over_readers(node, kWhole));
    }
    // Readers come later, so each round sees their keys of the round before.
    for (int step = 0; step <= kContextSteps; ++step) {
      for (Node& node : structure_.nodes)
        node.keys[kContext] = mix(node.keys[kContent], sum_over_readers(node, kContext));
    }
  }

  Structure& structure_;
  const Model& model_;
  const Topology& topology_;
  bool read_weights_;
  std::vector<std::uint64_t> digests_;
};

}  // namespace

Structure::Structure(const Model& model, bool read_weights) : model(model) {
  try {
    Builder(*this, read_weights).build();
  } catch (Error& error) {
    blame(error, model.path());
    throw;
  }
}

}  // namespace onnxql
