#include "storage/indexer.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/onnx_fields.h"
#include "storage/split_messages.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

namespace f = fields;

struct NameHash : StringHash {
  using is_avalanching = std::true_type;
};

// The names of one graph.
struct Scope {
  [[nodiscard]] TensorId find_here(std::string_view name) const {
    const auto found = names.find(name);
    return found == names.end() ? TensorId::kNone : found->second;
  }
  [[nodiscard]] TensorId find(std::string_view name) const {
    const TensorId here = find_here(name);
    return here != TensorId::kNone || outer == nullptr ? here : outer->find(name);
  }

  struct Read {
    Use use;
    std::string_view name;
  };
  struct Body {
    VertexId owner;
    std::string_view attribute;
    std::string_view record;
  };

  GraphId graph;
  const Scope* outer = nullptr;
  int depth = 0;
  boost::unordered_flat_map<std::string_view, TensorId, NameHash> names;
  boost::unordered_flat_map<std::string_view, TensorId, NameHash> undefined;
  std::vector<Read> open_reads;  // Of names that were not defined yet: the graph may be unsorted.
  std::vector<Body> bodies;
};

// The records of a GraphProto or FunctionProto, by kind.
struct Parts {
  std::vector<std::string_view> inputs, outputs, nodes, initializers, sparse_initializers, value_infos, annotations;
};

Parts parts_of_graph(std::string_view record) {
  Parts parts;
  for (const wire::Field& field : wire::Fields(record)) {
    switch (field.bytes_number()) {
      case f::graph::kNode:
        parts.nodes.push_back(field.bytes);
        break;
      case f::graph::kInitializer:
        parts.initializers.push_back(field.bytes);
        break;
      case f::graph::kSparseInitializer:
        parts.sparse_initializers.push_back(field.bytes);
        break;
      case f::graph::kInput:
        parts.inputs.push_back(field.bytes);
        break;
      case f::graph::kOutput:
        parts.outputs.push_back(field.bytes);
        break;
      case f::graph::kValueInfo:
        parts.value_infos.push_back(field.bytes);
        break;
      case f::graph::kAnnotation:
        parts.annotations.push_back(field.bytes);
        break;
      default:
        break;
    }
  }
  return parts;
}

class Indexer {
 public:
  Indexer(const Header& header, Topology& topology, Details& details)
      : initializers_overridable_(header.ir_version >= 4), topology_(topology), details_(details) {}

  void model() {
    std::vector<std::string_view> graphs;
    std::vector<std::string_view> functions;
    for (const wire::Field& field : wire::Fields(*details_.skeleton)) {
      if (field.is_bytes(f::model::kGraph)) graphs.push_back(field.bytes);
      if (field.is_bytes(f::model::kFunction)) functions.push_back(field.bytes);
      if (field.is_bytes(f::model::kTrainingInfo)) note_training(field.bytes);
    }
    if (graphs.empty()) fail_model("not an ONNX model: it holds no graph");
    may_be_split_ = graphs.size() > 1;
    const Parts parts = parts_of_graph(graphs[0]);
    const std::size_t expected = ((parts.nodes.size() + parts.initializers.size() + parts.inputs.size()) * 9 / 8) + 16;
    topology_.reserve(expected, parts.nodes.size() * 2);
    details_.entries.reserve(expected);
    add(role::kModel, GraphId::kMain, 0, {});
    fill({.graph = add_graph({}, graphs[0])}, parts);
    for (const std::string_view record : functions) function(record);
  }

  GraphId function(std::string_view record) {
    Graph graph{
        .root = GraphId{static_cast<std::uint32_t>(details_.graphs.size())},
        .function = op_id(wire::find_bytes(record, f::function::kDomain), wire::find_bytes(record, f::function::kName)),
        .overload = wire::find_bytes(record, f::function::kOverload)};
    Parts parts;
    for (const wire::Field& field : wire::Fields(record)) {
      switch (field.bytes_number()) {
        case f::function::kInput:
          parts.inputs.push_back(field.bytes);
          break;
        case f::function::kOutput:
          parts.outputs.push_back(field.bytes);
          break;
        case f::function::kNode:
          parts.nodes.push_back(field.bytes);
          break;
        case f::function::kValueInfo:
          parts.value_infos.push_back(field.bytes);
          break;
        case f::function::kAttributeDefault:
          survey(field.bytes, [](std::string_view /*body*/) {});
          break;
        case f::function::kOpsetImport:
          graph.opsets.push_back(parse_opset_import(field.bytes));
          break;
        default:
          break;
      }
    }
    details_.functions.emplace(graph.function, graph.root);
    const GraphId id = add_graph(std::move(graph), record);
    fill({.graph = id}, parts);
    return id;
  }

  // Whether what was indexed may have had a message in several pieces.
  [[nodiscard]] bool may_be_split() const { return may_be_split_; }

 private:
  Graph& graph(const Scope& scope) { return details_.graphs[index_of(scope.graph)]; }

  void note_training(std::string_view record) {
    for (const wire::Field& field : wire::Fields(record)) {
      if (field.is_bytes(f::training::kInitializationBinding) || field.is_bytes(f::training::kUpdateBinding)) {
        trainable_.insert(wire::find_bytes(field.bytes, f::entry::kKey));
        details_.training_names.insert(wire::find_bytes(field.bytes, f::entry::kKey));
      }
      if (!field.is_bytes(f::training::kAlgorithm)) continue;
      for (const std::string_view node : parts_of_graph(field.bytes).nodes) {
        for (const wire::Field& name : wire::Fields(node)) {
          if (name.is_bytes(f::node::kInput) || name.is_bytes(f::node::kOutput))
            details_.training_names.insert(name.bytes);
        }
      }
    }
  }

  // Any vertex but an operator.
  VertexId add(Roles roles, GraphId graph, std::uint32_t outputs, Detail detail) {
    const VertexId v = topology_.add(OpId::kNone, roles, graph, (roles & role::kAnyOutput) != 0 ? 1 : 0, outputs);
    detail.ancestor = TensorId{index_of(v)};
    details_.entries.push_back(detail);
    return v;
  }

  GraphId add_graph(Graph graph, std::string_view record) {
    const GraphId id{static_cast<std::uint32_t>(details_.graphs.size())};
    const std::string_view name =
        graph.is_function() ? op_type(graph.function).name() : wire::find_bytes(record, f::graph::kName);
    graph.vertex = add(role::kGraph, id, 0, {.record = record, .name = name});
    details_.graphs.push_back(std::move(graph));
    return id;
  }

  // A function lists bare names where a graph has ValueInfoProtos.
  Detail port_detail(const Scope& scope, std::string_view record) {
    if (graph(scope).is_function()) return {.name = record};
    return {.name = wire::find_bytes(record, f::value_info::kName), .declared = record};
  }

  void fill(Scope scope, const Parts& parts) {
    const bool main = scope.graph == GraphId::kMain;
    scope.names.reserve(parts.nodes.size() + parts.initializers.size() + parts.inputs.size());
    graph(scope).members.reserve(parts.nodes.size() + parts.initializers.size());
    for (const std::string_view record : parts.inputs) {
      const VertexId v = add(main ? role::kInput : role::kBodyInput, scope.graph, 1, port_detail(scope, record));
      scope.names[details_.entries.back().name] = topology_.output(v);
      graph(scope).inputs.push_back(v);
    }
    for (const std::string_view record : parts.initializers) initializer(scope, record, false);
    for (const std::string_view record : parts.sparse_initializers) initializer(scope, record, true);
    for (const std::string_view record : parts.nodes) node(scope, record);
    for (const auto& [use, name] : scope.open_reads) topology_.set_input(use.reader, use.slot, resolve(scope, name));
    for (const std::string_view record : parts.value_infos) {
      const TensorId t = scope.find(wire::find_bytes(record, f::value_info::kName));
      graph(scope).value_infos.push_back({record, t});
      declare(scope, t, record);
    }
    for (const std::string_view record : parts.outputs) {
      const Detail detail = port_detail(scope, record);
      const TensorId t = resolve(scope, detail.name);
      const VertexId v = add(main ? role::kOutput : role::kBodyOutput, scope.graph, 0, detail);
      topology_.set_input(v, 0, t);
      graph(scope).outputs.push_back(v);
      if (!wire::find_bytes(detail.declared, f::value_info::kType).empty()) declare(scope, t, record);
    }
    pin(scope, parts);
    for (const Scope::Body& pending : scope.bodies) body(scope, pending);
  }

  void declare(const Scope& scope, TensorId t, std::string_view record) {
    if (t == TensorId::kNone) return;
    const Vertex& producer = topology_[topology_.producer(t)];
    Detail& detail = details_.entries[index_of(t)];
    if (producer.graph == scope.graph &&
        (producer.is(role::kOp) || (producer.is(role::kBodyInput) && detail.declared.empty()))) {
      detail.declared = record;
    }
  }

  void pin(const Scope& scope, const Parts& parts) {
    for (const std::string_view annotation : parts.annotations) {
      for (const wire::Field& field : wire::Fields(annotation)) {
        if (field.is_bytes(f::annotation::kParameter))
          details_.pinned.insert(scope.find(wire::find_bytes(field.bytes, f::entry::kValue)));
      }
    }
    if (scope.graph != GraphId::kMain) return;
    for (const std::string_view name : details_.training_names) details_.pinned.insert(scope.find(name));
  }

  TensorId resolve(Scope& scope, std::string_view name) {
    if (const TensorId t = scope.find(name); t != TensorId::kNone) return t;
    const auto [entry, added] = scope.undefined.try_emplace(name);
    if (added) entry->second = topology_.output(add(role::kUndefined, scope.graph, 1, {.name = name}));
    return entry->second;
  }

  void initializer(Scope& scope, std::string_view record, bool sparse) {
    may_be_split_ |= sparse;
    const std::string_view name =
        wire::find_bytes(sparse ? wire::find_bytes(record, f::sparse::kValues) : record, f::tensor::kName);
    const Roles fixed = role::kInitializer | (!trainable_.empty() && trainable_.contains(name) ? 0 : role::kConst);
    const auto [entry, added] = scope.names.try_emplace(name);
    VertexId v = added ? VertexId::kNone : topology_.producer(entry->second);
    if (added || topology_[v].is(role::kInitializer)) {
      v = add(fixed, scope.graph, 1, {.name = name});
      entry->second = topology_.output(v);
    } else {
      topology_.relabel(v, OpId::kNone, initializers_overridable_ ? topology_[v].roles | role::kInitializer : fixed);
    }
    details_.entries[index_of(v)].record = record;
    details_.entries[index_of(v)].sparse = sparse;
    graph(scope).members.push_back(v);
  }

  void node(Scope& scope, std::string_view record) {
    watch::tick(4);
    const VertexId v{topology_.size()};
    const std::size_t earlier_bodies = scope.bodies.size();
    std::string_view type;
    std::string_view domain;
    bool refers_to_caller = false;
    input_names_.clear();
    output_names_.clear();
    for (const wire::Field& field : wire::Fields(record)) {
      switch (field.bytes_number()) {
        case f::node::kInput:
          input_names_.push_back(field.bytes);
          break;
        case f::node::kOutput:
          output_names_.push_back(field.bytes);
          break;
        case f::node::kOpType:
          type = field.bytes;
          break;
        case f::node::kDomain:
          domain = field.bytes;
          break;
        case f::node::kAttribute:
          refers_to_caller |= survey(field.bytes, [&](std::string_view body) {
            scope.bodies.push_back({v, wire::find_bytes(field.bytes, f::attribute::kName), body});
          });
          break;
        default:
          break;
      }
    }
    const OpId op = op_id(domain, type);
    const Roles roles = role::kOp | (op == constant_ && !refers_to_caller ? role::kConst : 0) |
                        (scope.bodies.size() > earlier_bodies ? role::kOwnsBodies : 0);
    topology_.add(op, roles, scope.graph, input_names_.size(), output_names_.size());
    graph(scope).members.push_back(v);
    for (std::uint32_t slot = 0; slot < input_names_.size(); ++slot) {
      if (input_names_[slot].empty()) continue;
      const TensorId t = scope.find_here(input_names_[slot]);
      if (t == TensorId::kNone) scope.open_reads.push_back({{v, slot}, input_names_[slot]});
      topology_.set_input(v, slot, t);
    }
    details_.entries.resize(topology_.size());
    details_.entries[index_of(v)].record = record;
    for (std::uint32_t port = 0; port < output_names_.size(); ++port) {
      const TensorId t{index_of(v) + port};
      details_.entries[index_of(t)].name = output_names_[port];
      details_.entries[index_of(t)].ancestor = t;
      if (output_names_[port].empty()) {
        topology_.omit_output(v, port);
      } else {
        scope.names[output_names_[port]] = t;
      }
    }
  }

  // Calls `each_body` for an attribute's graphs. Returns whether it takes its value from the function's caller.
  template <class EachBody>
  bool survey(std::string_view attribute, EachBody each_body) {
    namespace a = f::attribute;
    bool reference = false;
    int names = 0;
    int messages = 0;
    for (const wire::Field& field : wire::Fields(attribute)) {
      const std::uint32_t number = field.bytes_number();
      if (number == 0) continue;
      if (number == a::kName) ++names;
      if (number == a::kTensor || number == a::kGraph || number == a::kTypeProto) ++messages;
      if (number == a::kGraph || number == a::kGraphs) each_body(field.bytes);
      if (number == a::kSparseTensor || number == a::kSparseTensors) may_be_split_ = true;
      if (number == a::kReference) reference = !field.bytes.empty();
    }
    if (names > 1 || messages > 1) may_be_split_ = true;
    return reference;
  }

  void body(const Scope& outer, const Scope::Body& pending) {
    if (outer.depth >= limits::kBodyNesting) fail_model("bodies are nested more than ", limits::kBodyNesting, " deep");
    const GraphId id = add_graph(
        {.root = graph(outer).root, .parent = outer.graph, .owner = pending.owner, .attribute = pending.attribute},
        pending.record);
    details_.bodies[pending.owner].push_back(id);
    fill({.graph = id, .outer = &outer, .depth = outer.depth + 1}, parts_of_graph(pending.record));
  }

  const OpId constant_ = op_id("Constant");
  bool initializers_overridable_;
  bool may_be_split_ = false;
  Topology& topology_;
  Details& details_;
  std::unordered_set<std::string_view> trainable_;
  std::vector<std::string_view> input_names_;
  std::vector<std::string_view> output_names_;
};

}  // namespace

void index_model(const Header& header, Topology& topology, Details& details) {
  Indexer indexer(header, topology, details);
  indexer.model();
  if (!indexer.may_be_split()) return;
  details = {.skeleton = std::make_shared<const std::string>(with_messages_joined(*details.skeleton))};
  topology = Topology();
  Indexer(header, topology, details).model();
}

GraphId index_function(std::string_view record, const Header& header, Topology& topology, Details& details) {
  return Indexer(header, topology, details).function(record);
}

OpsetImport parse_opset_import(std::string_view record) {
  const auto version = static_cast<std::int64_t>(wire::find_varint(record, f::opset::kVersion).value_or(0));
  return {std::string(canonical_domain(wire::find_bytes(record, f::opset::kDomain))),
          static_cast<int>(std::clamp<std::int64_t>(version, 0, INT32_MAX))};
}

}  // namespace onnxql
