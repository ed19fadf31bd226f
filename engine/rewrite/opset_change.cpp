// ONNX's version converter restructures operators. Attributes that move, come or go are left to the code that SET uses:
// it gives constants the right type, and knows defaults that the converter does not.

#include "engine/rewrite/opset_change.h"

#include <algorithm>
#include <map>

#include "base/compare.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/eval/entities.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/attributes_in_effect.h"
#include "storage/inference.h"
#include "storage/onnx/version_converter.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

namespace f = fields;

bool equivalent(const Value& a, const Value& b) { return order(a, b) == std::weak_ordering::equivalent; }

bool is_softmax(const OpType& op) { return lists_word("Softmax LogSoftmax Hardmax", op.name()); }

// The operators of one type, on their way from one version of its schema to the next or the previous.
class Conversion {
 public:
  Conversion(const Model& model, OpId op, int from, int to)
      : model_(model),
        topology_(model.topology()),
        op_(op),
        type_(op_type(op)),
        from_(from),
        to_(to),
        old_(schema_at(op, from)),
        new_(schema_at(op, to)) {}

  void add_rows(std::span<const VertexId> operators, std::vector<RowEdits>& rows) {
    if (new_ == nullptr) fail(operators[0], concat("it needs opset ", old_->since_version));
    if (type_.name() == "Constant") {
      for (const VertexId v : operators) respell_constant(v, rows);
      return;
    }
    if (has_same_form()) return;
    for (const VertexId v : operators) check_meaning_stays(v);
    // The converter gets broadcast axes and GroupNormalization wrong.
    const bool respells = moves_attributes() || loses_broadcast_axis() || type_.name() == "GroupNormalization";
    const std::optional<Model> converted = respells ? std::nullopt : convert(operators);
    std::size_t next_input = 0;
    std::size_t next_output = 0;
    for (const VertexId v : operators) {
      row_ = {.vertices = {v}};
      set_.clear();
      // While the old opset holds, the types can still be inferred.
      for (const TensorId t : topology_.inputs(v)) std::ignore = type_of(model_, t);
      if (!converted || merge(v, *converted, next_input, next_output)) respell(v);
      if (!row_.edits.empty()) rows.push_back(std::move(row_));
    }
  }

 private:
  [[noreturn]] void fail(VertexId v, std::string_view why) const {
    fail_model("cannot convert ", model_.mention(v), " to opset ", to_, ": ", why);
  }

  [[nodiscard]] bool has_same_form() const {
    const auto alike = [](const AttributeSchema& a, const AttributeSchema& b) {
      return a.type == b.type && a.input == b.input && a.writable == b.writable && a.required == b.required &&
             equivalent(a.default_value, b.default_value);
    };
    return old_->deprecated == new_->deprecated && old_->inputs.size() == new_->inputs.size() &&
           std::ranges::equal(old_->attributes, new_->attributes, alike);
  }

  [[nodiscard]] bool moves_attributes() const {
    return !std::ranges::equal(old_->attributes, new_->attributes, {}, &AttributeSchema::input,
                               &AttributeSchema::input);
  }

  [[nodiscard]] bool loses_broadcast_axis() const {
    return from_ == 6 && to_ == 7 && old_->attribute("broadcast") != nullptr && old_->attribute("axis") != nullptr;
  }

  // Where the converter would change the results without a word, or has no rule and none follows from the schemas.
  void check_meaning_stays(VertexId v) const {
    const int boundary = std::max(from_, to_);
    if (type_.name() == "Scan" && boundary == 9) fail(v, "Scan has a batch axis only before opset 9");
    if (type_.name() == "GridSample" && from_ == 20 && to_ == 19) {
      const auto& shape = type_of(model_, topology_.input(v, 0)).shape;
      if (shape && shape->size() != 4) fail(v, "it takes only images before opset 20");
    }
    if (type_.name() == "Tile" && boundary == 6) fail(v, "Tile has other inputs before opset 6");
    if (!is_softmax(type_) || to_ > from_ || boundary != 13) return;
    const Value axis = attribute_in_effect(model_, v, "axis");
    const auto& shape = type_of(model_, topology_.input(v, 0)).shape;
    if (axis.is_null() || (axis.as_int() != -1 && (!shape || axis.as_int() != std::ssize(*shape) - 1))) {
      fail(v, "before opset 13, only the last axis can be taken alone");
    }
  }

  void respell_constant(VertexId v, std::vector<RowEdits>& rows) const {
    for_each_attribute(model_.detail(v).record, [&](const Attribute& attribute) {
      const AttributeSchema* entry = new_->attribute(attribute.name);
      if (entry == nullptr || entry->writable) return;
      const auto tensor = StoredTensor::of_constant(model_, topology_.output(v));
      if (!tensor) fail(v, concat("the function's caller gives its ", attribute.name));
      rows.push_back(
          {.edits = {{.kind = Edit::Kind::kReplace, .target = vertex_value(0, v), .value = constant(*tensor)}}});
    });
  }

  static Value constant(const StoredTensor& tensor) {
    return NewTensor::make(std::make_shared<Term>(
        Term{.kind = Term::Kind::kConstant, .inputs = {tensor.value()}, .dtype = tensor.dtype()}));
  }

  // The converter sees a graph of these operators alone, each with inputs and outputs of its own.
  [[nodiscard]] std::optional<Model> convert(std::span<const VertexId> operators) const {
    if (topology_[operators[0]].is(role::kOwnsBodies)) return std::nullopt;
    std::string graph = wire::bytes_field(f::graph::kName, "operators");
    std::size_t names = 0;
    for (const VertexId v : operators) {
      // It has no rule for Hardmax, which changed as Softmax did.
      std::string node = bare_operator(is_softmax(type_) ? op_id("Softmax") : op_);
      const auto add = [&](TensorId t, std::uint32_t node_field, std::uint32_t graph_field) {
        const std::string name = t == TensorId::kNone ? "" : concat('t', ++names);
        wire::put_bytes(node, node_field, name);
        if (!name.empty())
          wire::put_bytes(graph, graph_field,
                          with_type(wire::bytes_field(f::value_info::kName, name), type_of(model_, t)));
      };
      for (std::uint32_t slot = 0; slot < topology_.input_arity(v); ++slot)
        add(topology_.input(v, slot), f::node::kInput, f::graph::kInput);
      for (std::uint32_t port = 0; port < topology_.output_arity(v); ++port)
        add(topology_.output(v, port), f::node::kOutput, f::graph::kOutput);
      for_each_attribute(model_.detail(v).record, [&](const Attribute& attribute) {
        if (attribute.reference.empty()) wire::put_bytes(node, f::node::kAttribute, attribute.record);
      });
      wire::put_bytes(graph, f::graph::kNode, node);
    }
    const std::string bytes = wire::integer_field(f::model::kIrVersion, ir_version_for(newest_opset())) +
                              wire::bytes_field(f::model::kGraph, graph) +
                              wire::bytes_field(f::model::kOpsetImport, wire::integer_field(f::opset::kVersion, from_));
    try {
      return convert_version(bytes, to_).transform([](std::string result) {
        return load_model_from_bytes("converted.onnx", std::move(result));
      });
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel) throw;
      fail_model("cannot convert ", type_.name(), " to opset ", to_, ": ", error.message);
    }
  }

  using Operands = std::map<TensorId, Value>;  // By tensor of the converted graph.

  Value operand_for(const Model& converted, TensorId t, Operands& operands) const {
    if (t == TensorId::kNone || operands.contains(t)) return operands[t];
    if (const auto tensor = StoredTensor::of_constant(converted, t)) return operands[t] = constant(*tensor);
    const Topology& wiring = converted.topology();
    const VertexId v = wiring.producer(t);
    const auto term = std::make_shared<Term>(Term{.op = own_op(wiring[v].op), .outputs = wiring[v].output_count});
    for (const TensorId input : wiring.inputs(v)) term->inputs.push_back(operand_for(converted, input, operands));
    for_each_attribute(converted.detail(v).record, [&](const Attribute& attribute) {
      term->attributes.push_back({std::string(attribute.name), attribute.value(converted)});
    });
    for (std::uint32_t port = 0; port < term->outputs; ++port)
      operands[TensorId{index_of(v) + port}] = NewTensor::make(term, port);
    return operands[t];
  }

  [[nodiscard]] OpId own_op(OpId converted) const { return is_softmax(op_type(converted)) ? op_ : converted; }

  // Turns what the converter made of `v` into edits. Returns whether the operator stays.
  bool merge(VertexId v, const Model& converted, std::size_t& next_input, std::size_t& next_output) {
    const Topology& wiring = converted.topology();
    const Graph& graph = converted.graph(GraphId::kMain);
    Operands operands;
    std::vector<TensorId> inputs;
    for (const TensorId t : topology_.inputs(v).first(topology_.input_arity(v))) {
      inputs.push_back(t == TensorId::kNone ? t : wiring.output(graph.inputs[next_input++]));
      operands[inputs.back()] = tensor_value(0, t);
    }
    std::vector<std::pair<TensorId, TensorId>> outputs;
    for (std::uint32_t port = 0; port < topology_[v].output_count; ++port) {
      const TensorId t = topology_.output(v, port);
      if (t != TensorId::kNone) outputs.emplace_back(t, wiring.input(graph.outputs[next_output++], 0));
    }
    if (outputs.empty()) return true;
    const VertexId last = wiring.producer(outputs[0].second);
    if (own_op(wiring[last].op) == op_ && std::ranges::equal(wiring.inputs(last), inputs)) {
      set_attributes_like(v, converted, last);
      return true;
    }
    for_each_attribute(model_.detail(v).record, [&](const Attribute& attribute) { check_known(v, attribute.name); });
    for (const auto& [before, now] : outputs) {
      row_.edits.push_back({.kind = Edit::Kind::kReplace,
                            .target = tensor_value(0, before),
                            .value = operand_for(converted, now, operands)});
    }
    row_.edits.push_back({.kind = Edit::Kind::kDelete, .target = vertex_value(0, v)});
    return false;
  }

  void check_known(VertexId v, std::string_view name) const {
    const auto written = find_attribute(model_.detail(v).record, name);
    if (written && !written->reference.empty()) fail(v, concat("the function's caller gives its ", name));
  }

  void set(VertexId v, std::string_view name, Value value) {
    if (std::ranges::contains(set_, name)) return;
    check_known(v, name);
    set_.emplace_back(name);
    row_.edits.push_back({.kind = Edit::Kind::kSet,
                          .target = vertex_value(0, v),
                          .value = std::move(value),
                          .property = std::string(name)});
  }

  void set_attributes_like(VertexId v, const Model& converted, VertexId like) {
    for_each_attribute(model_.detail(v).record, [&](const Attribute& attribute) {
      if (attribute.reference.empty() && !find_attribute(converted.detail(like).record, attribute.name))
        set(v, attribute.name, {});
    });
    for_each_attribute(converted.detail(like).record, [&](const Attribute& attribute) {
      const auto written = find_attribute(model_.detail(v).record, attribute.name);
      if (!written || !equivalent(written->value(model_), attribute.value(converted)))
        set(v, attribute.name, attribute.value(converted));
    });
  }

  // The old default of an attribute that is not given, if the new version has another.
  [[nodiscard]] Value outdated_default(VertexId v, const AttributeSchema& before, const AttributeSchema& now) const {
    if (!now.writable && (!before.writable || to_ > from_)) return {};
    const ProseDefault* prose_before = find_prose_default(type_, before.name, from_);
    const ProseDefault* prose_now = find_prose_default(type_, now.name, to_);
    if (prose_before == prose_now && (prose_now != nullptr || equivalent(before.default_value, now.default_value)))
      return {};
    const Value value = attribute_in_effect(model_, v, before.name);
    return prose_now == nullptr && equivalent(value, now.default_value) ? Value() : value;
  }

  // Before opset 7, `axis` says where the second operand's axes begin. From then on, the last axes are aligned.
  void align_second_operand(VertexId v) {
    const Value axis = attribute_in_effect(model_, v, "axis");
    set(v, "axis", {});
    set(v, "broadcast", {});
    if (axis.is_null()) return;
    const auto& first = type_of(model_, topology_.input(v, 0)).shape;
    const auto& second = type_of(model_, topology_.input(v, 1)).shape;
    if (!first || !second) fail(v, "the ranks of its operands must be known");
    const std::int64_t start =
        std::max<std::int64_t>(axis.as_int() < 0 ? axis.as_int() + std::ssize(*first) : axis.as_int(), 0);
    List axes;
    for (std::int64_t added = std::ssize(*second); added < std::ssize(*first) - start; ++added)
      axes.push_back(Value::integer(added));
    if (axes.empty()) return;
    set_input(v, 1,
              {.op = op_id("Unsqueeze"),
               .inputs = {tensor_value(0, topology_.input(v, 1))},
               .attributes = {{"axes", Value::list(std::move(axes))}}});
  }

  void rename_sampling_mode(VertexId v) {
    check_known(v, "mode");
    const Value mode = attribute_in_effect(model_, v, "mode");
    if (mode.is(Value::Kind::kString) && mode.as_string() != "nearest")
      set(v, "mode", Value::string("bi" + mode.as_string()));
  }

  // Only from opset 18 on may the last part be smaller without the sizes being given.
  void state_uneven_sizes(VertexId v) {
    if (topology_.input(v, 1) != TensorId::kNone) return;
    const Value sizes = attribute_in_effect(model_, v, "split");
    if (sizes.is_null()) fail(v, "the size of its axis must be known");
    if (!equivalent(sizes.as_list().front(), sizes.as_list().back())) set(v, "split", sizes);
  }

  void set_input(VertexId v, int slot, const Term& term) {
    row_.edits.push_back({.kind = Edit::Kind::kSetInput,
                          .target = vertex_value(0, v),
                          .value = NewTensor::make(std::make_shared<Term>(term)),
                          .other = Value::integer(slot)});
  }

  void respell(VertexId v) {
    if (loses_broadcast_axis()) align_second_operand(v);
    if (type_.name() == "GridSample" && from_ == 20 && to_ == 19) rename_sampling_mode(v);
    if (type_.name() == "Split" && from_ == 18 && to_ == 17) state_uneven_sizes(v);
    List inputs;
    for (const TensorId t : topology_.inputs(v)) inputs.push_back(tensor_value(0, t));
    for (std::size_t i = 0; i < old_->attributes.size(); ++i) {
      const AttributeSchema& before = old_->attributes[i];
      const AttributeSchema& now = new_->attributes[i];
      const auto written = find_attribute(model_.detail(v).record, before.name);
      const TensorId given = before.input < 0 ? TensorId::kNone : topology_.input(v, before.input);
      if (given != TensorId::kNone && before.input != now.input) {
        if (now.input < 0 && !StoredTensor::of_constant(model_, given))
          fail(v, concat("its input ", in_quotes(before.name), " is not constant"));
        set(v, before.name, tensor_value(0, given));
        inputs[before.input] = {};
      } else if (written && (now.input >= 0 || !now.writable || now.type != written->type)) {
        if (spelling_at(type_, new_, before.name) != before.name)
          row_.edits.push_back({.kind = Edit::Kind::kRemove, .target = vertex_value(0, v), .property = before.name});
        set(v, before.name, written->value(model_));
      } else if (const Value value = written || given != TensorId::kNone ? Value() : outdated_default(v, before, now);
                 !value.is_null()) {
        set(v, before.name, value);
      }
    }
    if (type_.name() == "GroupNormalization" && to_ > from_ && to_ == 21) spread_over_channels(v);
    if (type_.name() == "Resize" && std::max(from_, to_) == 11) respell_resize(v, inputs);
    for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot].is_handle() || topology_.input(v, slot) == TensorId::kNone) continue;
      row_.edits.push_back({.kind = Edit::Kind::kSetInput,
                            .target = vertex_value(0, v),
                            .value = inputs[slot],
                            .other = Value::integer(slot)});
    }
  }

  // Opset 11 puts `roi` before `scales`, and lets an attribute say how to round.
  void respell_resize(VertexId v, List& inputs) {
    if (to_ < from_ || inputs.size() < 2) return;
    inputs[1] = Value::list({});
    const Value scales = attribute_in_effect(model_, v, "scales");
    bool shrinks = false;
    bool grows = false;
    for (const Value& scale : scales.is_null() ? List() : scales.as_list()) {
      shrinks |= scale.as_double() < 1;
      grows |= scale.as_double() > 1;
    }
    if (shrinks && grows && equivalent(attribute_in_effect(model_, v, "mode"), Value::string("nearest"))) {
      fail(v, "it rounds up on axes that shrink and down on those that grow, and only one way can be set");
    }
    set(v, "nearest_mode", Value::string(shrinks ? "ceil" : "floor"));
  }

  // From opset 21 on, GroupNormalization has a scale and a bias for each channel, not for each group.
  void spread_over_channels(VertexId v) {
    const auto& shape = type_of(model_, topology_.input(v, 0)).shape;
    const Value groups = attribute_in_effect(model_, v, "num_groups");
    const std::int64_t channels = shape && shape->size() > 1 ? (*shape)[1].size.value_or(0) : 0;
    if (groups.is_null() || groups.as_int() < 1 || channels < 1 || channels > limits::kListItems)
      fail(v, "its numbers of channels and groups must be known");
    List indices;
    for (std::int64_t channel = 0; channel < channels; ++channel)
      indices.push_back(Value::integer(channel * groups.as_int() / channels));
    for (const int slot : {1, 2}) {
      set_input(v, slot,
                {.op = op_id("Gather"), .inputs = {tensor_value(0, topology_.input(v, slot)), Value::list(indices)}});
    }
  }

  const Model& model_;
  const Topology& topology_;
  OpId op_;
  const OpType& type_;
  int from_;
  int to_;
  const OperatorSchema* old_;
  const OperatorSchema* new_;
  RowEdits row_;
  std::vector<std::string> set_;  // The attributes that `row_` sets.
};

}  // namespace

std::optional<std::vector<RowEdits>> step_towards_opset(Editor& editor, int target) {
  const Model& model = editor.model();
  if (target > newest_opset())
    fail_model("cannot convert to opset ", target, ": the newest that this version knows is ", newest_opset());
  if (model.opset(GraphId::kMain, "") > newest_opset())
    fail_model("cannot convert from opset ", model.opset(GraphId::kMain, ""),
               ": the newest that this version knows is ", newest_opset());
  const auto next = [&](int opset) {
    return opset == 0 || opset > newest_opset() ? target : std::clamp(target, opset - 1, opset + 1);
  };
  // By name, since the numbers of op types differ from run to run.
  std::map<std::pair<std::string_view, int>, std::vector<VertexId>> affected;
  for (const auto& [op, count] : model.topology().op_counts()) {
    if (!op_type(op).domain().empty()) continue;
    for (const VertexId v : model.topology().with_op(op)) {
      const int opset = model.opset(model.topology()[v].graph, "");
      const OperatorSchema* schema = schema_at(op, opset);
      if (schema != nullptr && schema != schema_at(op, next(opset))) affected[{op_type(op).name(), opset}].push_back(v);
    }
  }
  std::vector<RowEdits> rows;
  for (const auto& [key, operators] : affected) {
    Conversion(model, op_id(key.first), key.second, next(key.second)).add_rows(operators, rows);
  }
  bool moved = false;
  for (std::uint32_t number = 0; number < model.details().graphs.size(); ++number) {
    const GraphId g{number};
    const int opset = model.opset(g, "");
    if (model.graph(g).is_body() || opset == target || (opset == 0 && g != GraphId::kMain)) continue;
    editor.set_opset(g, "", next(opset));
    moved = true;
  }
  if (!moved) editor.require_ir_version(ir_version_for(target));
  return moved ? std::optional(std::move(rows)) : std::nullopt;
}

}  // namespace onnxql
