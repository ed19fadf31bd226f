#include "engine/inspect/picture_of.h"

#include <bit>
#include <map>

#include "base/text.h"
#include "engine/eval/entities.h"
#include "engine/inspect/selection.h"
#include "engine/inspect/wording.h"
#include "storage/attribute.h"
#include "storage/attributes_in_effect.h"

namespace onnxql {
namespace {

using Node = Picture::Node;

constexpr std::size_t kReadersShown = 6;
constexpr std::size_t kInputsShown = 12;
constexpr std::size_t kNotesShown = 8;
constexpr std::size_t kBetweenShown = 40;
constexpr std::size_t kReachPerNode = 8;

// Exporters put what tells names apart at their ends, so the middle goes.
std::string label(std::string_view text) {
  constexpr std::size_t kHead = 16;
  constexpr std::size_t kTail = 44;
  if (text.size() <= kHead + kTail + 1) return printable(text);
  const auto boundary = [&](std::size_t at) {
    while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) ++at;
    return at;
  };
  return printable(concat(text.substr(0, boundary(kHead)), "…", text.substr(boundary(text.size() - kTail))));
}

std::string type_label(const Model& model, TensorId t) {
  const Type type = t == TensorId::kNone ? Type() : fullest_type(model, t);
  return type.known() ? label(type.text()) : "";
}

std::string constant_note(std::string_view name, const StoredTensor& tensor) {
  const Value value = short_value(tensor);
  return label(value.is_null() ? concat(name, ": ", type_text(tensor)) : concat(name, " = ", to_text(value)));
}

// Adds the vertices of one model to a picture.
class Painter {
 public:
  Painter(const Model& model, const PictureOptions& options, Picture& picture)
      : model_(model), topology_(model.topology()), options_(options), picture_(picture) {}

  void add_row(std::span<const Value> row) {
    const Selection selection = select(model_, handles_in(row), options_.most_nodes * kReachPerNode);
    for (const VertexId v : selection.matched) {
      if (!add(v)) picture_.cut = true;
      if (drawn_.contains(v)) drawn_[v].matched = true;
    }
    for (const TensorId t : selection.starts) {
      if (!is_inline(t)) context_.push_back(topology_.producer(t));
    }
    if (selection.between.size() <= kBetweenShown) context_.append_range(selection.between);
    named_tensors_.insert_range(selection.starts);
    named_tensors_.insert_range(selection.ends);
  }

  void finish(std::size_t group) {
    std::vector<VertexId> ring = vertices_;
    for (const VertexId v : context_) add(v);
    for (int step = 0; step < options_.neighbours && !ring.empty(); ++step) {
      std::vector<VertexId> next;
      for (const VertexId v : ring) add_neighbours(v, next);
      ring = std::move(next);
    }
    groups_[GraphId::kMain] = group;
    const std::vector<VertexId> order = in_flow_order(model_, vertices_);
    for (const VertexId v : order) add_node(v);
    for (const VertexId v : order) add_edges(v);
  }

 private:
  struct Drawn {
    bool matched = false;
    bool expanded = false;
    std::size_t node = 0;
  };

  // Returns whether it is in the picture now.
  bool add(VertexId v) {
    if (drawn_.contains(v)) return true;
    if (picture_.nodes.size() + vertices_.size() >= options_.most_nodes) return false;
    drawn_[v];
    vertices_.push_back(v);
    return true;
  }

  // A constant is written in its reader's box, unless it has one of its own.
  [[nodiscard]] bool is_inline(TensorId t) const {
    const VertexId producer = topology_.producer(t);
    return topology_[producer].is(role::kConst | role::kInitializer) && !drawn_.contains(producer);
  }

  void add_neighbours(VertexId v, std::vector<VertexId>& added) {
    if (std::exchange(drawn_[v].expanded, true)) return;
    std::size_t room = kInputsShown;
    const auto take = [&](VertexId other) {
      if (room == 0 || !add(other) || drawn_[other].expanded) return;
      added.push_back(other);
      --room;
    };
    for (const TensorId t : topology_.inputs(v)) {
      if (t != TensorId::kNone && !is_inline(t)) take(topology_.producer(t));
    }
    room = kReadersShown;
    if (topology_[v].is(role::kBodyOutput) && model_.graph_of(v).is_body()) take(model_.graph_of(v).owner);
    for (const TensorId t : outputs_of(topology_, {&v, 1})) {
      for (const Use& use : topology_.uses(t)) {
        if (room == 0) break;
        take(use.reader);
      }
    }
  }

  std::size_t group_of(GraphId g) {
    if (const auto found = groups_.find(g); found != groups_.end()) return found->second;
    const Graph& graph = model_.graph(g);
    const std::size_t parent = group_of(graph.is_body() ? graph.parent : GraphId::kMain);
    picture_.groups.push_back({label(graph.is_body() ? concat(graph.attribute, " of ", model_.mention(graph.owner))
                                                     : "function " + op_type(graph.function).qualified()),
                               parent});
    return groups_[g] = picture_.groups.size() - 1;
  }

  [[nodiscard]] std::vector<std::string> notes_of(VertexId v) const {
    std::vector<std::string> notes;
    const auto inputs = topology_.inputs(v);
    for (std::size_t slot = 0; slot < inputs.size() && notes.size() <= kNotesShown; ++slot) {
      if (inputs[slot] == TensorId::kNone || !is_inline(inputs[slot])) continue;
      if (const auto tensor = StoredTensor::of(model_, topology_.producer(inputs[slot]))) {
        notes.push_back(constant_note(input_name(model_, v, slot), *tensor));
      }
    }
    if (!topology_[v].is(role::kOp)) {
      if (const auto own = StoredTensor::of(model_, v)) notes.push_back(constant_note("value", *own));
      return notes;
    }
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      constexpr std::size_t kLongestRecord = 400;
      if (notes.size() > kNotesShown || attribute.holds_graphs()) return;
      if (!attribute.reference.empty()) {
        notes.push_back(label(concat(attribute.name, " = @", attribute.reference)));
      } else if (attribute.holds_tensor()) {
        notes.push_back(constant_note(attribute.name, attribute.tensor(model_)));
      } else if (attribute.record.size() > kLongestRecord || attribute.type == AttributeType::kTensors) {
        notes.push_back(label(concat(attribute.name, " = …")));
      } else {
        notes.push_back(label(concat(attribute.name, " = ", literal(attribute_in_effect(model_, v, attribute.name)))));
      }
    });
    if (notes.size() > kNotesShown) notes.back() = "…";
    return notes;
  }

  void add_node(VertexId v) {
    const Vertex& vertex = topology_[v];
    Node node{.matched = drawn_[v].matched,
              .name = label(model_.detail(v).name),
              .type = type_label(model_, topology_.tensor_of(v)),
              .notes = notes_of(v),
              .group = group_of(vertex.graph)};
    if (vertex.is(role::kOp)) {
      const std::string_view name = model_.operator_name(v);
      node.title = label(op_type(vertex.op).qualified());
      node.name = name.empty() ? "-> " + node.name : label(name);
    } else {
      node.kind = vertex.is(role::kInitializer) ? Node::Kind::kWeight : Node::Kind::kPort;
      node.title = role::label(std::countr_zero(vertex.roles));
    }
    drawn_[v].node = picture_.nodes.size();
    picture_.nodes.push_back(std::move(node));
    if (drawn_[v].expanded) add_ellipsis(v);
  }

  void add_ellipsis(VertexId v) {
    std::size_t hidden = 0;
    for (const TensorId t : outputs_of(topology_, {&v, 1})) {
      hidden += std::ranges::count_if(topology_.uses(t), [&](const Use& use) { return !drawn_.contains(use.reader); });
    }
    if (hidden == 0) return;
    picture_.edges.push_back({.from = drawn_[v].node, .to = picture_.nodes.size()});
    picture_.nodes.push_back(
        {.kind = Node::Kind::kEllipsis, .title = counted(hidden, "more reader"), .group = picture_.nodes.back().group});
  }

  void add_edges(VertexId v) {
    const Drawn& reader = drawn_[v];
    std::unordered_map<TensorId, int> reads;
    for (const TensorId t : topology_.inputs(v)) {
      // Two edges say as well as a thousand that a tensor is read again.
      if (t == TensorId::kNone || !drawn_.contains(topology_.producer(t)) || ++reads[t] > 2) continue;
      const Drawn& producer = drawn_[topology_.producer(t)];
      const std::string port = topology_.port(t) == 0 ? "" : concat('#', topology_.port(t), ' ');
      picture_.edges.push_back({producer.node, reader.node, port + type_label(model_, t),
                                (producer.matched && reader.matched) ||
                                    (named_tensors_.contains(t) && (producer.matched || reader.matched))});
    }
    const VertexId owner = model_.graph_of(v).owner;
    if (topology_[v].is(role::kBodyOutput) && drawn_.contains(owner)) {
      picture_.edges.push_back({.from = reader.node, .to = drawn_[owner].node});
    }
  }

  const Model& model_;
  const Topology& topology_;
  const PictureOptions& options_;
  Picture& picture_;
  std::vector<VertexId> vertices_;
  std::vector<VertexId> context_;
  std::unordered_map<VertexId, Drawn> drawn_;
  std::unordered_set<TensorId> named_tensors_;
  std::unordered_map<GraphId, std::size_t> groups_;
};

}  // namespace

Picture picture_of(const Model& model, std::span<const Value> row, const PictureOptions& options) {
  Picture picture{.title = label(model.path())};
  Painter painter(model, options, picture);
  painter.add_row(row);
  painter.finish(Picture::kNoGroup);
  return picture;
}

Picture picture_of(Database& database, const Subgraph& subgraph, const PictureOptions& options) {
  List row;
  for (const std::uint32_t id : subgraph.operators) row.push_back(vertex_value(subgraph.model, VertexId{id}));
  for (const auto* tensors : {&subgraph.starts, &subgraph.ends}) {
    for (const std::uint32_t id : *tensors) row.push_back(tensor_value(subgraph.model, TensorId{id}));
  }
  return picture_of(*OpenModel(database, subgraph.model), row, options);
}

Picture picture_of(Database& database, std::span<const List> rows, const PictureOptions& options) {
  std::map<std::size_t, std::vector<List>> by_model;
  for (const List& row : rows) {
    std::map<std::size_t, List> parts;
    for (const Value& handle : handles_in(row)) parts[handle.model()].push_back(handle);
    for (auto& [number, handles] : parts) by_model[number].push_back(std::move(handles));
  }
  Picture picture;
  for (const auto& [number, own_rows] : by_model) {
    picture.cut |= picture.nodes.size() >= options.most_nodes;
    if (picture.cut) break;
    const OpenModel model(database, number);
    Painter painter(*model, options, picture);
    for (const List& row : own_rows) {
      if (!picture.cut) painter.add_row(row);
    }
    const bool alone = by_model.size() == 1;
    picture.title = alone ? label(model->path()) : counted(by_model.size(), "model");
    if (!alone) picture.groups.push_back({.title = label(model->path())});
    painter.finish(alone ? Picture::kNoGroup : picture.groups.size() - 1);
  }
  return picture;
}

}  // namespace onnxql
