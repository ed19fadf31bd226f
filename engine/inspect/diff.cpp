#include "onnxql/diff.h"

#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "base/compare.h"
#include "base/text.h"
#include "engine/eval/entities.h"
#include "engine/inspect/alignment.h"
#include "engine/inspect/selection.h"
#include "engine/inspect/wording.h"
#include "engine/plain_values.h"
#include "storage/inference.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

using Node = Structure::Node;
using Operand = Structure::Operand;
using DetailList = std::vector<Diff::Detail>;
using enum Diff::Change;
using enum Diff::Part;
constexpr std::uint32_t kNone = Structure::kNone;

// How many elements of two tensors of one type and shape differ, and by how much.
std::string distance_between(const StoredTensor& before, const StoredTensor& after) {
  const DataType type = before.dtype();
  const std::size_t size = bits_of(type) / 8;
  if (size == 0 || is_complex(type) || type == DataType::kBool) return "the elements differ";
  std::optional<StoredTensor::Range> range = after.range();
  if (range) range->store = range->store.opened();
  const std::string whole = range ? "" : after.bytes();
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  double largest = 0;
  const auto number = [&](std::string_view bytes, std::size_t index) -> double {
    if (type != DataType::kFloat) return element_at(bytes, index, type).as_double();
    float value = 0;
    std::memcpy(&value, bytes.data() + (index * sizeof value), sizeof value);
    return value;
  };
  before.scan([&](std::string_view ours) {
    const std::string theirs =
        range ? range->store.read(range->offset + offset, ours.size()) : whole.substr(offset, ours.size());
    offset += ours.size();
    watch::tick(ours.size() / size);
    if (ours == theirs) return;
    for (std::size_t i = 0; i < ours.size() / size; ++i) {
      const double a = number(ours, i);
      const double b = number(theirs, i);
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      ++count;
      largest = std::isnan(a - b) ? INFINITY : std::max(largest, std::abs(a - b));
    }
  });
  return concat(count, " of ", counted(before.elements(), "element"), count == 1 ? " differs" : " differ",
                ", by at most ", float_text(largest, DataType::kFloat));
}

class Comparison {
 public:
  Comparison(const Model& before, std::uint32_t before_number, const Model& after, std::uint32_t after_number,
             const DiffOptions& options)
      : sides_{Structure(before, options.weights), Structure(after, options.weights)},
        numbers_{before_number, after_number},
        partners_(align(sides_[0], sides_[1])) {}

  Diff run() {
    compare_opsets();
    compare_ports(kInput, &Graph::inputs);
    compare_ports(kOutput, &Graph::outputs);
    compare_nodes();
    compare_unread_constants();
    std::ranges::stable_sort(diff_.entries, {}, &Diff::Entry::part);
    return std::move(diff_);
  }

 private:
  [[nodiscard]] const Model& model(int side) const { return sides_[side].model; }
  [[nodiscard]] Value described(int side, VertexId v) const {
    return description_of(model(side), vertex_value(numbers_[side], v));
  }

  void add_lone(int side, Diff::Part part, Value piece) {
    diff_.entries.push_back({.change = side == 0 ? kRemoved : kAdded, .part = part});
    (side == 0 ? diff_.entries.back().before : diff_.entries.back().after) = std::move(piece);
  }
  void add_changed(Diff::Part part, VertexId before, VertexId after, DetailList details) {
    if (details.empty()) return;
    diff_.entries.push_back({kChanged, part, described(0, before), described(1, after), std::move(details)});
  }

  void compare_opsets() {
    std::map<std::string, std::array<Value, 2>> versions;
    for (const int side : {0, 1}) {
      for (const auto& [domain, version] : model(side).header().opsets)
        versions[domain][side] = Value::integer(version);
    }
    for (const auto& [domain, both] : versions) {
      if (order(both[0], both[1]) == 0) continue;
      const Value name = Value::string(domain.empty() ? "ai.onnx" : domain);
      diff_.entries.push_back({both[0].is_null()   ? kAdded
                               : both[1].is_null() ? kRemoved
                                                   : kChanged,
                               kOpset,
                               both[0].is_null() ? Value() : name,
                               both[1].is_null() ? Value() : name,
                               {{"version", both[0], both[1]}}});
    }
  }

  [[nodiscard]] VertexId partner_of_port(int side, VertexId v) const {
    const std::uint32_t node = sides_[side].node_of[index_of(v)];
    const std::uint32_t partner = node == kNone ? kNone : partners_[side][node];
    return partner == kNone ? VertexId::kNone : sides_[1 - side].nodes[partner].vertex;
  }

  void compare_ports(Diff::Part part, std::vector<VertexId> Graph::* list) {
    // An input that an initializer fills is no node, and pairs by name.
    std::array<std::unordered_map<std::string_view, VertexId>, 2> overridable;
    std::array<std::vector<VertexId>, 2> ports;
    for (const int side : {0, 1}) {
      for (const VertexId v : model(side).graph(GraphId::kMain).*list) {
        const Vertex& vertex = model(side).topology()[v];
        if (vertex.is(role::kInput | role::kOutput)) ports[side].push_back(v);
        if (vertex.is(role::kInput) && vertex.is(role::kInitializer)) overridable[side][model(side).detail(v).name] = v;
      }
    }
    const auto partner_of = [&](int side, VertexId v) {
      if (!model(side).topology()[v].is(role::kInitializer)) return partner_of_port(side, v);
      const auto found = overridable[1 - side].find(model(side).detail(v).name);
      return found == overridable[1 - side].end() ? VertexId::kNone : found->second;
    };
    // Positions count among the ports that both have, so that one more does not move all the rest.
    std::array<std::unordered_map<VertexId, std::int64_t>, 2> positions;
    for (const int side : {0, 1}) {
      for (const VertexId v : ports[side]) {
        if (partner_of(side, v) == VertexId::kNone) {
          add_lone(side, part, described(side, v));
        } else {
          positions[side].emplace(v, positions[side].size());
        }
      }
    }
    for (const VertexId v : ports[0]) {
      const VertexId partner = partner_of(0, v);
      if (partner == VertexId::kNone) continue;
      DetailList details;
      const auto note = [&](const char* what, const Value& before, const Value& after) {
        if (order(before, after) != 0) details.push_back({what, before, after});
      };
      note("name", Value::string(model(0).detail(v).name), Value::string(model(1).detail(partner).name));
      note("type", Value::string(declared_type(0, v)), Value::string(declared_type(1, partner)));
      note("position", Value::integer(positions[0][v]), Value::integer(positions[1][partner]));
      if (part == kOutput) compare_operands(node_of(0, v), node_of(1, partner), details);
      add_changed(part, v, partner, std::move(details));
    }
  }

  [[nodiscard]] const Node& node_of(int side, VertexId v) const {
    return sides_[side].nodes[sides_[side].node_of[index_of(v)]];
  }
  [[nodiscard]] std::string declared_type(int side, VertexId v) const {
    const std::string_view record = wire::find_bytes(model(side).detail(v).declared, fields::value_info::kType);
    return (record.empty() ? type_of(model(side), v) : Type::parse(record)).text();
  }

  // A removed operator is told just before the next one that stayed.
  void compare_nodes() {
    std::uint32_t next_before = 0;
    const auto tell_removed = [&](std::size_t end) {
      for (; next_before < end; ++next_before) {
        if (partners_[0][next_before] == kNone) add_lone_node(0, sides_[0].nodes[next_before]);
      }
    };
    std::vector<const Node*> added;
    const auto tell_added = [&] {
      for (const Node* node : std::exchange(added, {})) add_lone_node(1, *node);
    };
    for (std::uint32_t i = 0; i < sides_[1].nodes.size(); ++i) {
      watch::tick(16);
      const std::uint32_t partner = partners_[1][i];
      if (partner == kNone) {
        added.push_back(&sides_[1].nodes[i]);
      } else {
        tell_removed(partner);
        tell_added();
        compare_pair(sides_[0].nodes[partner], sides_[1].nodes[i]);
      }
    }
    tell_removed(sides_[0].nodes.size());
    tell_added();
  }

  void add_lone_node(int side, const Node& node) {
    const Vertex& vertex = model(side).topology()[node.vertex];
    if (vertex.is(role::kOp)) add_lone(side, kOperator, described(side, node.vertex));
    if (vertex.is(role::kBodyInput | role::kBodyOutput) && !model(side).graph_of(node.vertex).is_body()) {
      add_lone(side, vertex.is(role::kBodyInput) ? kInput : kOutput, described(side, node.vertex));
    }
  }

  void compare_pair(const Node& before, const Node& after) {
    const Vertex& vertex = model(0).topology()[before.vertex];
    if (!vertex.is(role::kOp | role::kBodyOutput)) return;
    DetailList details;
    compare_settings(before, after, details);
    compare_operands(before, after, details);
    const std::array outputs = {model(0).topology().output_arity(before.vertex),
                                model(1).topology().output_arity(after.vertex)};
    if (outputs[0] != outputs[1])
      details.push_back({"outputs", Value::integer(outputs[0]), Value::integer(outputs[1])});
    if (details.empty() && vertex.is(role::kOp)) ++diff_.same_operators;
    add_changed(vertex.is(role::kOp) ? kOperator : kOutput, before.vertex, after.vertex, std::move(details));
  }

  static void compare_settings(const Node& before, const Node& after, DetailList& details) {
    std::map<std::string_view, std::array<Structure::Setting, 2>> settings;
    for (const auto& setting : before.settings) settings[setting.name][0] = setting;
    for (const auto& setting : after.settings) settings[setting.name][1] = setting;
    for (const auto& [name, both] : settings) {
      const auto& [a, b] = both;
      // A default that follows from shapes may be known on one side only.
      if (!a.written && !b.written && (a.value.is_null() || b.value.is_null())) continue;
      if (order(a.value, b.value) == 0 || equals(a.value, b.value) == true) continue;
      const auto shown = [](const Value& value) {
        return value.names_type() ? Value::string(name_of(data_type_coded(value.as_int()))) : value;
      };
      details.push_back({std::string(name), shown(a.value), shown(b.value)});
    }
  }

  // Operands with the same identity are the same in both models.
  [[nodiscard]] std::pair<std::uint64_t, std::int64_t> identity(int side, const Operand& operand, bool by_value) const {
    if (operand.node == kNone) return {operand.digest, -1};
    if (by_value) return {sides_[side].nodes[operand.node].keys[Structure::kUpstream], operand.port};
    const std::uint64_t partner = partners_[side][operand.node];
    return {side == 0 ? operand.node : partner == kNone ? UINT64_MAX : partner, operand.port};
  }

  void compare_operands(const Node& before, const Node& after, DetailList& details) {
    const bool commutes = before.commutes && after.commutes;
    std::array left = {before.operands, after.operands};
    for (const bool by_value : {false, true}) {
      std::multimap<std::pair<std::uint32_t, std::pair<std::uint64_t, std::int64_t>>, Operand> theirs;
      const auto key = [&](int side, const Operand& one) {
        return std::pair(commutes ? 0 : one.slot, identity(side, one, by_value));
      };
      for (const Operand& operand : std::exchange(left[1], {})) theirs.emplace(key(1, operand), operand);
      std::erase_if(left[0], [&](const Operand& operand) { return !theirs.extract(key(0, operand)).empty(); });
      for (const auto& [ignored, operand] : theirs) left[1].push_back(operand);
    }
    std::map<std::size_t, std::array<const Operand*, 2>> places;
    for (const int side : {0, 1}) {
      std::ranges::sort(left[side], {}, [](const Operand& one) { return std::pair(one.node == kNone, one.slot); });
      for (std::size_t i = 0; i < left[side].size(); ++i)
        places[commutes ? i : left[side][i].slot][side] = &left[side][i];
    }
    for (const auto& [place, both] : places) {
      const auto is_lone = [&](int side) {
        return both[side] != nullptr && both[side]->node != kNone && partners_[side][both[side]->node] == kNone;
      };
      // That an operator reads one that came or went is no news.
      if (both[0] != nullptr && both[1] != nullptr && (is_lone(0) || is_lone(1))) continue;
      const int side = both[1] == nullptr ? 0 : 1;
      details.push_back(compare_operand(both));
      details.back().what = input_label(side, side == 0 ? before : after, both[side]->slot);
    }
  }

  [[nodiscard]] std::string input_label(int side, const Node& node, std::uint32_t slot) const {
    if (!model(side).topology()[node.vertex].is(role::kOp)) return "source";
    if (slot >= model(side).topology()[node.vertex].input_count) return "body output";
    return "input " + input_name(model(side), node.vertex, slot);
  }

  Diff::Detail compare_operand(const std::array<const Operand*, 2>& both) {
    std::array<Value, 2> shown;
    std::array<std::optional<StoredTensor>, 2> tensors;
    for (const int side : {0, 1}) {
      if (both[side] == nullptr) continue;
      const auto [slot, node, port, constant, digest] = *both[side];
      const VertexId v = node == kNone ? constant : sides_[side].nodes[node].vertex;
      if (node == kNone) tensors[side] = StoredTensor::of(model(side), constant);
      if (tensors[side]) shown[side] = short_value(*tensors[side]);
      if (!shown[side].is_null()) continue;
      shown[side] = description_of(model(side), tensor_value(numbers_[side], TensorId{index_of(v) + port}));
    }
    Diff::Detail detail{.before = shown[0], .after = shown[1]};
    if (!tensors[0] || !tensors[1]) return detail;
    if (type_text(*tensors[0]) != type_text(*tensors[1])) {
      // A description tells its type itself.
      if (!shown[0].is(Value::Kind::kMap) || !shown[1].is(Value::Kind::kMap))
        detail.note = concat(type_text(*tensors[0]), " became ", type_text(*tensors[1]));
    } else if (short_value(*tensors[0]).is_null()) {
      std::string& distance = distances_[{both[0]->digest, both[1]->digest}];
      if (distance.empty()) distance = distance_between(*tensors[0], *tensors[1]);
      detail.note = distance;
    }
    return detail;
  }

  void compare_unread_constants() {
    for (const int side : {0, 1}) {
      std::multiset<std::uint64_t> others;
      for (const Operand& other : sides_[1 - side].unread_constants) others.insert(other.digest);
      for (const Operand& own : sides_[side].unread_constants) {
        if (others.extract(own.digest).empty()) add_lone(side, kWeight, described(side, own.constant));
      }
    }
  }

  std::array<Structure, 2> sides_;
  std::array<std::uint32_t, 2> numbers_;
  Alignment partners_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> distances_;  // A weight may have many readers.
  Diff diff_;
};

}  // namespace

std::size_t Diff::count(Part part, Change change) const {
  return std::ranges::count_if(entries, [&](const Entry& one) { return one.part == part && one.change == change; });
}

Value Diff::to_value() const {
  using namespace plain;
  constexpr std::array kChanges = {"added", "removed", "changed"};
  constexpr std::array kParts = {"opset", "input", "output", "operator", "weight"};
  List differences;
  for (const Entry& entry : entries) {
    List details;
    for (const auto& [what, before, after, note] : entry.details) {
      details.push_back(
          object({{"what", Value::string(what)}, {"before", before}, {"after", after}, {"note", text_or_null(note)}}));
    }
    differences.push_back(object({{"change", Value::string(kChanges[static_cast<std::size_t>(entry.change)])},
                                  {"part", Value::string(kParts[static_cast<std::size_t>(entry.part)])},
                                  {"before", entry.before},
                                  {"after", entry.after},
                                  {"details", Value::list(std::move(details))}}));
  }
  const auto operators = [&](Change change) { return Value::integer(count(kOperator, change)); };
  return object({{"same", Value::boolean(entries.empty())},
                 {"operators", object({{"added", operators(kAdded)},
                                       {"removed", operators(kRemoved)},
                                       {"changed", operators(kChanged)},
                                       {"same", Value::integer(same_operators)}})},
                 {"differences", Value::list(std::move(differences))}});
}

Diff diff(Database& before, std::size_t before_model, Database& after, std::size_t after_model,
          const DiffOptions& options) {
  const OpenModel a(before, before_model);
  const OpenModel b(after, after_model);
  return Comparison(*a, before_model, *b, after_model, options).run();
}

Diff diff_edits(Database& database, std::size_t number, const DiffOptions& options) {
  const OpenModel model(database, number);
  return Comparison(model->origin(), number, *model, number, options).run();
}

}  // namespace onnxql
