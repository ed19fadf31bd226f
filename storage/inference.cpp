#include "storage/inference.h"

#include <algorithm>
#include <queue>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/inference/declarations.h"
#include "storage/inference/stored_facts.h"
#include "storage/new_operator_types.h"
#include "storage/onnx/operator_inference.h"
#include "storage/order.h"
#include "storage/schemas.h"
#include "storage/type_table.h"

namespace onnxql {

// Decides what is inferred when.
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

  // `v` is the operator, or any vertex of its graph if it is not in the model.
  const OperatorOutcome& remembered_outcome(VertexId v, const OperatorCall& call, GraphId callee) {
    // As in ONNX and its runtimes, a function cannot stand in for an operator that has a schema.
    if (callee != GraphId::kNone && schema_at(call.op, call.opset) != nullptr) callee = GraphId::kNone;
    std::string key;
    wire::put_varint(key, callee == GraphId::kNone ? 0 : index_of(callee));
    if (callee != GraphId::kNone) wire::put_varint(key, cache_.function_revision);
    call.append_key(key);
    if (const auto found = table().outcomes.find(key); found != table().outcomes.end()) return found->second;
    OperatorOutcome outcome =
        callee == GraphId::kNone ? infer_operator(call, table()) : outcome_of_call(v, callee, call);
    return table().outcomes.emplace(std::move(key), std::move(outcome)).first->second;
  }

 private:
  using State = Facts::State;

  Facts& at(VertexId v) { return cache_.facts[index_of(v)]; }
  Facts& at(TensorId t) { return cache_.facts[index_of(t)]; }
  [[nodiscard]] Declarations declarations() const { return {model_, cache_, caller_ != nullptr, facts_of}; }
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
      declarations().record_output(v);
    } else if (vertex.is(role::kInitializer | role::kConst) && !vertex.is(role::kAnyInput)) {
      infer_stored(v);
    } else if (vertex.is(role::kOp)) {
      const OperatorOutcome outcome = outcome_of(v);
      declarations().record(v, outcome.outputs, outcome.fault);
    } else {
      const auto tensor = StoredTensor::of(model_, v);
      declarations().record_input(v, tensor ? stored_facts(*tensor, table()).inferred : TypeId::kUnknown);
    }
  }

  void infer_stored(VertexId v) {
    const auto tensor = StoredTensor::of(model_, v);
    Facts facts = tensor ? stored_facts(*tensor, table()) : Facts();
    if (!topology_[v].is(role::kConst)) facts.constant = ConstantId::kNone;
    const bool verify = topology_[v].is(role::kOp) && model_.edited() && is_edited(v);
    declarations().record(v, {&facts, 1}, verify || !tensor ? outcome_of(v).fault : FaultId::kNone);
  }

  [[nodiscard]] bool is_edited(VertexId v) const {
    const Model& origin = model_.origin();
    return index_of(v) >= origin.topology().size() || origin.detail(v).record.data() != model_.detail(v).record.data();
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
    OperatorCall call = OperatorCall::of(model_, v, attributes, [&](TensorId t) { return at(t); });
    if (vertex.is(role::kOwnsBodies)) return outcome_with_bodies(v, call);
    if (!complete) return {};
    if (vertex.op == constant_ && caller_ != nullptr) {
      const Attribute value(wire::find_bytes(attributes, fields::node::kAttribute));
      if (value.holds_tensor()) return {.outputs = {stored_facts(value.tensor(model_), table())}};
    }
    const GraphId callee = model_.details().functions.empty() ? GraphId::kNone : model_.callee(v);
    return remembered_outcome(v, call, callee);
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
    ++nesting_;
    forget(g);
    std::size_t next = 0;
    for (const VertexId input : model_.graph(g).inputs) {
      if (topology_[input].is(role::kBodyInput) && next < inputs.size())
        declarations().record(input, inputs.subspan(next++, 1), FaultId::kNone);
    }
    for_each_vertex(g, [&](VertexId v) { settle(v); });
    std::vector<Facts> outputs;
    for (const VertexId output : model_.graph(g).outputs) {
      if (topology_.alive(output))
        outputs.push_back({.type = at(output).type, .inferred = at(output).type, .elements = at(output).elements});
    }
    --nesting_;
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
    if (std::ranges::contains(callers_, callee) || nesting_ >= limits::kCallNesting) {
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
  int nesting_ = 0;  // Of the functions and bodies that are being inferred. Each takes some kilobytes of stack.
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
  Facts facts = stored_facts(tensor, type_table(model));
  facts.type = facts.inferred;
  return facts;
}

Facts facts_of(const Model& model, const Type& type) {
  const TypeId id = Inference(model).table().add(type);
  return {.type = id, .inferred = id};
}

std::vector<Facts> facts_of(const Model& model, const OperatorCall& call) {
  GraphId callee = GraphId::kNone;
  for (auto [it, end] = model.details().functions.equal_range(call.op); it != end; ++it) {
    if (model.graph(it->second).overload.empty()) callee = it->second;
  }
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
