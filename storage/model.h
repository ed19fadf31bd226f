#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "storage/file.h"
#include "storage/topology.h"
#include "storage/type_cache.h"

namespace onnxql {

struct OpsetImport {
  std::string domain;  // Canonical.
  int version = 0;
};

// A ModelProto without its graph and functions.
struct Header {
  static Header parse(std::string_view model_record);

  std::string record;
  std::int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
};

// The main graph, a body or a function. Its lists may hold removed vertices.
struct Graph {
  [[nodiscard]] bool is_body() const { return owner != VertexId::kNone; }
  [[nodiscard]] bool is_function() const { return function != OpId::kNone; }

  struct ValueInfo {
    std::string_view record;
    TensorId tensor;  // kNone if it names nothing.
  };

  VertexId vertex = VertexId::kNone;  // The one labelled Graph. Its record is the GraphProto or FunctionProto.
  GraphId root = GraphId::kMain;      // The main graph or function that this lies in, or itself.
  GraphId parent = GraphId::kNone;    // Of a body.
  VertexId owner = VertexId::kNone;   // Of a body.
  std::string_view attribute;         // Of a body: the owner's attribute that holds it.
  OpId function = OpId::kNone;        // Of a function: what calls it.
  std::string_view overload;
  std::vector<OpsetImport> opsets;  // Of a function.
  std::vector<VertexId> inputs;     // As the file lists them: before IR 4, initializers too.
  std::vector<VertexId> outputs;
  std::vector<VertexId> members;  // Initializers and operators.
  std::vector<ValueInfo> value_infos;
};

// What the file says of one vertex or tensor. The views point into the model's skeleton or arena.
struct Detail {
  // A NodeProto, TensorProto, SparseTensorProto, GraphProto or FunctionProto. The names of tensors in it, and its
  // bodies, may be out of date: the topology and `name` count.
  std::string_view record;
  std::string_view name;      // Of the tensor; for a graph's output, the name that it returns the tensor under.
  std::string_view declared;  // The ValueInfoProto that gives its type, if any.
  // The tensor of the unedited model that this one is or replaces.
  TensorId ancestor = TensorId::kNone;
  bool sparse = false;
  bool declared_by_script = false;  // `declared` then holds however the graph has changed.
  bool name_generated = false;
};

// Everything beyond the topology.
struct Details {
  std::shared_ptr<const std::string> skeleton;
  std::vector<Detail> entries;  // Numbered as the topology.
  std::vector<Graph> graphs;
  std::unordered_map<VertexId, std::vector<GraphId>> bodies;  // By owner, in the order of its attributes.
  std::unordered_multimap<OpId, GraphId> functions;
  // Named by training information or quantization annotations, so needed even without a reader.
  std::unordered_set<TensorId> pinned;
  std::unordered_set<std::string_view> training_names;
  // What edits gave a tensor's readers instead. The output of an operator that was changed in place succeeds itself.
  std::unordered_map<TensorId, TensorId> successors;
};

// The attributes of a model's operators without the rest of their records, as a catalog keeps them.
struct AttributeColumn {
  static constexpr std::uint32_t kInSkeleton = UINT32_MAX;  // Large attributes and bodies are not repeated here.

  std::vector<std::string> distinct;
  std::vector<std::uint32_t> of_vertex;
};

struct DataFileStatus;

// How a model from a catalog gets what it was opened without.
class LazyColumns {
 public:
  LazyColumns() = default;
  LazyColumns(const LazyColumns&) = delete;
  LazyColumns& operator=(const LazyColumns&) = delete;
  virtual ~LazyColumns() = default;

  virtual std::string skeleton() = 0;
  virtual AttributeColumn attributes(std::size_t vertices) = 0;
  // The catalog's copy of a small external tensor. Without one, fails unless the files are as they were indexed.
  virtual std::optional<Store> external_copy(std::string_view location, std::uint64_t offset, std::uint64_t size) = 0;
  // As it was when the model was indexed.
  virtual DataFileStatus data_file(std::string_view location) = 0;
};

// One model: from a file, from a catalog, or edited. It holds no protobuf objects and no large tensors. Columns are
// decoded and types inferred on first use, so a model is for one thread at a time. A copy is a snapshot that shares
// what never changes; it too belongs to that thread.
class Model {
 public:
  // `file` is what the skeleton's payloads refer to. A broken graph still loads; bytes that are no model do not.
  Model(std::string path, Store file, std::string skeleton);
  Model(std::string path, Store file, Header header, Topology topology, std::shared_ptr<LazyColumns> columns);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const Details& details() const {
    if (!details_.skeleton) load_details();
    return details_;
  }
  [[nodiscard]] std::span<const Store> stores() const { return stores_; }
  // Null unless it came from a catalog.
  [[nodiscard]] LazyColumns* lazy_columns() const { return lazy_.get(); }
  // The size of the file that it came from.
  [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }
  void set_file_bytes(std::uint64_t bytes) { file_bytes_ = bytes; }
  // For `tensor_stats` and `tensor_digest`, so that asking again does not read a large tensor again.
  [[nodiscard]] std::unordered_map<std::string, Value>& remembered_stats() const { return stats_; }
  // An estimate of the memory that it holds.
  [[nodiscard]] std::size_t footprint() const;

  [[nodiscard]] const Detail& detail(VertexId v) const { return details().entries[index_of(v)]; }
  [[nodiscard]] const Detail& detail(TensorId t) const { return details().entries[index_of(t)]; }
  [[nodiscard]] std::string_view name(TensorId t) const { return detail(t).name; }
  [[nodiscard]] std::string_view operator_name(VertexId v) const;
  // "Conv 'stem'", "the Input 'x'": for messages.
  [[nodiscard]] std::string mention(VertexId v) const;

  [[nodiscard]] const Graph& graph(GraphId g) const { return details().graphs[index_of(g)]; }
  [[nodiscard]] const Graph& graph_of(VertexId v) const { return graph(topology_[v].graph); }
  [[nodiscard]] std::span<const GraphId> bodies(VertexId owner) const;
  // The function that an operator calls, or kNone.
  [[nodiscard]] GraphId callee(VertexId v) const;
  // Whether `inner` is `outer` or a body somewhere inside it.
  [[nodiscard]] bool encloses(GraphId outer, GraphId inner) const;
  // The version of a domain that holds in a graph; 0 if it is not imported.
  [[nodiscard]] int opset(GraphId g, std::string_view domain) const;
  // A message whose NodeProto attribute fields are those of the operator.
  [[nodiscard]] std::string_view attribute_records(VertexId v) const;

  // Whether any edit has been made, and the model as it was before the first.
  [[nodiscard]] bool edited() const { return origin_ != nullptr; }
  [[nodiscard]] const Model& origin() const { return origin_ ? *origin_ : *this; }
  // Every edge leads to an equal or larger position. Precondition: `edited()`.
  [[nodiscard]] std::uint32_t position(VertexId v) const { return positions_[index_of(v)]; }
  // The same for a model and its snapshots until one is edited.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  friend class Editor;
  friend class Inference;

  void load_details() const;

  std::string path_;
  std::vector<Store> stores_;
  std::uint64_t file_bytes_;
  Header header_;
  Topology topology_;
  mutable Details details_;
  std::shared_ptr<LazyColumns> lazy_;
  mutable std::shared_ptr<const AttributeColumn> attributes_;
  mutable TypeCache types_;
  mutable std::unordered_map<std::string, Value> stats_;

  std::shared_ptr<const Model> origin_;
  std::shared_ptr<std::deque<std::string>> arena_;
  std::vector<std::uint32_t> positions_;
  std::uint64_t revision_ = 0;
  std::uint64_t next_name_number_ = 0;
};

// Reads `.onnx`, or ONNX's text form if the name ends in `.onnxtxt`. The error for a file that is no model says what it
// is.
[[nodiscard]] Model load_model(const std::string& path);
// From a serialized ModelProto. External data is looked for beside `path`.
[[nodiscard]] Model load_model_from_bytes(const std::string& path, std::string bytes);
[[nodiscard]] Model load_model_from_memory(const std::string& path, const Store& memory);

[[nodiscard]] bool is_text_model_path(std::string_view path);
[[nodiscard]] bool is_model_path(std::string_view path);

}  // namespace onnxql
