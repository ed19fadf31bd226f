// The names of tensors and operators. Within a statement, edits work on numbers; names are settled at its end.

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "storage/edit/editor.h"
#include "storage/edit/members.h"
#include "storage/onnx_fields.h"
#include "storage/order.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

constexpr std::string_view kNumberMark = "__";

// Whether the number is that of a tensor that the model still has.
bool is_tensor(const Topology& topology, TensorId t) {
  const VertexId producer = topology.producer(t);
  return topology.alive(producer) && topology.output(producer, topology.port(t)) == t;
}

const Vertex& producer_of(const Topology& topology, TensorId t) { return topology[topology.producer(t)]; }

template <class Holds>
bool has_output(const Topology& topology, TensorId t, Holds holds) {
  return std::ranges::any_of(
      topology.uses(t), [&](const Use& use) { return topology[use.reader].is(role::kAnyOutput) && holds(use.reader); });
}

bool is_returned_by_name(const Model& model, TensorId t) {
  return has_output(model.topology(), t, [&](VertexId output) {
    return model.topology()[output].is(role::kOutput) && model.detail(output).name == model.name(t);
  });
}

}  // namespace

void Editor::rename(TensorId t, std::string_view name) {
  const std::string_view before = model_.name(t);
  if (name.empty()) fail_run("a tensor's name cannot be empty");
  if (name == before) return;
  if (is_trained(model_, t)) fail_run("cannot rename ", in_quotes(before), ": training information refers to it");
  const std::string_view kept = keep(std::string(name));
  Detail& entry = edit_detail(index_of(t));
  entry.name = kept;
  entry.name_generated = false;
  push(statement_.chosen_names, kept);
  for (const Use& use : topology().uses(t)) {
    if (!topology()[use.reader].is(role::kAnyOutput)) continue;
    note_output(use.reader);
    if (detail(use.reader).name == before && !producer_of(topology(), t).is(role::kInput))
      edit_detail(index_of(use.reader)).name = kept;
  }
}

void Editor::rename_output(VertexId output, std::string_view name) {
  if (topology()[output].is(role::kBodyOutput)) {
    rename(topology().input(output, 0), name);
    return;
  }
  if (name.empty()) fail_run("an output's name cannot be empty");
  if (name == detail(output).name) return;
  note_output(output);
  push(statement_.chosen_names, edit_detail(index_of(output)).name = keep(std::string(name)));
}

void Editor::rename_operator(VertexId v, std::string_view name) {
  if (name == model_.operator_name(v)) return;
  set_record(v, wire::replace(detail(v).record, {{fields::node::kName,
                                                  name.empty() ? "" : wire::bytes_field(fields::node::kName, name)}}));
  push(statement_.renamed_operators, v);
}

// Leaves aside other outputs that return the same tensor.
bool Editor::only_identity_can_return(VertexId output, TensorId t) const {
  const Vertex& producer = producer_of(model_.topology(), t);
  const GraphId home = model_.topology()[output].graph;
  if (producer.graph != home) return true;
  // ONNX Runtime's Scan never writes a state that the body returns as it came.
  const VertexId owner = model_.graph(home).owner;
  if (owner != VertexId::kNone && model_.topology()[owner].op == op_id("Scan")) return !producer.is(role::kOp);
  if (home != GraphId::kMain) return model_.graph(home).is_function() && producer.is(role::kBodyInput);
  return model_.name(t) != model_.detail(output).name &&
         (producer.is(role::kInput | role::kUndefined) || is_trained(model_, t));
}

// Whether moving this read would only make `commit` add the Identity that it reads now.
bool Editor::keeps_identity(Use use, TensorId from, TensorId to) const {
  static const OpId identity = op_id("Identity");
  const Topology& wiring = model_.topology();
  if (!wiring[use.reader].is(role::kAnyOutput)) return false;
  if (producer_of(wiring, from).op != identity || wiring.input(wiring.producer(from), 0) != to) return false;
  return only_identity_can_return(use.reader, to) || has_output(wiring, to, [&](VertexId other) {
           return wiring[other].graph == wiring[use.reader].graph &&
                  model_.detail(other).name != model_.detail(use.reader).name;
         });
}

void Editor::give_name(TensorId t, std::string_view name) {
  detail(t).name = name;
  detail(t).name_generated = false;
  if (producer_of(topology(), t).graph == GraphId::kMain) return;
  for (const Use& use : topology().uses(t)) {
    if (topology()[use.reader].is(role::kBodyOutput)) detail(use.reader).name = name;
  }
}

void Editor::note_number_in(std::string_view name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  std::uint64_t number = 0;
  // Longer numbers than these are never reached by counting.
  if (!name.substr(0, digits).ends_with(kNumberMark) || name.size() - digits > 18) return;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  model_.next_name_number_ = std::max(model_.next_name_number_, number + 1);
}

void Editor::generate_name(TensorId t) {
  if (model_.next_name_number_ == 0) {
    model_.next_name_number_ = 1;
    for (const Detail& entry : details().entries) note_number_in(entry.name);
    for (const std::string_view name : details().training_names) note_number_in(name);
  }
  const Vertex& producer = producer_of(topology(), t);
  const std::string_view stem = producer.is(role::kOp) ? std::string_view(op_type(producer.op).name()) : "Const";
  give_name(t, keep(concat(stem, kNumberMark, model_.next_name_number_++)));
  detail(t).name_generated = true;
}

void Editor::settle_names() {
  if (model_.next_name_number_ != 0)
    std::ranges::for_each(statement_.chosen_names, [&](auto name) { note_number_in(name); });
  std::unordered_set<std::string_view> taken(statement_.chosen_names.begin(), statement_.chosen_names.end());
  settle_outputs(taken);
  settle_heirs(taken);
  const auto name_if_nameless = [&](TensorId t) {
    if (t != TensorId::kNone && model_.name(t).empty() && is_tensor(topology(), t)) generate_name(t);
  };
  for (const auto& [output, holder] : statement_.outputs) name_if_nameless(holder);
  for (std::uint32_t id = statement_.first_new; id < topology().size(); ++id) name_if_nameless(TensorId{id});
  for (const auto& [output, holder] : statement_.outputs) {
    if (topology().alive(output)) detail(output).name = model_.name(topology().input(output, 0));
  }
  check_chosen_names();
  check_operator_names();
}

// `holder` had the name and the type of an output that now returns something else.
void Editor::release_name(VertexId output, TensorId holder) {
  Detail& entry = detail(holder);
  if (entry.declared_by_script && entry.declared.data() == detail(output).declared.data()) {
    entry.declared = {};
    entry.declared_by_script = false;
    statement_.touched.push_back(topology().producer(holder));
  }
  if (!topology()[output].is(role::kOutput) || entry.name != detail(output).name) return;
  if (is_returned_by_name(model_, holder) || is_trained(model_, holder)) {
    statement_.chosen_names.push_back(entry.name);  // Two tensors need it: that is reported with the other clashes.
  } else {
    entry.name = {};
  }
}

void Editor::settle_outputs(std::unordered_set<std::string_view>& taken) {
  for (const auto& [output, holder] : statement_.outputs) {
    if (topology().alive(output) && topology().input(output, 0) != holder && is_tensor(topology(), holder))
      release_name(output, holder);
  }
  // By tensor, the one output that returns it directly.
  std::unordered_map<TensorId, VertexId> direct;
  const auto direct_output = [&](TensorId t) {
    const auto [entry, added] = direct.try_emplace(t, VertexId::kNone);
    if (!added) return entry->second;
    for (const Use& use : topology().uses(t)) {
      if (!topology()[use.reader].is(role::kAnyOutput) || only_identity_can_return(use.reader, t)) continue;
      const bool named = detail(use.reader).name == model_.name(t);
      if (named || entry->second == VertexId::kNone) entry->second = use.reader;
      if (named) break;
    }
    return entry->second;
  };
  const OpId identity = op_id("Identity");
  for (const auto& [output, holder] : statement_.outputs) {
    if (!topology().alive(output)) continue;
    const bool main = topology()[output].is(role::kOutput);
    const std::string_view name = detail(output).name;
    TensorId t = topology().input(output, 0);
    const VertexId first = direct_output(t);
    if (only_identity_can_return(output, t) || (first != output && !(main && detail(first).name == name))) {
      t = topology().output(
          add_operator({identity, keep(bare_operator(identity)), {t}, {true}}, {topology()[output].graph, output}));
      put_before(topology().producer(t), output);
      topology().set_input(output, 0, t);
      statement_.heirs.push_back({t, holder});
    }
    statement_.touched.push_back(output);
    if (!main || name.empty()) continue;
    give_name(t, name);
    taken.insert(name);
    if (detail(t).declared.empty() && producer_of(topology(), t).is(role::kOp)) {
      detail(t).declared = detail(output).declared;
      detail(t).declared_by_script = detail(output).declared_by_script;
      statement_.touched.push_back(topology().producer(t));
    }
  }
}

void Editor::settle_heirs(std::unordered_set<std::string_view>& taken) {
  // A name that the script gave the replaced tensor itself is free for its heir.
  std::unordered_set<const char*> chosen;
  for (const std::string_view name : statement_.chosen_names) chosen.insert(name.data());
  for (const auto& [heir, from] : statement_.heirs) {
    Detail& entry = detail(heir);
    const Detail& before = detail(from);
    const Vertex& producer = producer_of(topology(), heir);
    if (entry.ancestor == TensorId::kNone) entry.ancestor = before.ancestor;
    if (is_tensor(topology(), from) || producer.graph != producer_of(topology(), from).graph) continue;
    if (entry.declared.empty() && !producer.is(role::kConst) && !before.declared_by_script)
      entry.declared = before.declared;
    if (!entry.name.empty() || before.name.empty()) continue;
    if (taken.contains(before.name) && chosen.erase(before.name.data()) == 0) continue;
    entry.name = before.name;
    entry.name_generated = before.name_generated;
    if (is_tensor(topology(), heir)) taken.insert(entry.name);
  }
  std::unordered_set<VertexId> given;
  for (const auto& [heir, from] : statement_.operator_heirs) {
    const std::string_view name = model_.operator_name(from);
    if (name.empty() || topology().alive(from) || !topology().alive(heir) || !statement_.renamed_operators.empty())
      continue;
    if (topology()[heir].graph != topology()[from].graph || !model_.operator_name(heir).empty() ||
        !given.insert(from).second)
      continue;
    detail(heir).record = keep(wire::replace_bytes(detail(heir).record, fields::node::kName, name));
  }
}

void Editor::check_chosen_names() {
  if (statement_.chosen_names.empty()) return;
  std::unordered_map<std::string_view, std::vector<TensorId>> holders;
  std::unordered_set<const char*> chosen;
  for (const std::string_view name : statement_.chosen_names) {
    holders[name];
    chosen.insert(name.data());
  }
  for (std::uint32_t id = 0; id < topology().size(); ++id) {
    const auto found = holders.find(details().entries[id].name);
    if (found == holders.end() || !is_tensor(topology(), TensorId{id})) continue;
    found->second.push_back(TensorId{id});
  }
  const auto gives_way = [&](TensorId t, TensorId other) {
    if (chosen.contains(model_.name(t).data()) || producer_of(topology(), t).is(role::kInput)) return false;
    if (is_trained(model_, t) || is_returned_by_name(model_, t)) return false;
    const auto successor = details().successors.find(t);
    if (statement_.no_longer_returned.contains(t)) return true;
    return detail(t).name_generated || (successor != details().successors.end() && successor->second == other);
  };
  for (const std::string_view name : statement_.chosen_names) {
    const std::vector<TensorId> tensors = std::exchange(holders[name], {});
    for (const TensorId t : tensors) {
      if (!chosen.contains(model_.name(t).data())) continue;
      for (const TensorId other : tensors) {
        const GraphId a = producer_of(topology(), t).graph;
        const GraphId b = producer_of(topology(), other).graph;
        if (other == t || model_.name(other) != name || !(model_.encloses(a, b) || model_.encloses(b, a))) continue;
        if (!gives_way(other, t))
          fail_model("the name ", in_quotes(name), " is taken by ", model_.mention(topology().producer(other)));
        generate_name(other);
      }
    }
  }
}

// ONNX Runtime refuses a graph in which two operators have one name.
void Editor::check_operator_names() {
  std::map<GraphId, std::unordered_map<std::string_view, int>> counts;
  for (const VertexId v : statement_.renamed_operators) {
    if (topology().alive(v) && !model_.operator_name(v).empty()) counts[topology()[v].graph][model_.operator_name(v)];
  }
  for (auto& [g, names] : counts) {
    for (const VertexId v : graph(g).members) {
      const auto found = topology()[v].is(role::kOp) ? names.find(model_.operator_name(v)) : names.end();
      if (found != names.end() && ++found->second > 1)
        fail_model("two operators would have the name ", in_quotes(found->first));
    }
  }
}

void Editor::finish() {
  if (!details().bodies.empty()) unshadow();
}

// A body may reuse an outer name that it does not read, if that is defined later. Edits can change both.
void Editor::unshadow() {
  std::unordered_multimap<std::string_view, TensorId> inner;
  std::vector<TensorId> tensors;
  for (std::uint32_t id = 0; id < topology().size(); ++id) {
    if (!is_tensor(topology(), TensorId{id})) continue;
    tensors.push_back(TensorId{id});
    if (model_.graph_of(VertexId{id}).is_body() && !topology()[VertexId{id}].is(role::kUndefined))
      inner.emplace(model_.name(TensorId{id}), TensorId{id});
  }
  std::vector<std::uint32_t> place(topology().size());
  std::uint32_t next = 0;
  for (const VertexId v : topological_order(model_)) place[index_of(v)] = ++next;
  std::vector<bool> has_bodies(details().graphs.size());
  for (const auto& [owner, bodies] : details().bodies) has_bodies[index_of(topology()[owner].graph)] = true;
  std::vector<TensorId> shadowing;
  for (const TensorId outer : tensors) {
    const GraphId home = producer_of(topology(), outer).graph;
    if (!has_bodies[index_of(home)]) continue;
    for (auto [it, end] = inner.equal_range(model_.name(outer)); it != end; ++it) {
      const VertexId producer = topology().producer(it->second);
      const GraphId body = topology()[producer].graph;
      if (body == home || !model_.encloses(home, body)) continue;
      const bool redefined =
          topology()[producer].is(role::kOp) && place[index_of(topology().producer(outer))] < place[index_of(producer)];
      const auto inside = [&](const Use& use) { return model_.encloses(body, topology()[use.reader].graph); };
      if (redefined || std::ranges::any_of(topology().uses(outer), inside)) shadowing.push_back(it->second);
    }
  }
  std::ranges::sort(shadowing);
  shadowing.erase(std::ranges::unique(shadowing).begin(), shadowing.end());
  for (const TensorId t : shadowing) generate_name(t);
}

}  // namespace onnxql
