#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "storage/model.h"
#include "storage/tensor.h"
#include "storage/type.h"

namespace onnxql {

// Thrown where a row cannot apply, though the script is not at fault.
struct Refusal {
  std::string reason;       // "it would make a cycle".
  bool surprising = false;  // Worth a warning, not just a count.
};

// An operator to add.
struct NewOperator {
  OpId op = OpId::kNone;
  std::string_view record;  // A NodeProto that lives as long as the model. The names of tensors in it do not count.
  std::vector<TensorId> inputs;
  std::vector<bool> outputs;  // Which are present.
};

// Where something new goes: in `graph`, and in the file's order near the vertex `near`.
struct Place {
  GraphId graph;
  VertexId near;
};

// The one way to change a model. It keeps the graph acyclic and within its scopes, removes what edits leave unread,
// keeps the names of the interface, and tells inference what to redo. An edit costs what it touches.
//
// Edits come in rows, which can be undone, and rows in statements, which end with `commit`. Until then new tensors have
// no names, and types may be out of date. After an Error the model is in no defined state.
class Editor {
 public:
  explicit Editor(Model& model);

  [[nodiscard]] const Model& model() const { return model_; }
  // Ascends along every edge. Precondition: this statement has made no edit yet.
  [[nodiscard]] std::uint64_t rank(VertexId v);
  // Whether this statement made the vertex.
  [[nodiscard]] bool is_new(VertexId v) const { return index_of(v) >= statement_.first_new; }

  void begin_row();
  // Merely adding what nothing reads is no change.
  [[nodiscard]] bool row_changed() const { return row_changed_; }
  void undo_row();
  // Cleans up and settles names. Fails if something deleted is still read, or a chosen name is taken.
  void commit();
  // Once, after the last statement.
  void finish();

  // A copy that lives as long as the model.
  std::string_view keep(std::string bytes);
  // A TensorProto without a name. Large elements go to a store of the model.
  std::string store(TensorData data);

  // Adding. What nothing reads at `commit` is removed again, unless it is spared.

  VertexId add_operator(const NewOperator& added, Place place);
  // Gives `owner` a copy of a body. Bodies are added in the order of the attributes that hold them.
  void copy_body(GraphId body, VertexId owner);
  // Copies what a body or function holds to `place`, with `inputs` for its inputs, and returns what it returns. A
  // function's references get the attributes of `call`, a NodeProto.
  std::vector<TensorId> inline_body(GraphId body, std::span<const TensorId> inputs, std::string_view call, Place place);
  // In the form that the graph allows. With `shared`, an equal constant of this statement may be returned instead.
  TensorId add_constant(std::string_view tensor_record, Place place, bool shared = true);
  TensorId add_input(std::string_view name, const Type& type);
  // Without a name, it takes the tensor's.
  VertexId add_output(TensorId t, std::string_view name);
  GraphId add_function(std::string record);
  void spare(VertexId v);

  // Wiring. These throw a Refusal on a cycle, or a read from outside the reader's scope.

  // The slot may lie past the last. kNone omits the input.
  void set_input(Use use, TensorId t);
  // Gives the readers of `from` that pass `moves` the tensor `to` instead. Returns whether there were any.
  bool redirect(TensorId from, TensorId to, const std::function<bool(Use)>& moves);
  // A tensor of this statement takes the name, and the place in reports, of one that it stands in for.
  void inherit(TensorId heir, TensorId from);
  // An operator of this statement takes the name of another, if that one is gone at `commit`.
  void inherit_name(VertexId heir, VertexId from);

  // Changing.

  void set_record(VertexId v, std::string record);
  // Says that the vertex now gives other results, or gives them in another way.
  void note_redefined(VertexId v);
  void set_op(VertexId v, OpId op);
  void rename_operator(VertexId v, std::string_view name);
  // Outputs that return the tensor under its own name are renamed too, unless it is an input.
  void rename(TensorId t, std::string_view name);
  void rename_output(VertexId output, std::string_view name);
  // Of an input or output of a graph or body.
  void declare(VertexId port, const Type& type);
  // Of an initializer or a Constant operator.
  void set_value(VertexId v, std::string_view tensor_record);
  // Makes an overridable initializer Const.
  void freeze(VertexId input);
  // An Output goes at once; anything else at `commit`, where nothing may read it any more.
  void remove(VertexId v);

  // Counts as a change, and has the vertex inferred again.
  void note_change(VertexId v);

  void set_header(std::string_view record);
  // Changes the number alone. 0 drops the import. `root` is the main graph or a function.
  void set_opset(GraphId root, std::string_view domain, int version);
  // Imports the domain where it is missing: at the model's version, else at 1.
  void import_domain(GraphId graph, std::string_view domain);
  void require_ir_version(std::int64_t version);

 private:
  struct Heir {
    TensorId heir;
    TensorId from;
  };
  // What `commit` needs to know.
  struct Pending {
    std::uint32_t first_new = 0;
    std::unordered_map<VertexId, std::uint32_t> depth_among_ties;
    std::unordered_map<TensorId, bool> was_read;  // Of the older tensors that gained or lost a reader.
    std::unordered_set<VertexId> spared;
    std::unordered_set<VertexId> doomed;
    std::vector<VertexId> touched;
    std::map<VertexId, TensorId> outputs;  // Those to look at, with the tensor that had their name.
    std::unordered_set<TensorId> no_longer_returned;
    std::vector<Heir> heirs;
    std::vector<std::pair<VertexId, VertexId>> operator_heirs;
    std::vector<std::string_view> chosen_names;
    std::vector<VertexId> renamed_operators;
    std::map<GraphId, std::unordered_map<std::string_view, TensorId>> constants;
    bool imports_changed = false;
  };

  [[nodiscard]] Topology& topology() { return model_.topology_; }
  [[nodiscard]] Details& details() { return model_.details_; }
  [[nodiscard]] Graph& graph(GraphId g) { return details().graphs[index_of(g)]; }
  template <class Id>
  [[nodiscard]] Detail& detail(Id id) {
    return details().entries[index_of(id)];
  }
  // For changing: the entry as it is now is restored if the row is undone.
  Detail& edit_detail(std::uint32_t id);
  template <class Item>
  void push(std::vector<Item>& list, Item item) {
    list.push_back(item);
    undo_.emplace_back([&list] { list.pop_back(); });
  }

  VertexId add_vertex(OpId op, Roles roles, Place place, std::span<const TensorId> inputs, std::uint32_t outputs);
  void relabel(VertexId v, OpId op, Roles roles);
  void resize_inputs(VertexId v, std::uint32_t count);
  void wire(Use use, TensorId t);
  void check_scope(TensorId t, GraphId reader) const;
  void put_before(VertexId earlier, VertexId later);
  void note_output(VertexId output);
  void note_successor(TensorId from, TensorId to);
  using Copies = std::unordered_map<TensorId, TensorId>;
  void copy_graph(GraphId body, VertexId owner, Copies& copies);
  VertexId copy_vertex(VertexId v, Place place, Copies& copies);
  void copy_members(GraphId body, Place place, Copies& copies);

  // clean_up.cpp
  void clean_up();
  [[nodiscard]] bool is_removable(VertexId v) const;
  void erase(VertexId v, std::vector<VertexId>& unread);
  void erase_graph(GraphId g, std::vector<VertexId>& unread);
  void check_doomed();
  void update_types();

  // names.cpp
  [[nodiscard]] bool only_identity_can_return(VertexId output, TensorId t) const;
  [[nodiscard]] bool keeps_identity(Use use, TensorId from, TensorId to) const;
  void settle_names();
  void settle_outputs(std::unordered_set<std::string_view>& taken);
  void release_name(VertexId output, TensorId holder);
  void settle_heirs(std::unordered_set<std::string_view>& taken);
  void check_chosen_names();
  void check_operator_names();
  void give_name(TensorId t, std::string_view name);
  void generate_name(TensorId t);
  void note_number_in(std::string_view name);
  void unshadow();

  Model& model_;
  Pending statement_;
  std::vector<std::function<void()>> undo_;
  bool row_changed_ = false;
  std::uint64_t bytes_in_memory_ = 0;
  std::shared_ptr<File> spill_;
  std::uint32_t spill_store_ = 0;
};

// A NodeProto with nothing but its op type and domain.
[[nodiscard]] std::string bare_operator(OpId op);
// The NodeProto with another op type and domain.
[[nodiscard]] std::string with_op(std::string_view record, OpId op);
// The ValueInfoProto with another type. An unknown type leaves it without one.
[[nodiscard]] std::string with_type(std::string_view value_info, const Type& type);

}  // namespace onnxql
