#include "engine/verify/probes.h"

#include <algorithm>
#include <ranges>

#include "base/watch.h"
#include "storage/edit/members.h"
#include "storage/inference.h"
#include "storage/onnx_fields.h"
#include "storage/order.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

template <class Each>
void for_each_output(const Topology& topology, VertexId v, Each each) {
  for (std::uint32_t port = 0; port < topology[v].output_count; ++port) {
    if (const TensorId t = topology.output(v, port); t != TensorId::kNone) each(t);
  }
}

// Whether the operator passes on nothing of its input's values.
bool reads_only_shape(OpId op) {
  static const OpId shape = op_id("Shape");
  static const OpId size = op_id("Size");
  return op == shape || op == size;
}

// Whether it can turn a difference in the last digit into a large one.
bool makes_steps(OpId op) {
  if (op == OpId::kNone) return false;
  const std::string& name = op_type(op).name();
  return name.contains("Quantize") || name.starts_with("QLinear") || name == "TopK" || name == "NonMaxSuppression";
}

double tolerance_of(DataType type) {
  if (type == DataType::kBfloat16) return kBfloat16Tolerance;
  return type == DataType::kFloat16 ? kFloat16Tolerance : kFullPrecisionTolerance;
}

// By vertex.
std::vector<double> tolerances_of(const Model& model, std::span<const VertexId> order) {
  const Topology& topology = model.topology();
  std::vector<double> tolerances(topology.size(), kFullPrecisionTolerance);
  for (const VertexId v : order) {
    watch::tick();
    if (reads_only_shape(topology[v].op)) continue;
    double& tolerance = tolerances[index_of(v)];
    const auto add_type = [&](TensorId t) { tolerance = std::max(tolerance, tolerance_of(type_of(model, t).dtype)); };
    for_each_predecessor(model, v,
                         [&](VertexId before) { tolerance = std::max(tolerance, tolerances[index_of(before)]); });
    std::ranges::for_each(topology.inputs(v), add_type);
    for_each_output(topology, v, add_type);
  }
  return tolerances;
}

}  // namespace

Probes::Probes(const Model& edited, bool outputs_only)
    : model_(edited), origin_(edited.origin()), order_(topological_order(edited)) {
  for (const auto [before, now] : replaced_tensors(edited)) {
    if (before != now) replaces_.emplace(now, before);
  }
  mark_changes();

  const Topology& topology = model_.topology();
  std::vector<char> after_change = changed_;
  std::vector<char> after_step(topology.size());
  for (const auto& [now, before] : replaces_) after_change[index_of(topology.producer(now))] = 1;
  for (const VertexId v : order_) {
    if (reads_only_shape(topology[v].op)) continue;
    for_each_predecessor(model_, v, [&](VertexId before) {
      if (after_change[index_of(before)] != 0) after_change[index_of(v)] = 1;
      if (after_step[index_of(before)] != 0) after_step[index_of(v)] = 1;
    });
    if (after_change[index_of(v)] != 0 && makes_steps(topology[v].op)) after_step[index_of(v)] = 1;
  }
  if (!outputs_only) add_inner(after_change);
  add_outputs();

  const std::vector<double> tolerances = tolerances_of(model_, order_);
  const std::vector<double> old_tolerances = tolerances_of(origin_, topological_order(origin_));
  for (Probe& probe : probes_) {
    const std::uint32_t producer = index_of(topology.producer(probe.tensor));
    probe.tolerance =
        std::max(tolerances[producer], old_tolerances[index_of(origin_.topology().producer(probe.origin))]);
    probe.amplifies_rounding = after_step[producer] != 0 || probe.tolerance > kFullPrecisionTolerance;
  }
}

bool Probes::stands_for(TensorId now, TensorId before) const {
  const auto [first, last] = replaces_.equal_range(now);
  return now == before || std::any_of(first, last, [&](const auto& pair) { return pair.second == before; });
}

// Constants are not compared, since they are large and a shape has many spellings. Their readers are instead.
bool Probes::differs(VertexId v) const {
  const Topology& now = model_.topology();
  const Topology& before = origin_.topology();
  if (index_of(v) >= before.size() || now[v].op != before[v].op || now.input_arity(v) != before.input_arity(v))
    return true;
  const std::string_view record = model_.detail(v).record;
  const std::string_view old_record = origin_.detail(v).record;
  if (record != old_record) {
    if (now[v].is(role::kInitializer)) return true;
    if (now[v].is(role::kOp) &&
        wire::select(record, fields::node::kAttribute) != wire::select(old_record, fields::node::kAttribute))
      return true;
  }
  for (std::uint32_t slot = 0; slot < now.input_arity(v); ++slot) {
    const TensorId input = now.input(v, slot);
    if (!stands_for(input, before.input(v, slot))) return true;
    if (input == TensorId::kNone || !now[now.producer(input)].is(role::kConst | role::kInitializer)) continue;
    if (input != before.input(v, slot) || differs(now.producer(input))) return true;
  }
  return false;
}

void Probes::mark_changes() {
  const Topology& topology = model_.topology();
  changed_.assign(topology.size(), 0);
  std::unordered_multimap<GraphId, VertexId> callers;
  std::vector<VertexId> pending;
  for (const VertexId v : order_) {
    watch::tick();
    if (topology[v].is(role::kOp) && model_.callee(v) != GraphId::kNone) callers.emplace(model_.callee(v), v);
    if (!topology[v].is(role::kOutput) && differs(v)) pending.push_back(v);
  }
  while (!pending.empty()) {
    const VertexId v = pending.back();
    pending.pop_back();
    if (std::exchange(changed_[index_of(v)], 1) != 0) continue;
    if (model_.graph_of(v).is_body()) pending.push_back(model_.graph_of(v).owner);
    while (const auto caller = callers.extract(topology[v].graph)) pending.push_back(caller.mapped());
  }
}

void Probes::add_inner(std::span<const char> after_change) {
  const Topology& topology = model_.topology();
  const auto add = [&](TensorId t) {
    const VertexId producer = topology.producer(t);
    const auto is_changed = [&](Use use) { return changed_[index_of(use.reader)] != 0; };
    const std::span<const Use> uses = topology.uses(t);
    if (after_change[index_of(producer)] == 0 || topology[producer].is(role::kConst | role::kInitializer) ||
        std::ranges::all_of(uses, [&](Use use) { return topology[use.reader].is(role::kOutput); })) {
      return;
    }
    const bool made_anew = changed_[index_of(producer)] != 0;
    const auto [first, last] = replaces_.equal_range(t);
    std::vector<TensorId> origins(std::from_range, std::ranges::subrange(first, last) | std::views::values);
    if (origins.empty() && is_old(t) && (made_anew || std::ranges::any_of(uses, is_changed))) origins.push_back(t);
    // Of several, those that nothing reads any more were only steps on the way.
    std::ranges::sort(origins);
    const auto is_read = [&](TensorId origin) {
      return std::ranges::any_of(origin_.topology().uses(origin), [&](Use use) { return topology.alive(use.reader); });
    };
    const TensorId latest = origins.empty() ? TensorId::kNone : origins.back();
    std::erase_if(origins, [&](TensorId origin) { return origin != latest && !is_read(origin); });
    for (const TensorId origin : origins) {
      probes_.push_back({.before = std::string(origin_.name(origin)),
                         .now = std::string(model_.name(t)),
                         .origin = origin,
                         .tensor = t,
                         .is_interior = made_anew && std::ranges::all_of(uses, is_changed)});
    }
  };
  for (const VertexId input : model_.graph(GraphId::kMain).inputs) {
    if (topology.alive(input) && is_old(topology.output(input))) add(topology.output(input));
  }
  for (const VertexId v : order_) {
    if (topology[v].graph == GraphId::kMain && topology[v].is(role::kOp)) for_each_output(topology, v, add);
  }
}

void Probes::add_outputs() {
  const Topology& topology = model_.topology();
  for (const VertexId output : model_.graph(GraphId::kMain).outputs) {
    const TensorId t = topology.alive(output) ? topology.input(output, 0) : TensorId::kNone;
    if (t == TensorId::kNone) continue;
    TensorId origin = model_.detail(t).ancestor;
    if (const auto replaced = replaces_.find(t); replaced != replaces_.end()) origin = replaced->second;
    if (index_of(output) < origin_.topology().size()) origin = origin_.topology().input(output, 0);
    if (origin == TensorId::kNone || origin_.topology()[origin_.topology().producer(origin)].graph != GraphId::kMain)
      continue;
    probes_.push_back({.before = std::string(origin_.name(origin)),
                       .now = std::string(model_.detail(output).name),
                       .origin = origin,
                       .tensor = t,
                       .is_output = true});
  }
}

std::string_view Probes::origin_of_input(TensorId input) const {
  const auto replaced = replaces_.find(input);
  return replaced == replaces_.end() ? "" : origin_.name(replaced->second);
}

std::optional<std::size_t> Probes::first_fault(std::span<const double> excess) const {
  // A change that undoes a difference takes it away at once, where fading takes it little by little.
  constexpr double kAbrupt = 20;
  constexpr std::size_t kNone = SIZE_MAX;
  struct Suspicion {
    void join(const Suspicion& other) {
      source = std::min(source, other.source);
      excess = std::max(excess, other.excess);
    }
    std::size_t source = kNone;  // The probe where it began.
    double excess = 0;           // At the last probe on its way.
  };
  const Topology& topology = model_.topology();
  std::unordered_map<VertexId, std::vector<std::size_t>> probes_of;
  for (std::size_t i = 0; i < probes_.size(); ++i) probes_of[topology.producer(probes_[i].tensor)].push_back(i);

  std::size_t fault = kNone;
  std::vector<Suspicion> carried(topology.size());
  const auto judge = [&](VertexId v, const std::vector<std::size_t>& probes) {
    const Suspicion arrived = std::exchange(carried[index_of(v)], {});
    for (const std::size_t i : probes) {
      if (excess[i] == kTellsNothing) {
        carried[index_of(v)].join(arrived);
      } else if (excess[i] > 1) {
        carried[index_of(v)].join({std::min(arrived.source, i), excess[i]});
        if (probes_[i].is_output) fault = std::min({fault, arrived.source, i});
      } else if (changed_[index_of(v)] == 0 || excess[i] * kAbrupt > arrived.excess) {
        fault = std::min(fault, arrived.source);
      }
    }
  };
  for (const auto& [v, probes] : probes_of) {
    if (!topology[v].is(role::kOp)) judge(v, probes);
  }
  for (const VertexId v : order_) {
    if (!reads_only_shape(topology[v].op))
      for_each_predecessor(model_, v, [&](VertexId before) { carried[index_of(v)].join(carried[index_of(before)]); });
    if (const auto found = probes_of.find(v); found != probes_of.end() && topology[v].is(role::kOp))
      judge(v, found->second);
  }
  return fault == kNone ? std::nullopt : std::optional(fault);
}

}  // namespace onnxql
