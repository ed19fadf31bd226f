#include "engine/rewrite/term_planner.h"

#include <algorithm>

#include "base/compare.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/eval/entities.h"
#include "storage/attribute.h"
#include "storage/inference.h"
#include "storage/new_operator_types.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

namespace f = fields;
using Kind = Value::Kind;

bool is_literal(const Value& operand) { return !operand.is_null() && !is_tensor_operand(operand); }

// The literal's own type if the parameter takes it, else the plainest one that it does take.
DataType acceptable_type(const ParameterSchema* parameter, DataType natural) {
  if (parameter == nullptr || parameter->types.empty()) return natural;
  for (const DataType type : {natural, DataType::kInt64, DataType::kFloat, DataType::kInt32}) {
    if (std::ranges::contains(parameter->types, type)) return type;
  }
  return parameter->types.front();
}

// What a copy keeps: not its tensors and name, nor what refers to them.
std::string copied_record(std::string_view record) {
  return wire::replace(
      record,
      {{f::node::kInput, ""}, {f::node::kOutput, ""}, {f::node::kName, ""}, {f::node::kDeviceConfiguration, ""}});
}

// The operator from which a term has the attribute of this name.
VertexId origin_of(const Term& term, std::string_view name) {
  const auto given = std::ranges::find(term.attributes, name, &TermAttribute::name);
  return given == term.attributes.end() ? term.copy_of : given->copied_from;
}

Blueprint draw_input(const Term& term) {
  Blueprint input{.kind = Blueprint::Kind::kInput, .outputs = {true}, .span = term.span};
  for (const auto& [name, value, copied_from] : term.attributes) {
    if (name == "name" && value.is(Kind::kString)) {
      input.record = value.as_string();
    } else if (name == "dtype") {
      input.type = with_dtype(input.type, value);
    } else if (name == "shape") {
      input.type = with_shape(input.type, value);
    } else if (name != "name") {
      fail_run("a new Input has a name, a dtype and a shape, but no ", in_quotes(name));
    }
  }
  if (input.record.empty()) fail_run("a new Input needs a name");
  return input;
}

}  // namespace

Type with_dtype(const Type& type, const Value& dtype) {
  const auto named = dtype.is(Kind::kString) ? data_type_named(dtype.as_string())
                     : dtype.is(Kind::kInt)  ? std::optional(data_type_coded(dtype.as_int()))
                                             : std::nullopt;
  if (!dtype.is_null() && (!named || name_of(*named).empty())) fail_run("there is no element type ", to_text(dtype));
  return Type::tensor(named.value_or(DataType::kUndefined), type.shape);
}

Type with_shape(const Type& type, const Value& shape) {
  if (shape.is_null()) return Type::tensor(type.dtype, std::nullopt);
  if (!shape.is(Kind::kList)) fail_run("a shape is a list, not ", kind_name(shape));
  Shape dims;
  for (const Value& item : shape.as_list()) {
    Dim& dim = dims.emplace_back();
    if (item.is(Kind::kString)) {
      dim.symbol = item.as_string();
    } else if (item.is(Kind::kInt) && item.as_int() >= 0) {
      dim.size = item.as_int();
    } else if (!item.is_null()) {
      fail_run("a shape holds sizes, names and null, not ", to_text(item));
    }
  }
  return Type::tensor(type.dtype, std::move(dims));
}

bool same_tensor(const StoredTensor& a, const StoredTensor& b) {
  if (a.dtype() != b.dtype() || a.dims() != b.dims()) return false;
  return a.dtype() == DataType::kString ? a.strings() == b.strings() : a.bytes() == b.bytes();
}

Source TermPlanner::constant(const Value& literal, DataType type) {
  return {.kind = Source::Kind::kConstant,
          .constant = constants_.emplace_back(editor_.store(TensorData::from_value(literal, type)))};
}

Source TermPlanner::plan(const Value& operand, GraphId graph, TensorId like) {
  watch::tick(8);
  if (operand.is_null()) return {};
  if (operand.is(Kind::kOpaque)) {
    const NewTensor& made = NewTensor::of(operand);
    return plan_term(*made.term, made.port, made.term->outputs, graph, like);
  }
  if (operand.is_handle()) {
    const TensorId t = tensor_of(model_.topology(), operand);
    if (t == TensorId::kNone) fail_run("expected a tensor, but found ", model_.mention(VertexId{operand.id()}));
    return {.kind = Source::Kind::kExisting, .tensor = t};
  }
  const std::set<DataType> implied = types_.dtypes(like);
  return constant(operand, implied.size() == 1 ? *implied.begin() : TensorData::natural_type(operand));
}

Source TermPlanner::plan_term(const Term& term, std::uint32_t port, std::uint32_t outputs, GraphId graph,
                              TensorId like) {
  const NestingGuard guard;
  return at_place(term.span, [&]() -> Source {
    if (term.kind == Term::Kind::kConstant) {
      return constant(term.inputs[0],
                      term.dtype != DataType::kUndefined ? term.dtype : TensorData::natural_type(term.inputs[0], true));
    }
    if (term.kind == Term::Kind::kFold) {
      const NewTensor* inner = term.inputs[0].is(Kind::kOpaque) ? &NewTensor::of(term.inputs[0]) : nullptr;
      if (inner == nullptr && port > 0) fail_run("the fold of one tensor has one output");
      const Source source = inner == nullptr
                                ? plan(term.inputs[0], graph, like)
                                : plan_term(*inner->term, inner->port + port,
                                            inner->term->outputs != 0 ? inner->term->outputs : outputs, graph, like);
      return folded(source);
    }
    const bool is_input = term.kind == Term::Kind::kInput;
    const bool inlines = term.copy_of != VertexId::kNone && model_.topology()[term.copy_of].is(role::kGraph);
    const std::pair key(&term, is_input ? GraphId::kMain : model_.graph(graph).root);
    if (!drawn_.contains(key)) {
      Blueprint blueprint = is_input  ? draw_input(term)
                            : inlines ? draw_inlined(term, graph)
                                      : draw_operator(term, outputs, graph, like);
      drawn_[key] = &blueprints_.emplace_back(std::move(blueprint));
    }
    Blueprint* blueprint = drawn_[key];
    if (port >= blueprint->outputs.size())
      fail_run("this term has only ", counted(blueprint->outputs.size(), "output"));
    return blueprint->outputs[port] ? Source{.kind = Source::Kind::kBuilt, .blueprint = blueprint, .port = port}
                                    : Source();
  });
}

Source TermPlanner::folded(Source source) {
  const bool constant = source.kind == Source::Kind::kExisting && StoredTensor::of_constant(model_, source.tensor);
  if (constant || (source.kind != Source::Kind::kBuilt && source.kind != Source::Kind::kExisting)) return source;
  source.fold = folder_.request(source);
  source.kind = Source::Kind::kFolded;
  return source;
}

Source TermPlanner::plan_constant(const Value& operand, GraphId graph, TensorId like) {
  const Source source = plan(operand, graph, like);
  return source.kind == Source::Kind::kBuilt ? folded(source) : source;
}

OperatorDraft::ConstantOf TermPlanner::constants_in(GraphId graph) {
  return [this, graph](const Value& operand) {
    const Source source = plan_constant(operand, graph);
    if (source.kind == Source::Kind::kFolded) folder_.evaluate();
    return constant_of(source);
  };
}

OperatorDraft TermPlanner::draft_of(VertexId v, OpId op) {
  const Vertex& vertex = model_.topology()[v];
  List inputs;
  for (const TensorId t : model_.topology().inputs(v)) inputs.push_back(tensor_value(0, t));
  OperatorDraft draft(model_, vertex.graph, op, std::string(model_.detail(v).record), std::move(inputs),
                      constants_in(vertex.graph));
  draft.outputs = vertex.output_count;
  return draft;
}

Blueprint TermPlanner::draw_operator(const Term& term, std::uint32_t outputs, GraphId graph, TensorId like) {
  const Topology& topology = model_.topology();
  const bool copy = term.copy_of != VertexId::kNone;
  const OpId op = copy ? topology[term.copy_of].op : term.op;
  if (op == OpId::kNone) fail_run("only an operator can be copied, not ", model_.mention(term.copy_of));
  OperatorDraft draft(model_, graph, op, copy ? copied_record(model_.detail(term.copy_of).record) : bare_operator(op),
                      term.inputs, constants_in(graph));
  draft.outputs = outputs == 0 && copy ? topology[term.copy_of].output_count : outputs;
  // A copy is spelled as its original, which may be an operator of another framework.
  if (!copy && std::ranges::none_of(term.attributes, [&](const TermAttribute& a) {
        return a.copied_from != VertexId::kNone && topology[a.copied_from].op == op;
      })) {
    draft.respell();
  }
  for (const TermAttribute& attribute : term.attributes) draft.put(attribute);
  draft.complete();
  while (!draft.inputs.empty() && draft.inputs.back().is_null()) draft.inputs.pop_back();

  Blueprint blueprint{.op = op, .opset = draft.opset, .copy_of = term.copy_of, .span = term.span};
  for_each_attribute(draft.record, [&](const Attribute& attribute) {
    if (!attribute.reference.empty() &&
        model_.graph_of(origin_of(term, attribute.name)).root != model_.graph(graph).root) {
      throw Refusal{"it would read outside its scope"};
    }
    if (!attribute.holds_graphs() || !attribute.reference.empty()) return;
    const VertexId owner = origin_of(term, attribute.name);
    if (draft.outputs == 0) draft.outputs = topology[owner].output_count;
    std::ranges::copy_if(model_.bodies(owner), std::back_inserter(blueprint.bodies),
                         [&](GraphId g) { return model_.graph(g).attribute == attribute.name; });
  });
  plan_inputs(blueprint, draft, graph, like);
  if (draft.outputs == 0 && op == op_id("Split") && blueprint.inputs.size() > 1) {
    draft.outputs = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(type_in(model_, types_.facts(blueprint.inputs[1])).elements().value_or(1), UINT32_MAX));
  }
  if (const auto callee = model_.details().functions.find(op);
      draft.outputs == 0 && callee != model_.details().functions.end()) {
    draft.outputs = model_.graph(callee->second).outputs.size();
  }
  if (draft.outputs > limits::kOperatorOutputs)
    fail_run("an operator can have at most ", limits::kOperatorOutputs, " outputs");
  const int least = draft.schema != nullptr ? draft.schema->min_outputs : 1;
  blueprint.outputs.assign(std::max<std::size_t>({draft.outputs, static_cast<std::size_t>(least), 1}), true);
  for (std::uint32_t port = 0; copy && draft.outputs == topology[term.copy_of].output_count && port < draft.outputs;
       ++port) {
    blueprint.outputs[port] = topology.output(term.copy_of, port) != TensorId::kNone;
  }
  blueprint.record = std::move(draft.record);
  return blueprint;
}

Blueprint TermPlanner::draw_inlined(const Term& term, GraphId graph) {
  const Topology& topology = model_.topology();
  const GraphId source = topology[term.copy_of].graph;
  const Graph& inlined = model_.graph(source);
  if (source == GraphId::kMain) fail_run("only a body or a function can be inlined, not the main graph");
  if (model_.encloses(source, graph)) throw Refusal{"it would inline a graph into itself"};
  const auto wanted = static_cast<std::size_t>(
      std::ranges::count_if(inlined.inputs, [&](VertexId v) { return topology[v].is(role::kBodyInput); }));
  if (term.inputs.size() > wanted || (inlined.is_body() && term.inputs.size() < wanted)) {
    fail_run(model_.mention(term.copy_of), " takes ", counted(wanted, "input"), ", not ", term.inputs.size());
  }
  if (inlined.is_body() && !term.attributes.empty()) fail_run("a body takes no attributes");
  std::string defaults;
  for (const wire::Field& field : wire::Fields(inlined.is_function() ? model_.detail(inlined.vertex).record : "")) {
    if (field.is_bytes(f::function::kAttributeDefault)) wire::put_bytes(defaults, f::node::kAttribute, field.bytes);
  }
  OperatorDraft call(model_, graph, op_id("function", "call"), std::move(defaults), {}, constants_in(graph));
  for (const TermAttribute& attribute : term.attributes) {
    if (!attribute.value.is_null() || attribute.copied_from != VertexId::kNone) call.put(attribute);
  }
  for_each_attribute(call.record, [](const Attribute& attribute) {
    if (attribute.holds_graphs()) throw Refusal{"a function that takes a body cannot be inlined", true};
  });
  Blueprint blueprint{
      .kind = Blueprint::Kind::kInlinedBody, .record = std::move(call.record), .bodies = {source}, .span = term.span};
  for (std::size_t slot = 0; slot < term.inputs.size(); ++slot) {
    blueprint.inputs.push_back(plan(term.inputs[slot], graph, topology.output(inlined.inputs[slot])));
  }
  for (const VertexId output : inlined.outputs) blueprint.facts.push_back(facts_of(model_, topology.input(output, 0)));
  blueprint.outputs.assign(inlined.outputs.size(), true);
  return blueprint;
}

// A function whose callers give it several types can hold a constant of none of them, so the literal is cast.
Source TermPlanner::literal_like(const Value& literal, const Source& like, GraphId graph) {
  const std::set<DataType> dtypes = types_.dtypes(like);
  if (dtypes.size() == 1) return constant(literal, *dtypes.begin());
  const OpId cast = op_id("CastLike");
  const OperatorDraft draft(model_, graph, cast, bare_operator(cast), {}, {});
  DataType exact = TensorData::natural_type(literal);
  if (exact == DataType::kFloat && dtypes.contains(DataType::kDouble)) exact = DataType::kDouble;
  for (const DataType dtype : dtypes) std::ignore = TensorData::from_value(literal, dtype);  // It must fit them all.
  Blueprint& blueprint = blueprints_.emplace_back(Blueprint{.op = cast,
                                                            .opset = draft.opset,
                                                            .record = draft.record,
                                                            .inputs = {constant(literal, exact), like},
                                                            .outputs = {true}});
  return {.kind = Source::Kind::kBuilt, .blueprint = &blueprint};
}

void TermPlanner::plan_inputs(Blueprint& blueprint, const OperatorDraft& draft, GraphId graph, TensorId like) {
  const List& operands = draft.inputs;
  const auto parameter = [&](std::size_t slot) {
    return draft.schema != nullptr ? draft.schema->input(slot) : nullptr;
  };
  const auto like_for = [&](std::size_t slot) {
    const bool as_output = draft.schema != nullptr && !draft.schema->outputs.empty() &&
                           share_a_type(parameter(slot), draft.schema->outputs.data());
    return as_output ? like : TensorId::kNone;
  };
  blueprint.inputs.resize(operands.size());
  std::map<std::string_view, Source> typed;  // By type variable: an operand whose type is known.
  std::set<std::string_view> fractional;
  const bool has_literals = std::ranges::any_of(operands, is_literal);
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    if (!is_literal(operands[slot])) blueprint.inputs[slot] = plan(operands[slot], graph, like_for(slot));
    if (!has_literals || parameter(slot) == nullptr || !parameter(slot)->homogeneous ||
        parameter(slot)->types.size() == 1)
      continue;
    const std::string_view variable = parameter(slot)->type_variable;
    if (!is_literal(operands[slot])) {
      if (!typed.contains(variable) && !types_.dtypes(blueprint.inputs[slot]).empty())
        typed[variable] = blueprint.inputs[slot];
    } else if (TensorData::natural_type(operands[slot]) == DataType::kFloat) {
      fractional.insert(variable);
    }
  }
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    if (!is_literal(operands[slot])) continue;
    const std::string_view variable =
        parameter(slot) != nullptr ? std::string_view(parameter(slot)->type_variable) : "";
    DataType dtype = type_of(model_, like_for(slot)).dtype;
    if (dtype == DataType::kUndefined || parameter(slot)->types.size() == 1) {
      dtype = acceptable_type(
          parameter(slot), fractional.contains(variable) ? DataType::kFloat : TensorData::natural_type(operands[slot]));
    }
    blueprint.inputs[slot] = typed.contains(variable) ? literal_like(operands[slot], typed[variable], graph)
                                                      : constant(operands[slot], dtype);
  }
}

Source TermPlanner::plan_input(const Value& operand, VertexId reader, const OperatorSchema* schema,
                               std::uint32_t slot) {
  const Topology& topology = model_.topology();
  const TensorId before = topology.input(reader, slot);
  if (!is_literal(operand)) return plan(operand, topology[reader].graph, before);
  const ParameterSchema* parameter = schema != nullptr ? schema->input(slot) : nullptr;
  if (parameter != nullptr && parameter->types.size() == 1) return constant(operand, parameter->types[0]);
  for (std::uint32_t other = 0; parameter != nullptr && other < topology[reader].input_count; ++other) {
    const TensorId t = topology.input(reader, other);
    if (other == slot || !share_a_type(parameter, schema->input(other)) || types_.dtypes(t).empty()) continue;
    return literal_like(operand, {.kind = Source::Kind::kExisting, .tensor = t}, topology[reader].graph);
  }
  // An input that is free in its type keeps the one it has, if that can hold the literal.
  const DataType natural = TensorData::natural_type(operand);
  const DataType present = type_of(model_, before).dtype;
  const bool keeps = present != DataType::kUndefined && (is_floating(present) || natural != DataType::kFloat);
  return constant(operand, keeps ? present : acceptable_type(parameter, natural));
}

std::string TermPlanner::constant_of(const Source& source) {
  if (source.kind == Source::Kind::kConstant) return std::string(source.constant);
  if (source.kind == Source::Kind::kFolded) return std::string(folder_.result(source.fold));

  const auto tensor = StoredTensor::of_constant(model_, source.tensor);
  if (!tensor) fail_run("a constant is needed here, but ", in_quotes(model_.name(source.tensor)), " is not Const");
  if (!tensor->sparse()) return wire::replace(tensor->record(), {{f::tensor::kName, ""}});
  return std::string(folder_.result(folder_.request(source)));
}

bool TermPlanner::equals_constant(const Source& source, TensorId t) {
  if (source.kind != Source::Kind::kConstant && source.kind != Source::Kind::kFolded) return false;
  const auto present = StoredTensor::of_constant(model_, t);
  return present && same_tensor(*present, StoredTensor::of_record(model_, constant_of(source)));
}

}  // namespace onnxql
