#include "storage/inference.h"

#include <algorithm>
#include <queue>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/new_operator_types.h"
#include "storage/onnx/operator_inference.h"
#include "storage/order.h"
#include "storage/type_table.h"

namespace onnxql {

// An operator with bodies is inferred as one unit, since the types of a body's inputs come from its owner.
// A function is inferred anew for each distinct call, and by itself, with unknown inputs, when it is asked about.
class Inference {
 public:
  explicit Inference(const Model& model) : model_(model), topology_(model.topology()), cache_(model.types_) {
    if (!cache_.table)
      cache_.table = model.edited() ? Inference(model.origin()).cache_.table : std::make_shared<TypeTable>();
    if (cache_.facts.size() < topology_.size()) cache_.facts.resize(topology_.size());
  }

  [[nodiscard]] TypeTable& table() const { return *cache_.table; }

  const Facts& facts(std::uint32_t id) {
    if (!cache_.touched.empty()) refresh();
    const VertexId v = topology_.producer(TensorId{id});
    if (at(v).state != State::kKnown && topology_.alive(v)) settle(unit_of(v, root_of(v)));
    return cache_.facts[id];
  }

  Facts stored_facts(const StoredTensor& tensor) {
    Shape shape;
    for (const std::int64_t size : tensor.dims()) shape.push_back({.size = size});
    return {.inferred = table().add(Type::tensor(tensor.dtype(), std::move(shape))),
            .constant = steering_constant(tensor)};
  }

  // `v` is the operator, or any vertex of its graph if it is not in the model.
  const OperatorOutcome& remembered_outcome(VertexId v, const OperatorCall& call, GraphId callee) {
    std::string key = key_of(call, callee);
    if (const auto found = table().outcomes.find(key); found != table().outcomes.end()) return found->second;
    OperatorOutcome outcome =
        callee == GraphId::kNone ? infer_operator(call, table()) : outcome_of_call(v, callee, call);
    return table().outcomes.emplace(std::move(key), std::move(outcome)).first->second;
  }

 private:
  using State = Facts::State;

  Facts& at(VertexId v) { return cache_.facts[index_of(v)]; }
  Facts& at(TensorId t) { return cache_.facts[index_of(t)]; }
  [[nodiscard]] const Type& type(TypeId id) const { return table().types[id]; }
  [[nodiscard]] GraphId root_of(VertexId v) const { return model_.graph_of(v).root; }

  // `v`, or the operator in `graph` whose bodies hold it; kNone if it lies outside.
  [[nodiscard]] VertexId unit_of(VertexId v, GraphId graph) const {
    while (v != VertexId::kNone && topology_[v].graph != graph) v = model_.graph_of(v).owner;
    return v;
  }

  // Redoes what edits touched, upstream first, and goes on to readers only where something changed.
  void refresh() {
    using Entry = std::pair<std::uint32_t, VertexId>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    const auto enqueue = [&](VertexId v) {
      if (!topology_.alive(v)) return;
      const VertexId unit = unit_of(v, root_of(v));
      if (at(unit).state == State::kKnown) queue.emplace(model_.position(unit), unit);
    };
    std::ranges::for_each(std::exchange(cache_.touched, {}), enqueue);
    std::vector<Facts> before;
    // A cycle in a broken model might never come to rest.
    for (std::size_t budget = (queue.size() + topology_.size()) * limits::kBodyNesting; !queue.empty() && budget > 0;
         --budget) {
      const Entry next = queue.top();
      while (!queue.empty() && queue.top() == next) queue.pop();
      const VertexId v = next.second;
      const auto outputs = std::span(&at(v), topology_[v].output_count);
      before.assign(outputs.begin(), outputs.end());
      at(v).state = State::kUnknown;
      settle(v);
      for (std::uint32_t port = 0; port < outputs.size(); ++port) {
        if (outputs[port] == before[port]) continue;
        for (const Use& use : topology_.uses(TensorId{index_of(v) + port})) enqueue(use.reader);
      }
    }
  }

  void push_needs(VertexId v, GraphId graph, std::vector<std::pair<VertexId, bool>>& stack) {
    for_each_predecessor(model_, v, [&](VertexId earlier) {
      if (topology_[earlier].graph == graph && at(earlier).state == State::kUnknown) stack.emplace_back(earlier, false);
      if (model_.graph_of(earlier).owner == v) push_needs(earlier, graph, stack);
    });
  }

  // Infers `unit` and what it needs from its own graph. Outer graphs are done already.
  void settle(VertexId unit) {
    const GraphId graph = topology_[unit].graph;
    std::vector<std::pair<VertexId, bool>> stack{{unit, false}};
    try {
      while (!stack.empty()) {
        watch::tick(4);
        const auto [v, expanded] = stack.back();
        if (!expanded && at(v).state == State::kUnknown) {
          at(v).state = State::kVisiting;
          stack.back().second = true;
          push_needs(v, graph, stack);
          continue;
        }
        if (expanded) infer(v);
        stack.pop_back();
      }
    } catch (...) {
      cache_.facts.assign(cache_.facts.size(), {});
      throw;
    }
  }

  void infer(VertexId v) {
    const Vertex& vertex = topology_[v];
    if (vertex.is(role::kAnyOutput)) {
      infer_output(v);
    } else if (vertex.is(role::kInitializer | role::kConst) && !vertex.is(role::kAnyInput)) {
      infer_stored(v);
    } else if (vertex.is(role::kOp)) {
      const OperatorOutcome outcome = outcome_of(v);
      record(v, outcome.outputs, outcome.fault);
    } else if (vertex.is(role::kInitializer)) {
      infer_overridable(v);
    } else {
      const Facts declared{.inferred = declared_type(index_of(v))};
      record(v, {&declared, 1}, FaultId::kNone);
    }
  }

  TypeId declared_type(std::uint32_t id) {
    const std::string_view declared = model_.detail(TensorId{id}).declared;
    return declared.empty() ? TypeId::kUnknown
                            : table().add_record(wire::find_bytes(declared, fields::value_info::kType));
  }

  // Shapes, axes and scales. Weights are left out, so that equal layers have equal inputs.
  ConstantId steering_constant(const StoredTensor& tensor) {
    constexpr std::uint64_t kMostIntegers = 128;
    constexpr std::uint64_t kMostOthers = 8;
    const bool integers = tensor.dtype() == DataType::kInt64 || tensor.dtype() == DataType::kInt32;
    const auto count = element_count(tensor.dims());
    if (tensor.dims().size() > 1 || bits_of(tensor.dtype()) == 0 || !count ||
        *count > (integers ? kMostIntegers : kMostOthers)) {
      return ConstantId::kNone;
    }
    try {
      std::string record = TensorData{.dtype = tensor.dtype(), .dims = tensor.dims(), .bytes = tensor.bytes()}.record();
      return table().constants.intern(record, [&] { return record; });
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel) throw;
      return ConstantId::kNone;  // Its elements are missing; its type is still known.
    }
  }

  void infer_stored(VertexId v) {
    const auto tensor = StoredTensor::of(model_, v);
    Facts facts = tensor ? stored_facts(*tensor) : Facts();
    if (!topology_[v].is(role::kConst)) facts.constant = ConstantId::kNone;
    const bool verify = topology_[v].is(role::kOp) && model_.edited() && is_edited(v);
    record(v, {&facts, 1}, verify || !tensor ? outcome_of(v).fault : FaultId::kNone);
  }

  [[nodiscard]] bool is_edited(VertexId v) const {
    const Model& origin = model_.origin();
    return index_of(v) >= origin.topology().size() || origin.detail(v).record.data() != model_.detail(v).record.data();
  }

  // A caller may pass anything that the declaration allows.
  void infer_overridable(VertexId v) {
    const auto tensor = StoredTensor::of(model_, v);
    const TypeId stored = tensor ? stored_facts(*tensor).inferred : TypeId::kUnknown;
    const TypeId declared = declared_type(index_of(v));
    const Facts facts{.inferred = declared == TypeId::kUnknown ? stored : declared};
    record(v, {&facts, 1}, merge(type(declared), type(stored)) ? FaultId::kNone : conflict(stored, declared));
  }

  FaultId conflict(TypeId found, TypeId declared) {
    return table().add_fault(
        concat("its type is ", type(found).text(), ", but is declared as ", type(declared).text()));
  }

  void infer_output(VertexId v) {
    const TensorId t = topology_.input(v, 0);
    Facts facts = t == TensorId::kNone ? Facts() : at(t);
    facts.inferred = facts.type;
    facts.fault = FaultId::kNone;
    facts.state = State::kKnown;
    facts.stale = topology_[v].is(role::kBodyOutput) && !model_.detail(v).declared_by_script && !inputs_keep_types(v);
    if (!facts.stale && caller_ == nullptr) merge_declared(facts, index_of(v), facts.fault);
    at(v) = facts;
  }

  void merge_declared(Facts& facts, std::uint32_t id, FaultId& fault) {
    const TypeId declared = declared_type(id);
    if (declared == TypeId::kUnknown || declared == facts.inferred) return;
    if (const auto merged = merge(type(declared), type(facts.inferred))) {
      facts.type = table().add(*merged);
    } else if (fault == FaultId::kNone) {
      fault = conflict(facts.inferred, declared);
    }
  }

  // An operator that no schema knows is taken to give what it replaced.
  [[nodiscard]] bool keeps(TypeId now, TypeId before) const {
    return now == before || now == TypeId::kUnknown || refines(type(now), type(before));
  }

  bool inputs_keep_types(VertexId v) {
    if (!model_.edited() || caller_ != nullptr) return true;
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
  [[nodiscard]] bool steers_loop(VertexId body_input) const {
    const Graph& body = model_.graph_of(body_input);
    return topology_[body.owner].op == op_id("Loop") &&
           std::ranges::find(body.inputs, body_input) - body.inputs.begin() < 2;
  }

  Facts original_facts(TensorId t) { return Inference(model_.origin()).facts(index_of(t)); }

  // Sets the facts of a vertex's outputs from what was inferred, and what is declared.
  void record(VertexId v, std::span<const Facts> inferred, FaultId fault) {
    const bool body_input = topology_[v].is(role::kBodyInput) && model_.graph_of(v).is_body();
    const bool inputs_kept =
        body_input ? steers_loop(v) || inputs_keep_types(model_.graph_of(v).owner) : inputs_keep_types(v);
    for (std::uint32_t port = 0; port < topology_[v].output_count; ++port) {
      const std::uint32_t id = index_of(v) + port;
      const Detail& detail = model_.detail(TensorId{id});
      Facts facts = port < inferred.size() ? inferred[port] : Facts();
      facts = {
          .type = facts.inferred, .inferred = facts.inferred, .elements = facts.elements, .constant = facts.constant};
      const bool comparable = model_.edited() && caller_ == nullptr && detail.ancestor != TensorId::kNone;
      const Facts before = comparable ? original_facts(detail.ancestor) : facts;
      facts.stale = !detail.declared_by_script && (!inputs_kept || !keeps(facts.inferred, before.inferred));
      if (!facts.stale && (caller_ == nullptr || facts.inferred == TypeId::kUnknown)) {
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
    at(v).state = State::kKnown;
  }

  // The operator's attributes with references resolved, and without the content of bodies.
  std::string bound_attributes(VertexId v, bool& complete) {
    namespace f = fields::attribute;
    const std::string_view record = model_.detail(v).record;
    if (root_of(v) == GraphId::kMain && !topology_[v].is(role::kOwnsBodies))
      return wire::select(record, fields::node::kAttribute);
    std::string out;
    for_each_attribute(record, [&](const Attribute& attribute) {
      std::string bound(attribute.record);
      if (!attribute.reference.empty()) {
        complete &= caller_ != nullptr;
        const auto given = caller_ != nullptr ? find_attribute(*caller_, attribute.reference) : std::nullopt;
        if (!given) return;
        bound = wire::replace_bytes(given->record, f::kName, attribute.name);
      } else if (attribute.type == AttributeType::kGraph) {
        bound = wire::replace_bytes(bound, f::kGraph, "");
      }
      wire::put_bytes(out, fields::node::kAttribute, bound);
    });
    return out;
  }

  OperatorOutcome outcome_of(VertexId v) {
    const Vertex& vertex = topology_[v];
    bool complete = true;
    const std::string attributes = bound_attributes(v, complete);
    OperatorCall call{
        .op = vertex.op, .opset = model_.opset(vertex.graph, op_type(vertex.op).domain()), .attributes = attributes};
    for (const TensorId t : topology_.inputs(v)) {
      call.inputs.push_back(t == TensorId::kNone ? std::nullopt : std::optional(at(t)));
    }
    for (std::uint32_t port = 0; port < vertex.output_count; ++port)
      call.outputs.push_back(topology_.output(v, port) != TensorId::kNone);
    if (vertex.is(role::kOwnsBodies)) return outcome_with_bodies(v, call);
    if (!complete) return {};
    if (vertex.op == constant_ && caller_ != nullptr) {
      const Attribute value(wire::find_bytes(attributes, fields::node::kAttribute));
      if (value.holds_tensor()) return {.outputs = {stored_facts(value.tensor(model_))}};
    }
    const GraphId callee = model_.details().functions.empty() ? GraphId::kNone : model_.callee(v);
    return remembered_outcome(v, call, callee);
  }

  [[nodiscard]] std::string key_of(const OperatorCall& call, GraphId callee) const {
    std::string key;
    const auto add = [&](std::uint64_t number) { wire::put_varint(key, number); };
    add(index_of(call.op));
    add(call.opset);
    add(callee == GraphId::kNone ? 0 : index_of(callee));
    if (callee != GraphId::kNone) add(cache_.function_revision);
    add(call.inputs.size());
    for (const auto& input : call.inputs) {
      add(input ? index_of(input->type) + 1 : 0);
      add(input ? index_of(input->elements) : 0);
      add(input ? index_of(input->constant) : 0);
    }
    add(call.outputs.size());
    for (const bool present : call.outputs) add(present ? 1 : 0);
    return key += call.attributes;
  }

  template <class Each>
  void for_each_vertex(GraphId g, Each each) {
    const Graph& graph = model_.graph(g);
    for (const auto* list : {&graph.inputs, &graph.members, &graph.outputs}) {
      for (const VertexId v : *list) {
        if (topology_.alive(v)) each(v);
      }
    }
  }

  void forget(GraphId g) {
    for_each_vertex(g, [&](VertexId v) {
      std::ranges::fill(std::span(&at(v), std::max(topology_[v].output_count, 1U)), Facts());
      for (const GraphId body : model_.bodies(v)) forget(body);
    });
  }

  // Infers a body or function from its inputs, and returns what it gives.
  std::vector<Facts> infer_graph(GraphId g, std::span<const Facts> inputs) {
    forget(g);
    std::size_t next = 0;
    for (const VertexId input : model_.graph(g).inputs) {
      if (topology_[input].is(role::kBodyInput) && next < inputs.size())
        record(input, inputs.subspan(next++, 1), FaultId::kNone);
    }
    for_each_vertex(g, [&](VertexId v) { settle(v); });
    std::vector<Facts> outputs;
    for (const VertexId output : model_.graph(g).outputs) {
      if (topology_.alive(output))
        outputs.push_back({.type = at(output).type, .inferred = at(output).type, .elements = at(output).elements});
    }
    return outputs;
  }

  OperatorOutcome outcome_with_bodies(VertexId v, OperatorCall& call) {
    std::vector<GraphId> left(model_.bodies(v).begin(), model_.bodies(v).end());
    call.infer_body = [&](std::string_view attribute, std::span<const Facts> inputs) {
      const auto body =
          std::ranges::find(model_.bodies(v), attribute, [&](GraphId g) { return model_.graph(g).attribute; });
      if (body == model_.bodies(v).end()) return std::optional<std::vector<Facts>>();
      const auto given = std::ranges::count_if(model_.graph(*body).inputs,
                                               [&](VertexId i) { return topology_[i].is(role::kBodyInput); });
      if (given != std::ssize(inputs)) return std::optional<std::vector<Facts>>();
      std::erase(left, *body);
      return std::optional(infer_graph(*body, inputs));
    };
    OperatorOutcome outcome = infer_operator(call, table());
    for (const GraphId body : left) infer_graph(body, {});
    return outcome;
  }

  [[nodiscard]] FaultId first_fault(GraphId g) {
    FaultId first = FaultId::kNone;
    for_each_vertex(g, [&](VertexId v) {
      if (first == FaultId::kNone && at(v).fault != FaultId::kNone &&
          table().faults[at(v).fault] != kUnknownOperatorFault) {
        first = table().add_fault(
            concat("in its function, ", op_type(topology_[v].op).qualified(), ": ", table().faults[at(v).fault]));
      }
      for (const GraphId body : model_.bodies(v)) first = first == FaultId::kNone ? first_fault(body) : first;
    });
    return first;
  }

  OperatorOutcome outcome_of_call(VertexId v, GraphId callee, const OperatorCall& call) {
    callers_.push_back(root_of(v));
    OperatorOutcome outcome;
    const Graph& function = model_.graph(callee);
    if (std::ranges::contains(callers_, callee) || callers_.size() > limits::kCallNesting) {
      outcome.fault = table().add_fault("its function calls itself, or calls are nested too deep");
    } else if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      outcome.fault = table().add_fault("it has more inputs or outputs than its function");
    } else {
      std::string attributes(call.attributes);  // The first of a name counts, so defaults go last.
      for (const wire::Field& field : wire::Fields(model_.detail(function.vertex).record)) {
        if (field.is_bytes(fields::function::kAttributeDefault))
          wire::put_bytes(attributes, fields::node::kAttribute, field.bytes);
      }
      std::vector<Facts> inputs;
      for (const auto& input : call.inputs)
        inputs.emplace_back(input.value_or(Facts())).inferred = input.value_or(Facts()).type;
      const std::string* outer_caller = std::exchange(caller_, &attributes);
      outcome.outputs = infer_graph(callee, inputs);
      outcome.fault = first_fault(callee);
      caller_ = outer_caller;
      forget(callee);
    }
    callers_.pop_back();
    return outcome;
  }

  const Model& model_;
  const Topology& topology_;
  TypeCache& cache_;
  static inline const OpId constant_ = op_id("Constant");
  const std::string* caller_ = nullptr;  // The attributes of the call whose function is being inferred.
  std::vector<GraphId> callers_;
};

const Type& type_of(const Model& model, TensorId t) {
  Inference inference(model);
  return inference.table().types[t == TensorId::kNone ? TypeId::kUnknown : inference.facts(index_of(t)).type];
}

const Type& type_of(const Model& model, VertexId v) {
  return type_of(model, model.topology()[v].is(role::kAnyOutput) ? TensorId{index_of(v)} : model.topology().output(v));
}

std::string_view fault_of(const Model& model, VertexId v) {
  Inference inference(model);
  return inference.table().faults[inference.facts(index_of(v)).fault];
}

Facts facts_of(const Model& model, TensorId t) { return Inference(model).facts(index_of(t)); }

Facts facts_of(const Model& model, const StoredTensor& tensor) {
  Facts facts = Inference(model).stored_facts(tensor);
  facts.type = facts.inferred;
  return facts;
}

Facts facts_of(const Model& model, const Type& type) {
  const TypeId id = Inference(model).table().add(type);
  return {.type = id, .inferred = id};
}

std::vector<Facts> facts_of(const Model& model, const OperatorCall& call) {
  const auto function = model.details().functions.find(call.op);
  const GraphId callee = function == model.details().functions.end() ? GraphId::kNone : function->second;
  auto [outputs, fault] = Inference(model).remembered_outcome(VertexId::kModel, call, callee);
  outputs.resize(call.outputs.size());
  for (Facts& facts : outputs) {
    facts.type = facts.inferred;
    facts.fault = fault;
  }
  return std::move(outputs);
}

std::string_view fault_in(const Model& model, const Facts& facts) {
  return Inference(model).table().faults[facts.fault];
}

TypeTable& type_table(const Model& model) { return Inference(model).table(); }

const Type& type_in(const Model& model, const Facts& facts) { return Inference(model).table().types[facts.type]; }

bool declaration_is_stale(const Model& model, std::uint32_t id) {
  return model.edited() && Inference(model).facts(id).stale;
}

}  // namespace onnxql
