#include "engine/rewrite/wiring.h"

#include <algorithm>

#include "storage/edit/members.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

std::uint64_t key_of(Use use) { return (std::uint64_t{index_of(use.reader)} << 32U) | use.slot; }

// `clear` keeps the buckets of the largest row, and then costs that much for every row.
template <class Set>
void reset(Set& set) {
  if (!set.empty()) set = Set();
}

}  // namespace

void Wiring::begin_row() {
  ++row_;
  first_of_row_ = model_.topology().size();
  reset(row_forwards_);
  reset(replaced_reads_);
  reset(replacing_);
  reset(heirs_);
}

void Wiring::end_row() { forwards_.insert(row_forwards_.begin(), row_forwards_.end()); }

// Only a later row carries a path on: one row's replacements happen at once, and may be a swap.
TensorId Wiring::current(TensorId t) {
  std::vector<Forward*> path;
  for (auto next = forwards_.find(t); next != forwards_.end(); next = forwards_.find(t)) {
    if (!path.empty() && next->second.made_in <= path.back()->arrived_in) break;
    path.push_back(&next->second);
    t = next->second.to;
  }
  for (Forward* step : path) {
    step->to = t;
    step->arrived_in = path.back()->arrived_in;
  }
  return t;
}

bool Wiring::was_replaced(TensorId t) const {
  const auto found = forwards_.find(t);
  return found != forwards_.end() && found->second.replaced;
}

TensorId Wiring::in_this_row(TensorId t) const {
  const auto found = row_forwards_.find(t);
  return found != row_forwards_.end() && found->second.replaced ? found->second.to : t;
}

bool Wiring::is_built(const Blueprint& blueprint, GraphId graph) const {
  const Topology& topology = model_.topology();
  const auto usable = [&](TensorId t) {
    return t == TensorId::kNone ||
           (topology.alive(topology.producer(t)) && model_.encloses(topology[topology.producer(t)].graph, graph));
  };
  if (blueprint.kind == Blueprint::Kind::kInlinedBody)
    return !blueprint.built.empty() && std::ranges::all_of(blueprint.built, usable);
  const auto first = std::ranges::find_if(blueprint.built, [](TensorId t) { return t != TensorId::kNone; });
  if (first == blueprint.built.end()) return false;
  return blueprint.kind == Blueprint::Kind::kInput ? topology.alive(topology.producer(*first)) : usable(*first);
}

TensorId Wiring::build(const Source& source, Place place) { return build(source, place, {}, true); }

TensorId Wiring::build(const Source& source, Place place, Subject subject, bool shared) {
  switch (source.kind) {
    case Source::Kind::kOmitted:
      return TensorId::kNone;
    case Source::Kind::kExisting:
      return source.tensor == subject.written ? subject.meant : current(source.tensor);
    case Source::Kind::kConstant:
      return editor_.add_constant(source.constant, place, shared);
    case Source::Kind::kFolded:
      return editor_.add_constant(folder_.result(source.fold), place, shared);
    case Source::Kind::kBuilt:
      break;
  }
  Blueprint& blueprint = *source.blueprint;
  if (is_built(blueprint, place.graph)) return blueprint.built[source.port];
  if (blueprint.kind == Blueprint::Kind::kInput) {
    blueprint.built = {editor_.add_input(blueprint.record, blueprint.type)};
  } else {
    build_operator(blueprint, place, subject);
  }
  return blueprint.built[source.port];
}

void Wiring::build_operator(Blueprint& blueprint, Place place, Subject subject) {
  std::vector<TensorId> inputs;
  inputs.reserve(blueprint.inputs.size());
  for (const Source& input : blueprint.inputs) inputs.push_back(build(input, place, subject, true));
  if (blueprint.kind == Blueprint::Kind::kInlinedBody) {
    blueprint.built = editor_.inline_body(blueprint.bodies[0], inputs, blueprint.record, place);
    return;
  }
  const VertexId v =
      editor_.add_operator({blueprint.op, editor_.keep(blueprint.record), std::move(inputs), blueprint.outputs}, place);
  for (const GraphId body : blueprint.bodies) editor_.copy_body(body, v);
  if (blueprint.copy_of != VertexId::kNone) editor_.inherit_name(v, blueprint.copy_of);
  blueprint.built.clear();
  for (std::uint32_t port = 0; port < blueprint.outputs.size(); ++port)
    blueprint.built.push_back(model_.topology().output(v, port));
}

void Wiring::gather(const Source& source, std::unordered_set<VertexId>& built) const {
  if (source.kind != Source::Kind::kBuilt || source.blueprint->built.empty()) return;
  if (!built.insert(model_.topology().producer(source.blueprint->built[source.port])).second) return;
  for (const Source& input : source.blueprint->inputs) gather(input, built);
}

bool Wiring::forward(TensorId from, TensorId to, bool replaced, const std::function<bool(Use)>& moves) {
  const bool moved = editor_.redirect(from, to, moves);
  if (from != to) row_forwards_.try_emplace(from, Forward{to, row_, row_, replaced});
  if (moved) editor_.inherit(to, from);
  return moved;
}

// The operator that a replacement builds last stands for the one that it replaces.
void Wiring::hand_over(const Source& value, TensorId now, TensorId before) {
  namespace f = fields::node;
  const Topology& topology = model_.topology();
  const VertexId heir = topology.producer(now);
  const VertexId replaced = topology.producer(before);
  if (value.kind != Source::Kind::kBuilt || index_of(heir) < first_of_row_) return;
  if (!topology[heir].is(role::kOp) || !topology[replaced].is(role::kOp) || !heirs_.insert(heir).second) return;
  editor_.inherit_name(heir, replaced);
  for (const std::uint32_t number : {f::kDocString, f::kMetadata}) {
    const std::string inherited = wire::select(model_.detail(replaced).record, number);
    if (!inherited.empty()) editor_.set_record(heir, wire::replace(model_.detail(heir).record, {{number, inherited}}));
  }
}

void Wiring::replace(const Source& value, TensorId t) {
  const Topology& topology = model_.topology();
  // What was inserted after the tensor is one of its readers.
  const TensorId target = was_replaced(t) ? current(t) : t;
  const VertexId producer = topology.producer(target);
  // A constant that an output returns takes the output's name, so it cannot serve a second one.
  const bool constant = value.kind == Source::Kind::kConstant || value.kind == Source::Kind::kFolded;
  const bool returned = constant && std::ranges::any_of(topology.uses(target), [&](const Use& use) {
                          return topology[use.reader].is(role::kAnyOutput);
                        });
  const std::uint32_t first_built = topology.size();
  const TensorId now = build(value, {topology[topology.producer(t)].graph, producer}, {t, target}, !returned);
  for (std::uint32_t id = first_built; id < topology.size(); ++id) replacing_.insert(VertexId{id});
  gather(value, replacing_);
  const bool moved = forward(target, now, true, [&](Use use) {
    return !(editor_.is_new(use.reader) && lies_in(model_, use.reader, replacing_)) &&
           replaced_reads_.insert(key_of(use)).second;
  });
  if (moved) hand_over(value, now, target);
}

void Wiring::insert_after(const Source& value, TensorId t) {
  const Topology& topology = model_.topology();
  const TensorId target = in_this_row(current(t));
  const VertexId producer = topology.producer(target);
  const std::uint32_t first_built = topology.size();
  const TensorId now = build(value, {topology[topology.producer(t)].graph, producer}, {t, target}, true);
  std::unordered_set<VertexId> own;
  forward(target, now, false, [&](Use use) {
    if (index_of(use.reader) >= first_built) return false;
    if (!editor_.is_new(use.reader)) return true;
    if (own.empty()) gather(value, own);
    return !lies_in(model_, use.reader, own);
  });
  editor_.spare(topology.producer(now));
}

void Wiring::insert_between(const Source& value, TensorId t, VertexId reader, std::span<const Use> reads) {
  const Topology& topology = model_.topology();
  if (!topology.alive(reader)) throw Refusal{"an earlier row deleted its output"};
  const TensorId before = topology.input(reads[0].reader, reads[0].slot);
  if (before == TensorId::kNone) throw Refusal{kRowsOverlap};
  const TensorId now = build(value, {topology[reader].graph, reader}, {t, before}, true);
  for (const Use use : reads) {
    if (topology.input(use.reader, use.slot) == before) editor_.set_input(use, now);
  }
}

}  // namespace onnxql
