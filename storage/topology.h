#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/op_type.h"

namespace onnxql {

// Vertices and tensors share one numbering: a vertex has the number of its first output, and its other outputs follow.
// Following an input to its producer is then a single lookup. Numbers are never reused.
enum class VertexId : std::uint32_t { kModel = 0, kNone = UINT32_MAX };
enum class TensorId : std::uint32_t { kNone = UINT32_MAX };  // kNone is an omitted input or output.
// The main graph, a body or a function.
enum class GraphId : std::uint32_t { kMain = 0, kNone = UINT32_MAX };

template <class Id>
  requires std::is_enum_v<Id>
constexpr std::uint32_t index_of(Id id) {
  return static_cast<std::uint32_t>(id);
}

// `reader` reads a tensor as its input `slot`.
struct Use {
  auto operator<=>(const Use&) const = default;
  VertexId reader;
  std::uint32_t slot;
};

// A removed vertex has no roles, op type or inputs.
struct Vertex {
  [[nodiscard]] bool is(Roles any) const { return (roles & any) != 0; }

  OpId op = OpId::kNone;
  Roles roles = 0;
  GraphId graph = GraphId::kMain;
  std::uint32_t first_input = 0;
  std::uint32_t input_count = 0;
  std::uint32_t output_count = 0;  // With the role kLaterPort: which output this is.
};

struct Adjacency;

// What the vertices of a model are and how they are wired, across bodies and functions: all that matching needs.
// The indexes are built on first use, so even reading is for one thread at a time. An edit invalidates every span.
class Topology {
 public:
  Topology() = default;
  Topology(std::vector<Vertex> vertices, std::vector<TensorId> inputs);

  // One past the largest number of a vertex or tensor.
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(vertices_.size()); }
  [[nodiscard]] std::span<const Vertex> vertices() const { return vertices_; }
  [[nodiscard]] const Vertex& operator[](VertexId v) const { return vertices_[index_of(v)]; }
  [[nodiscard]] bool alive(VertexId v) const { return (*this)[v].roles != 0; }

  [[nodiscard]] std::span<const TensorId> inputs(VertexId v) const {
    return {inputs_.data() + (*this)[v].first_input, (*this)[v].input_count};
  }
  // kNone if omitted or past the last.
  [[nodiscard]] TensorId input(VertexId v, std::size_t slot) const {
    return slot < (*this)[v].input_count ? inputs(v)[slot] : TensorId::kNone;
  }
  [[nodiscard]] TensorId output(VertexId v, std::uint32_t port = 0) const {
    const std::uint32_t id = index_of(v) + port;
    return port < (*this)[v].output_count && !vertices_[id].is(role::kOmitted) ? TensorId{id} : TensorId::kNone;
  }
  // How many there are, less trailing omitted ones.
  [[nodiscard]] std::uint32_t input_arity(VertexId v) const {
    std::uint32_t count = (*this)[v].input_count;
    while (count > 0 && inputs(v)[count - 1] == TensorId::kNone) --count;
    return count;
  }
  [[nodiscard]] std::uint32_t output_arity(VertexId v) const;

  [[nodiscard]] std::uint32_t port(TensorId t) const {
    const Vertex& entry = vertices_[index_of(t)];
    return entry.is(role::kLaterPort) ? entry.output_count : 0;
  }
  [[nodiscard]] VertexId producer(TensorId t) const { return VertexId{index_of(t) - port(t)}; }
  // The tensor that a vertex stands for: its first output, or what it returns if it is a graph's output.
  [[nodiscard]] TensorId tensor_of(VertexId v) const {
    return (*this)[v].is(role::kAnyOutput) ? input(v, 0) : output(v);
  }

  // Every read of `t`, by reader and then slot: in bodies too, and by the vertices that are a graph's outputs.
  [[nodiscard]] std::span<const Use> uses(TensorId t) const;
  [[nodiscard]] std::uint32_t use_count(TensorId t) const;

  // The operators of one type, ascending.
  [[nodiscard]] std::span<const VertexId> with_op(OpId op) const;
  struct OpCount {
    OpId op;
    std::uint32_t count;
  };
  // By op type number. After edits, some counts may be 0.
  [[nodiscard]] std::span<const OpCount> op_counts() const;
  [[nodiscard]] std::uint32_t count(OpId op) const;
  [[nodiscard]] std::size_t operator_count() const;

  // The Boost.Graph that `uses` is answered from, as of the first call of either.
  [[nodiscard]] const Adjacency& adjacency() const;

  [[nodiscard]] bool has_adjacency() const { return adjacency_ != nullptr; }

  // Edits. Each costs what it touches.

  void reserve(std::size_t vertices, std::size_t inputs);
  // A vertex whose inputs are all omitted so far.
  VertexId add(OpId op, Roles roles, GraphId graph, std::uint32_t input_count, std::uint32_t output_count);
  void set_input(VertexId v, std::uint32_t slot, TensorId t);
  // Cuts the inputs off, or adds omitted ones.
  void resize_inputs(VertexId v, std::uint32_t count);
  void relabel(VertexId v, OpId op, Roles roles);
  void omit_output(VertexId v, std::uint32_t port) { vertices_[index_of(v) + port].roles |= role::kOmitted; }

 private:
  // Entries are only appended; those that no longer hold are dropped at the next read.
  template <class Entry>
  struct LazyList {
    std::vector<Entry> entries;
    bool stale = false;
  };
  struct EditedUses : LazyList<Use> {
    std::uint32_t count = 0;
  };

  void index_ops() const;
  [[nodiscard]] std::size_t position_of(OpId op) const;
  void count_op(VertexId v, OpId op, int change);
  [[nodiscard]] std::span<const Use> base_uses(TensorId t) const;
  EditedUses& edited_uses(TensorId t);

  std::vector<Vertex> vertices_;
  std::vector<TensorId> inputs_;
  mutable bool ops_indexed_ = false;
  mutable std::vector<OpCount> op_counts_;
  mutable std::vector<LazyList<VertexId>> by_op_;  // Parallel to op_counts_.
  mutable std::shared_ptr<const Adjacency> adjacency_;
  mutable std::unordered_map<TensorId, EditedUses> overlay_;
};

}  // namespace onnxql
