#include "storage/catalog/features.h"

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "base/hash.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/attributes_in_effect.h"
#include "storage/catalog/bytes.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kLongestValue = 256;

// How an encoded value begins.
enum class Tag : std::uint8_t { kInt, kTypeCode, kFloat, kString, kList };

bool put_scalar(std::string& out, const Value& value) {
  if (value.is(Kind::kString)) {
    out += static_cast<char>(Tag::kString);
    put_string(out, value.as_string());
    return true;
  }
  if (!value.is_number()) return false;
  const bool real = value.is(Kind::kFloat);
  out += static_cast<char>(real ? Tag::kFloat : value.names_type() ? Tag::kTypeCode : Tag::kInt);
  out += static_cast<char>(value.stored_type());
  wire::put_varint(out, real ? std::bit_cast<std::uint64_t>(value.as_double()) : value.as_int());
  return true;
}

std::string encode_value(const Value& value) {
  std::string out;
  if (value.is(Kind::kList)) out += static_cast<char>(Tag::kList);
  for (const Value& item : value.is(Kind::kList) ? std::span(value.as_list()) : std::span(&value, 1)) {
    if (!put_scalar(out, item) || out.size() > kLongestValue) return "";
  }
  return out;
}

Value take_scalar(BlobReader& in) {
  const auto tag = static_cast<Tag>(in.number(std::to_underlying(Tag::kString)));
  if (tag == Tag::kString) return Value::string(in.string());
  const auto stored = static_cast<DataType>(in.number(kDataTypeCount - 1));
  const std::uint64_t bits = in.number();
  if (tag == Tag::kFloat) return Value::real(std::bit_cast<double>(bits), stored);
  const auto number = static_cast<std::int64_t>(bits);
  return tag == Tag::kTypeCode ? Value::type_code(number) : Value::integer(number, stored);
}

// Whether the default follows from the type of a tensor that is computed. Inferring that would cost a third of
// indexing.
bool needs_inference(const Topology& topology, VertexId v, DefaultRule rule) {
  using enum DefaultRule;
  if (rule == kLeadingAxes || rule == kOnePerStart) {
    const TensorId starts = topology.input(v, 1);
    return starts != TensorId::kNone && !topology[topology.producer(starts)].is(role::kConst);
  }
  return std::ranges::contains(std::array{kReversedAxes, kAllAxes, kReducedAxes, kUnitAxes, kEqualParts, kRank,
                                          kInputType, kLowest, kHighest, kAttentionScale},
                               rule);
}

class Collector {
 public:
  Collector(const Model& model, const AttributeColumn& attributes) : model_(model), attributes_(attributes) {}

  std::vector<CountedFeature> collect() && {
    const Topology& topology = model_.topology();
    boost::unordered_flat_map<std::uint64_t, std::size_t> edges;
    for (std::uint32_t id = 0; id < topology.size(); ++id) {
      const VertexId v{id};
      const OpId op = topology[v].op;
      if (op == OpId::kNone) continue;
      watch::tick(4);
      const Group& group = group_of(v);
      for (const std::size_t feature : group.shared) ++features_[feature].count;
      for (const auto& [name, slot, prose] : group.varying) {
        const bool given = slot >= 0 && topology.input(v, slot) != TensorId::kNone;
        const bool indexed = given || prose == nullptr || !needs_inference(topology, v, prose->rule);
        if (const auto feature = attribute_feature(v, name, indexed)) ++features_[*feature].count;
      }
      for (const TensorId t : topology.inputs(v)) {
        const OpId from = t == TensorId::kNone ? OpId::kNone : topology[topology.producer(t)].op;
        if (from == OpId::kNone) continue;
        const auto [edge, added] = edges.try_emplace((std::uint64_t{index_of(from)} << 32U) | index_of(op));
        if (added) edge->second = number_of({.kind = Feature::Kind::kEdge, .op = from, .reader = op});
        ++features_[edge->second].count;
      }
    }
    return std::move(features_);
  }

 private:
  // An attribute that follows from inputs or shapes.
  struct Varying {
    std::string_view name;
    int slot = -1;  // Of the input that gives it.
    const ProseDefault* prose = nullptr;
  };
  // Operators of one type and graph whose written attributes are the same.
  struct Group {
    std::vector<std::size_t> shared;
    std::vector<Varying> varying;
  };

  std::size_t number_of(Feature feature) {
    const auto [entry, added] = numbers_.try_emplace(feature, features_.size());
    if (added) features_.push_back({std::move(feature)});
    return entry->second;
  }

  // Nothing if the value is null.
  std::optional<std::size_t> attribute_feature(VertexId v, std::string_view name, bool indexed) {
    Feature feature{.kind = Feature::Kind::kAttribute, .op = model_.topology()[v].op, .attribute = std::string(name)};
    try {
      const Value value = indexed ? attribute_in_effect(model_, v, name) : Value();
      if (indexed && value.is_null()) return std::nullopt;
      feature.value = encode_value(value);
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel) throw;  // Otherwise a query that reads it meets the same failure.
    }
    return number_of(std::move(feature));
  }

  const Group& group_of(VertexId v) {
    const Vertex& vertex = model_.topology()[v];
    const std::uint32_t written = attributes_.of_vertex[index_of(v)];
    const bool alone = written == AttributeColumn::kInSkeleton && vertex.op != constant_;
    const auto [entry, added] = groups_.try_emplace({index_of(vertex.op), index_of(vertex.graph), written});
    if (added || alone) entry->second = describe(v);
    return entry->second;
  }

  Group describe(VertexId v) {
    const OpId op = model_.topology()[v].op;
    Group group{.shared = {number_of({.op = op})}};
    if (op == constant_) return group;
    const auto share = [&](std::string_view name, bool indexed) {
      if (const auto feature = attribute_feature(v, name, indexed)) group.shared.push_back(*feature);
    };
    std::set<std::string_view> written;
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      if (!written.insert(attribute.name).second) return;
      if (attribute.name == "axes" && attribute.value(model_).is(Kind::kList) &&
          attribute.value(model_).as_list().empty()) {
        group.varying.push_back({attribute.name});  // For a reduction, these stand for all axes.
      } else {
        share(attribute.name, !attribute.holds_tensor() && attribute.type != AttributeType::kTensors);
      }
    });
    const OperatorSchema* schema = schema_of(model_, v);
    if (schema == nullptr) return group;
    const int opset = model_.opset(model_.topology()[v].graph, op_type(op).domain());
    for (const AttributeSchema& attribute : schema->attributes) {
      if (written.contains(attribute.name)) continue;
      const ProseDefault* prose = find_prose_default(op_type(op), attribute.name, opset);
      if (attribute.input >= 0 || prose != nullptr ||
          spelling_at(op_type(op), schema, attribute.name) != attribute.name) {
        group.varying.push_back({attribute.name, attribute.input, prose});
      } else {
        share(attribute.name, true);
      }
    }
    return group;
  }

  const Model& model_;
  const AttributeColumn& attributes_;
  const OpId constant_ = op_id("Constant");
  std::vector<CountedFeature> features_;
  boost::unordered_flat_map<Feature, std::size_t, FeatureHash> numbers_;
  boost::unordered_flat_map<std::array<std::uint32_t, 3>, Group> groups_;
};

}  // namespace

std::size_t FeatureHash::operator()(const Feature& feature) const {
  const std::uint64_t ops = hash_mix(index_of(feature.op), std::uint64_t{index_of(feature.reader)} << 32U);
  if (feature.kind != Feature::Kind::kAttribute) return ops;
  return hash_mix(hash_mix(ops, hash_bytes(feature.attribute)), hash_bytes(feature.value));
}

std::vector<CountedFeature> features_of(const Model& model, const AttributeColumn& attributes) {
  return Collector(model, attributes).collect();
}

Value decode_value(std::string_view encoded) {
  const bool list = encoded.front() == static_cast<char>(Tag::kList);
  BlobReader in(encoded.substr(list ? 1 : 0));
  if (!list) return take_scalar(in);
  List items;
  while (!in.done()) items.push_back(take_scalar(in));
  return Value::list(std::move(items));
}

}  // namespace onnxql
