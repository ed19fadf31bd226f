// Rows, wiring and the order of vertices.

#include "storage/edit/editor.h"

#include <algorithm>

#include "base/text.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/edit/members.h"
#include "storage/order.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace f = fields;

Roles operator_roles(OpId op, std::string_view record) {
  static const OpId constant = op_id("Constant");
  bool fixed = op == constant;
  if (fixed) for_each_attribute(record, [&](const Attribute& attribute) { fixed &= attribute.reference.empty(); });
  return role::kOp | (fixed ? role::kConst : 0);
}

Type stored_type(const Model& model, std::string_view tensor_record) {
  const StoredTensor tensor = StoredTensor::of_record(model, tensor_record);
  Shape shape;
  for (const std::int64_t size : tensor.dims()) shape.push_back({.size = size});
  return Type::tensor(tensor.dtype(), std::move(shape));
}

std::string value_attribute(std::string_view tensor_record) {
  return wire::bytes_field(f::node::kAttribute, make_tensor_attribute("value", tensor_record));
}

}  // namespace

std::string bare_operator(OpId op) { return with_op("", op); }

std::string with_op(std::string_view record, OpId op) {
  const OpType& type = op_type(op);
  std::string changed = wire::replace_bytes(record, f::node::kOpType, type.name());
  if (canonical_domain(wire::find_bytes(record, f::node::kDomain)) == type.domain()) return changed;
  return wire::replace(
      changed, {{f::node::kDomain, type.domain().empty() ? "" : wire::bytes_field(f::node::kDomain, type.domain())}});
}

std::string with_type(std::string_view value_info, const Type& type) {
  const std::string_view before = wire::find_bytes(value_info, f::value_info::kType);
  const std::string_view tensor = wire::find_bytes(before, f::type::kTensor);
  std::string record = type.record();
  if (!tensor.empty() && type.kind == Type::Kind::kTensor) {  // Denotations stay where their part does.
    const std::string_view wanted = wire::find_bytes(record, f::type::kTensor);
    const std::string shape =
        wire::select(Type::parse(before).shape == type.shape ? tensor : wanted, f::tensor_type::kShape);
    record = wire::replace_bytes(
        before, f::type::kTensor,
        wire::replace(tensor, {{f::tensor_type::kElement, wire::select(wanted, f::tensor_type::kElement)},
                               {f::tensor_type::kShape, shape}}));
  }
  return wire::replace(value_info,
                       {{f::value_info::kType, type.known() ? wire::bytes_field(f::value_info::kType, record) : ""}});
}

Editor::Editor(Model& model) : model_(model) {
  if (!model.edited()) {
    std::ignore = model.details();
    std::ignore = topology().adjacency();
    model.positions_.assign(topology().size(), 0);
    std::uint32_t next = 0;
    for (const VertexId v : topological_order(model)) model.positions_[index_of(v)] = ++next;
    model.origin_ = std::make_shared<const Model>(model);
    model.arena_ = std::make_shared<std::deque<std::string>>();
  }
  statement_.first_new = topology().size();
}

std::uint64_t Editor::rank(VertexId v) {
  auto& depths = statement_.depth_among_ties;
  const std::uint32_t position = model_.position(v);
  bool tied = false;
  for_each_predecessor(model_, v, [&](VertexId earlier) { tied |= model_.position(earlier) == position; });
  std::vector<std::pair<VertexId, bool>> stack;
  if (tied) stack.emplace_back(v, false);
  while (!stack.empty()) {
    watch::tick();
    const auto [top, expanded] = stack.back();
    stack.pop_back();
    if (!expanded && !depths.try_emplace(top, 0).second) continue;
    if (!expanded) stack.emplace_back(top, true);
    for_each_predecessor(model_, top, [&](VertexId earlier) {
      if (model_.position(earlier) != position) return;
      if (expanded) {
        depths[top] = std::max(depths[top], depths[earlier] + 1);
      } else {
        stack.emplace_back(earlier, false);
      }
    });
  }
  return (std::uint64_t{position} << 32U) | (tied ? depths[v] : 0);
}

void Editor::begin_row() {
  undo_.clear();
  row_changed_ = false;
}

void Editor::undo_row() {
  for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
  row_changed_ = false;
}

std::string_view Editor::keep(std::string bytes) { return model_.arena_->emplace_back(std::move(bytes)); }

std::string Editor::store(TensorData data) {
  constexpr std::uint64_t kMostBytesInMemory = std::uint64_t{64} << 20U;
  if (data.bytes.size() <= kInlineTensorBytes) return data.record();
  std::vector<Store>& stores = model_.stores_;
  Payload payload{
      .field = f::tensor::kRawData, .store = static_cast<std::uint32_t>(stores.size()), .size = data.bytes.size()};
  if (bytes_in_memory_ + payload.size <= kMostBytesInMemory) {
    bytes_in_memory_ += payload.size;
    stores.push_back(Store::of_memory(std::exchange(data.bytes, {})));
    return data.record(payload.encode());
  }
  if (!spill_) {
    spill_ = std::make_shared<File>(File::scratch());
    spill_store_ = payload.store;
    stores.push_back(Store::of_open_file(spill_, 0));
  }
  payload.store = spill_store_;
  payload.offset = stores[spill_store_].size();
  spill_->append(data.bytes);
  stores[spill_store_] = Store::of_open_file(spill_, payload.offset + payload.size);
  return data.record(payload.encode());
}

Detail& Editor::edit_detail(std::uint32_t id) {
  Detail& entry = details().entries[id];
  undo_.emplace_back([this, id, before = entry] { details().entries[id] = before; });
  row_changed_ = true;
  return entry;
}

void Editor::check_scope(TensorId t, GraphId reader) const {
  const Topology& wiring = model_.topology();
  if (!model_.encloses(wiring[wiring.producer(t)].graph, reader)) throw Refusal{"it would read outside its scope"};
}

// Pulls `earlier`, and all that it needs, back to the position of `later`.
void Editor::put_before(VertexId earlier, VertexId later) {
  const std::uint32_t limit = model_.position(later);
  if (model_.position(earlier) < limit) return;
  std::vector<VertexId> pulled{earlier};
  std::unordered_set<VertexId> seen;
  for (std::size_t next = 0; next < pulled.size(); ++next) {
    watch::tick();
    if (pulled[next] == later) throw Refusal{"it would make a cycle"};
    for_each_predecessor(model_, pulled[next], [&](VertexId v) {
      if (model_.position(v) >= limit && seen.insert(v).second) pulled.push_back(v);
    });
  }
  for (const VertexId v : pulled) {
    const std::uint32_t before = std::exchange(model_.positions_[index_of(v)], limit);
    if (before != limit) undo_.emplace_back([this, v, before] { model_.positions_[index_of(v)] = before; });
  }
}

void Editor::wire(Use use, TensorId t) {
  const TensorId before = topology().input(use.reader, use.slot);
  for (const TensorId changed : {before, t}) {
    if (index_of(changed) < statement_.first_new && !statement_.was_read.contains(changed)) {
      statement_.was_read.emplace(changed, topology().use_count(changed) > 0);
    }
  }
  topology().set_input(use.reader, use.slot, t);
  undo_.emplace_back([this, use, before] { topology().set_input(use.reader, use.slot, before); });
}

void Editor::resize_inputs(VertexId v, std::uint32_t count) {
  undo_.emplace_back([this, v, before = topology()[v].input_count] { topology().resize_inputs(v, before); });
  topology().resize_inputs(v, count);
}

void Editor::relabel(VertexId v, OpId op, Roles roles) {
  undo_.emplace_back([this, v, before = topology()[v]] { topology().relabel(v, before.op, before.roles); });
  topology().relabel(v, op, roles);
}

VertexId Editor::add_vertex(OpId op, Roles roles, Place place, std::span<const TensorId> inputs,
                            std::uint32_t outputs) {
  watch::tick(8);
  std::uint32_t position = (roles & (role::kOp | role::kAnyOutput)) != 0 ? model_.position(place.near) : 0;
  for (const TensorId t : inputs) {
    if (t == TensorId::kNone) continue;
    check_scope(t, place.graph);
    position = std::max(position, model_.position(topology().producer(t)));
  }
  const VertexId v = topology().add(op, roles, place.graph, inputs.size(), outputs);
  details().entries.resize(topology().size());
  model_.positions_.resize(topology().size(), position);
  undo_.emplace_back([this, v] {
    topology().resize_inputs(v, 0);
    topology().relabel(v, OpId::kNone, 0);
  });
  for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) wire({v, slot}, inputs[slot]);
  Graph& home = graph(place.graph);
  if ((roles & role::kAnyInput) != 0) home.inputs.push_back(v);
  if ((roles & role::kAnyOutput) != 0) home.outputs.push_back(v);
  if ((roles & (role::kOp | role::kInitializer)) != 0) home.members.push_back(v);
  if (home.is_body()) put_before(v, home.owner);
  return v;
}

VertexId Editor::add_operator(const NewOperator& added, Place place) {
  import_domain(place.graph, op_type(added.op).domain());
  const VertexId v =
      add_vertex(added.op, operator_roles(added.op, added.record), place, added.inputs, added.outputs.size());
  detail(v).record = added.record;
  for (std::uint32_t port = 0; port < added.outputs.size(); ++port) {
    if (!added.outputs[port]) topology().omit_output(v, port);
  }
  return v;
}

TensorId Editor::add_constant(std::string_view tensor_record, Place place, bool shared) {
  auto& made = statement_.constants[place.graph];
  if (const auto found = made.find(tensor_record); shared && found != made.end()) {
    if (topology().alive(topology().producer(found->second))) return found->second;
  }
  // Before IR 4 an initializer must be an input too, and before opset 9 a Constant operator holds only floats.
  const bool old_format = model_.header().ir_version < 4;
  const bool as_input = old_format && model_.opset(place.graph, "") < 9 &&
                        !is_floating(StoredTensor::of_record(model_, tensor_record).dtype());
  const std::string_view record = keep(std::string(tensor_record));
  VertexId v = VertexId::kNone;
  if (graph(place.graph).root != GraphId::kMain || (old_format && !as_input)) {
    const OpId constant = op_id("Constant");
    v = add_operator({constant, keep(bare_operator(constant) + value_attribute(record)), {}, {true}}, place);
  } else {
    v = add_vertex(OpId::kNone, role::kInitializer | role::kConst, {as_input ? GraphId::kMain : place.graph}, {}, 1);
    detail(v).record = record;
    if (as_input) {
      detail(v).declared = keep(with_type("", stored_type(model_, record)));
      graph(GraphId::kMain).inputs.push_back(v);
    }
  }
  if (shared) made[record] = topology().output(v);
  return topology().output(v);
}

TensorId Editor::add_input(std::string_view name, const Type& type) {
  const VertexId v = add_vertex(OpId::kNone, role::kInput, {GraphId::kMain}, {}, 1);
  detail(v).declared = keep(with_type("", type));
  detail(v).declared_by_script = true;
  rename(topology().output(v), name);
  return topology().output(v);
}

VertexId Editor::add_output(TensorId t, std::string_view name) {
  const VertexId v = add_vertex(OpId::kNone, role::kOutput, {GraphId::kMain, topology().producer(t)}, {&t, 1}, 0);
  model_.positions_[index_of(v)] = UINT32_MAX;
  note_output(v);
  detail(v).name = model_.name(t);
  if (!name.empty()) rename_output(v, name);
  row_changed_ = true;
  return v;
}

void Editor::spare(VertexId v) {
  if (!is_new(v) || !statement_.spared.insert(v).second) return;
  undo_.emplace_back([this, v] { statement_.spared.erase(v); });
  row_changed_ = true;
}

void Editor::note_output(VertexId output) { statement_.outputs.try_emplace(output, topology().input(output, 0)); }

void Editor::note_successor(TensorId from, TensorId to) {
  const auto [entry, added] = details().successors.try_emplace(from, TensorId::kNone);
  undo_.emplace_back([this, from, before = entry->second] {
    if (before == TensorId::kNone) {
      details().successors.erase(from);
    } else {
      details().successors[from] = before;
    }
  });
  if (added || from != to) entry->second = to;
}

void Editor::note_redefined(VertexId v) {
  for (std::uint32_t port = 0; port < topology()[v].output_count; ++port) {
    if (const TensorId t = topology().output(v, port); t != TensorId::kNone) note_successor(t, t);
  }
}

void Editor::note_change(VertexId v) {
  statement_.touched.push_back(v);
  row_changed_ = true;
}

void Editor::set_input(Use use, TensorId t) {
  const VertexId reader = use.reader;
  const TensorId before = topology().input(reader, use.slot);
  if (before == t) return;
  if (t != TensorId::kNone) {
    check_scope(t, topology()[reader].graph);
    put_before(topology().producer(t), reader);
  }
  if (topology()[reader].is(role::kAnyOutput)) {
    if (topology()[reader].is(role::kOutput) && topology()[topology().producer(before)].is(role::kInput) &&
        model_.name(before) == detail(reader).name) {
      throw Refusal{"an output that has the name of an input can return nothing else", true};
    }
    note_output(reader);
  }
  if (use.slot >= topology()[reader].input_count) resize_inputs(reader, use.slot + 1);
  wire(use, t);
  if (t == TensorId::kNone) resize_inputs(reader, topology().input_arity(reader));
  note_change(reader);
}

bool Editor::redirect(TensorId from, TensorId to, const std::function<bool(Use)>& moves) {
  if (from == to) return false;
  const auto current = topology().uses(from);
  bool moved = false;
  for (const Use use : std::vector(current.begin(), current.end())) {
    watch::tick(4);
    if (!moves(use) || keeps_identity(use, from, to)) continue;
    set_input(use, to);
    moved = true;
  }
  if (moved) note_successor(from, to);
  return moved;
}

void Editor::inherit(TensorId heir, TensorId from) {
  if (is_new(topology().producer(heir))) push(statement_.heirs, {heir, from});
}

void Editor::inherit_name(VertexId heir, VertexId from) { push(statement_.operator_heirs, {heir, from}); }

void Editor::set_record(VertexId v, std::string record) {
  if (record == detail(v).record) return;
  edit_detail(index_of(v)).record = keep(std::move(record));
  note_change(v);
  const Vertex vertex = topology()[v];
  if (!vertex.is(role::kOp)) return;
  relabel(v, vertex.op, (vertex.roles & ~role::kConst) | operator_roles(vertex.op, detail(v).record));
}

void Editor::set_op(VertexId v, OpId op) {
  if (topology()[v].op == op) return;
  import_domain(topology()[v].graph, op_type(op).domain());
  relabel(v, op, topology()[v].roles);
  set_record(v, with_op(detail(v).record, op));
}

void Editor::declare(VertexId port, const Type& type) {
  const std::string_view before = detail(port).declared;
  if (Type::parse(wire::find_bytes(before, f::value_info::kType)) == type) return;
  const auto give = [&, record = keep(with_type(before, type))](std::uint32_t id) {
    Detail& entry = edit_detail(id);
    entry.declared = record;
    entry.declared_by_script = true;
    note_change(topology().producer(TensorId{id}));
  };
  give(index_of(port));
  if (!topology()[port].is(role::kAnyOutput)) return;
  // What the file says of the tensor must not contradict its output.
  const TensorId t = topology().input(port, 0);
  const Vertex& producer = topology()[topology().producer(t)];
  if (producer.is(role::kOp) && producer.graph == topology()[port].graph) give(index_of(t));
}

void Editor::set_value(VertexId v, std::string_view tensor_record) {
  constexpr std::uint32_t kDocString = 12;
  constexpr std::uint32_t kMetadata = 16;
  if (topology()[v].is(role::kOp)) {
    set_record(v, wire::replace(detail(v).record, {{f::node::kAttribute, value_attribute(tensor_record)}}));
    return;
  }
  std::string record(tensor_record);
  for (const wire::Field& field : wire::Fields(detail(v).sparse ? "" : detail(v).record)) {
    if (field.number() == kDocString || field.number() == kMetadata) record += field.whole;
  }
  set_record(v, std::move(record));
  Detail& entry = edit_detail(index_of(v));
  entry.sparse = false;
  if (!entry.declared.empty() && !topology()[v].is(role::kAnyInput)) {
    entry.declared = keep(with_type(entry.declared, stored_type(model_, tensor_record)));
  }
}

void Editor::freeze(VertexId input) {
  const bool trained = is_trained(model_, topology().output(input));
  relabel(input, OpId::kNone, role::kInitializer | (trained ? 0 : role::kConst));
  edit_detail(index_of(input)).declared = {};
  note_change(input);
}

void Editor::remove(VertexId v) {
  if (!topology().alive(v)) return;
  row_changed_ = true;
  if (topology()[v].is(role::kOutput)) {
    statement_.no_longer_returned.insert(topology().input(v, 0));
    wire({v, 0}, TensorId::kNone);
    resize_inputs(v, 0);
    relabel(v, OpId::kNone, 0);
  } else if (statement_.doomed.insert(v).second) {
    undo_.emplace_back([this, v] { statement_.doomed.erase(v); });
  }
}

}  // namespace onnxql
