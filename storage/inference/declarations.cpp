#include "storage/inference/declarations.h"

#include <algorithm>

#include "base/text.h"
#include "storage/onnx_fields.h"
#include "storage/split_messages.h"

namespace onnxql {

TypeId Declarations::declared_type(std::uint32_t id) {
  const std::string_view declared = model_.detail(TensorId{id}).declared;
  return declared.empty() ? TypeId::kUnknown
                          : table().add_record(joined(declared, fields::value_info::kType).value_or(""));
}

// A caller may pass anything that the declaration allows.
void Declarations::record_input(VertexId v, TypeId stored) {
  const TypeId declared = declared_type(index_of(v));
  const Facts facts{.inferred = declared == TypeId::kUnknown ? stored : declared};
  const bool agrees = stored == TypeId::kUnknown || merge(type(declared), type(stored));
  record(v, {&facts, 1}, agrees ? FaultId::kNone : conflict(stored, declared));
}

FaultId Declarations::conflict(TypeId found, TypeId declared) {
  return table().add_fault(concat("its type is ", type(found).text(), ", but is declared as ", type(declared).text()));
}

void Declarations::record_output(VertexId v) {
  const TensorId t = topology_.input(v, 0);
  Facts facts = t == TensorId::kNone ? Facts() : at(t);
  facts.inferred = facts.type;
  facts.fault = FaultId::kNone;
  facts.state = Facts::State::kKnown;
  facts.stale = topology_[v].is(role::kBodyOutput) && !model_.detail(v).declared_by_script && !inputs_keep_types(v);
  if (!facts.stale && !in_call_) merge_declared(facts, index_of(v), facts.fault);
  at(v) = facts;
}

void Declarations::merge_declared(Facts& facts, std::uint32_t id, FaultId& fault) {
  const TypeId declared = declared_type(id);
  if (declared == TypeId::kUnknown || declared == facts.inferred) return;
  if (const auto merged = merge(type(declared), type(facts.inferred))) {
    facts.type = table().add(*merged);
  } else if (fault == FaultId::kNone) {
    fault = conflict(facts.inferred, declared);
  }
}

// An operator that no schema knows is taken to give what it replaced.
bool Declarations::keeps(TypeId now, TypeId before) const {
  return now == before || now == TypeId::kUnknown || refines(type(now), type(before));
}

bool Declarations::inputs_keep_types(VertexId v) {
  if (!model_.edited() || in_call_) return true;
  const Topology& original = model_.origin().topology();
  const auto inputs = topology_.inputs(v);
  for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot] == TensorId::kNone) continue;
    const TensorId before = index_of(v) < original.size() ? original.input(v, slot) : TensorId::kNone;
    if (before == TensorId::kNone || before == model_.detail(inputs[slot]).ancestor) {
      if (at(inputs[slot]).changed) return false;
    } else if (!keeps(at(inputs[slot]).type, original_facts(before).type)) {
      return false;
    }
  }
  return true;
}

// A Loop's iteration number and condition have their types whatever the Loop reads.
bool Declarations::steers_loop(VertexId body_input) const {
  const Graph& body = model_.graph_of(body_input);
  return topology_[body.owner].op == op_id("Loop") &&
         std::ranges::find(body.inputs, body_input) - body.inputs.begin() < 2;
}

void Declarations::record(VertexId v, std::span<const Facts> inferred, FaultId fault) {
  const bool body_input = topology_[v].is(role::kBodyInput) && model_.graph_of(v).is_body();
  const bool inputs_kept =
      body_input ? steers_loop(v) || inputs_keep_types(model_.graph_of(v).owner) : inputs_keep_types(v);
  for (std::uint32_t port = 0; port < topology_[v].output_count; ++port) {
    const std::uint32_t id = index_of(v) + port;
    const Detail& detail = model_.detail(TensorId{id});
    Facts facts = port < inferred.size() ? inferred[port] : Facts();
    facts = {
        .type = facts.inferred, .inferred = facts.inferred, .elements = facts.elements, .constant = facts.constant};
    const bool comparable = model_.edited() && !in_call_ && detail.ancestor != TensorId::kNone;
    const Facts before = comparable ? original_facts(detail.ancestor) : facts;
    facts.stale = !detail.declared_by_script && (!inputs_kept || !keeps(facts.inferred, before.inferred));
    if (!facts.stale && (!in_call_ || facts.inferred == TypeId::kUnknown)) {
      FaultId contradiction = FaultId::kNone;
      merge_declared(facts, id, contradiction);
      // A declaration that only edits contradict is outdated. An output's own is checked at the output.
      facts.stale = contradiction != FaultId::kNone && comparable && facts.inferred != before.inferred;
      if (!facts.stale && fault == FaultId::kNone) fault = contradiction;
    }
    const bool lost = facts.type == TypeId::kUnknown || !comparable || before.type == TypeId::kUnknown;
    facts.changed = lost ? !inputs_kept : !keeps(facts.type, before.type);
    cache_.facts[id] = facts;
  }
  at(v).fault = fault;
  at(v).state = Facts::State::kKnown;
}

}  // namespace onnxql
