#include "engine/rewrite/wrap.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "storage/attribute.h"
#include "storage/edit/graph_writer.h"
#include "storage/edit/members.h"

namespace onnxql {
namespace {

namespace f = fields;

// The operators to wrap, and where they meet the rest of the graph.
class Region {
 public:
  Region(const Model& model, std::span<const VertexId> listed)
      : model_(model), topology_(model.topology()), graph_(topology_[listed[0]].graph) {
    for (const VertexId v : listed) {
      if (topology_[v].graph == graph_) {
        members_.insert(v);
      } else if (!topology_[v].is(role::kConst)) {
        throw Refusal{"its operators lie in different graphs"};
      }
    }
    // From the results backwards, so that the order in which they were listed does not matter.
    std::vector<VertexId> starts;
    std::ranges::copy_if(listed, std::back_inserter(starts), [&](VertexId v) { return members_.contains(v); });
    std::ranges::stable_partition(starts, [&](VertexId v) { return !is_read(v, true); });
    operators = sorted_among(model, starts);
    for (const VertexId v : operators) note_borders(v);
  }

  [[nodiscard]] bool holds(VertexId v) const { return lies_in(model_, v, members_); }

  // A FunctionProto without name and domain. Its tensors are numbered, so that equal regions give equal bytes.
  [[nodiscard]] std::string body() const {
    std::unordered_map<TensorId, std::string> names;
    std::string out;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      wire::put_bytes(out, f::function::kInput, names[inputs[i]] = concat("input_", i));
    for (std::size_t i = 0; i < outputs.size(); ++i)
      wire::put_bytes(out, f::function::kOutput, names[outputs[i]] = concat("output_", i));
    constexpr std::uint32_t kAttributeName = 6;
    for (const auto& [name, type] : references) wire::put_bytes(out, kAttributeName, name);
    const GraphWriter writer(model_, [&](TensorId t) -> std::string_view {
      return names.try_emplace(t, concat("t_", names.size())).first->second;
    });
    for (const VertexId v : operators) {
      std::map<std::string_view, std::string_view> attributes;
      for_each_attribute(model_.detail(v).record,
                         [&](const Attribute& attribute) { attributes.emplace(attribute.name, attribute.record); });
      std::string sorted;
      for (const auto& [name, record] : attributes) wire::put_bytes(sorted, f::node::kAttribute, record);
      const std::string record =
          wire::replace(bare_operator(topology_[v].op),
                        {{f::node::kAttribute, sorted},
                         {f::node::kOverload, wire::select(model_.detail(v).record, f::node::kOverload)}});
      wire::put_bytes(out, f::function::kNode, writer.node(v, record));
    }
    for (const std::string& domain : domains_) {
      wire::put_bytes(out, f::function::kOpsetImport,
                      wire::bytes_field(f::opset::kDomain, domain) +
                          wire::integer_field(f::opset::kVersion, model_.opset(graph_, domain)));
    }
    return out;
  }

  std::vector<VertexId> operators;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // The attributes of the enclosing function that the region refers to. The call passes them on.
  std::map<std::string_view, AttributeType> references;

 private:
  [[nodiscard]] bool is_read(TensorId t, bool inside) const {
    return t != TensorId::kNone &&
           std::ranges::any_of(topology_.uses(t), [&](const Use& use) { return holds(use.reader) == inside; });
  }
  [[nodiscard]] bool is_read(VertexId v, bool inside) const {
    if (topology_[v].is(role::kConst)) return inside;
    for (std::uint32_t port = 0; port < topology_[v].output_count; ++port) {
      if (is_read(topology_.output(v, port), inside)) return true;
    }
    return false;
  }

  void note_borders(VertexId v) {
    for_each_read_within(model_, v, [&](Use /*use*/, TensorId t) {
      if (!holds(topology_.producer(t)) && read_.insert(t).second) inputs.push_back(t);
    });
    // A Constant that others read is copied, not returned.
    for (std::uint32_t port = 0; port < topology_[v].output_count && !topology_[v].is(role::kConst); ++port) {
      if (is_read(topology_.output(v, port), false)) outputs.push_back(topology_.output(v, port));
    }
    note_needs(v);
  }

  void note_needs(VertexId v) {
    if (!topology_[v].is(role::kOp)) return;
    domains_.insert(op_type(topology_[v].op).domain());
    for_each_attribute(model_.detail(v).record, [&](const Attribute& attribute) {
      if (!attribute.reference.empty()) references.emplace(attribute.reference, attribute.type);
    });
    for (const GraphId body : model_.bodies(v)) {
      for (const VertexId inner : model_.graph(body).members) note_needs(inner);
    }
  }

  const Model& model_;
  const Topology& topology_;
  GraphId graph_;
  std::unordered_set<VertexId> members_;
  std::unordered_set<TensorId> read_;
  std::set<std::string> domains_;
};

}  // namespace

OpId Wrapper::function_with(const std::string& body, OpId wanted) {
  const auto& functions = model_.details().functions;
  Family& family = families_[wanted];
  const OpType& base = op_type(wanted);
  const auto define = [&](OpId op) {
    editor_.add_function(wire::bytes_field(f::function::kName, op_type(op).name()) + body +
                         wire::bytes_field(f::function::kDomain, base.domain()));
    return op;
  };
  while (!family.by_body.contains(body)) {
    const OpId op =
        ++family.last_number == 1 ? wanted : op_id(base.domain(), concat(base.name(), '_', family.last_number));
    if (const auto taken = functions.find(op); taken != functions.end()) {
      const GraphWriter writer(model_, [&](TensorId t) { return model_.name(t); });
      family.by_body.emplace(
          wire::replace(writer.graph(taken->second), {{f::function::kName, ""}, {f::function::kDomain, ""}}), op);
    } else if (model_.topology().count(op) == 0) {
      family.by_body.emplace(body, op);
    }
  }
  const OpId op = family.by_body[body];
  return functions.contains(op) ? op : define(op);  // Anew if the row that defined it was undone.
}

void Wrapper::wrap(std::span<const VertexId> operators, OpId function) {
  const Topology& topology = model_.topology();
  std::vector<VertexId> listed(operators.begin(), operators.end());
  std::ranges::stable_partition(listed, [&](VertexId v) { return !topology[v].is(role::kConst); });
  const Region region(model_, listed);
  if (region.outputs.empty()) throw Refusal{"nothing reads its operators"};
  const OpId op = function_with(region.body(), function);
  if (op == model_.graph(model_.graph_of(listed[0]).root).function) return;  // They are that function already.
  std::string record = bare_operator(op);
  for (const auto& [name, type] : region.references) {
    record = with_attribute(record, name,
                            wire::bytes_field(f::attribute::kName, name) +
                                wire::integer_field(f::attribute::kType, static_cast<int>(type)) +
                                wire::bytes_field(f::attribute::kReference, name));
  }
  const Place place{topology[listed[0]].graph, topology.producer(region.outputs[0])};
  const VertexId call = editor_.add_operator(
      {op, editor_.keep(std::move(record)), region.inputs, std::vector<bool>(region.outputs.size(), true)}, place);
  editor_.inherit_name(call, topology.producer(region.outputs.back()));
  for (std::uint32_t port = 0; port < region.outputs.size(); ++port) {
    wiring_.forward(region.outputs[port], topology.output(call, port), true,
                    [&](Use use) { return !region.holds(use.reader); });
  }
  // Those that nothing read before would stay behind.
  for (const VertexId v : region.operators) {
    bool read = topology[v].is(role::kConst);
    for (std::uint32_t port = 0; port < topology[v].output_count; ++port) {
      const TensorId t = topology.output(v, port);
      read |= t != TensorId::kNone && (topology.use_count(t) > 0 || model_.details().successors.contains(t));
    }
    if (!read) editor_.remove(v);
  }
}

}  // namespace onnxql
