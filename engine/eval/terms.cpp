#include "engine/eval/terms.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "engine/eval/edits.h"
#include "engine/eval/evaluator.h"
#include "storage/attribute.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

Value finished(Term term) {
  const auto inherit = [&](const Value& operand) {
    if (!operand.is(Kind::kOpaque)) return;
    if (term.skipped.empty()) term.skipped = skip_reason(operand);
    term.height = std::max(term.height, NewTensor::of(operand).term->height + 1);
  };
  for (const Value& input : term.inputs) inherit(input);
  for (const TermAttribute& attribute : term.attributes) inherit(attribute.value);
  if (term.height > limits::kExpressionHeight)
    fail_run("a term is nested more than ", limits::kExpressionHeight, " deep");
  return NewTensor::make(std::make_shared<const Term>(std::move(term)));
}

void set_attribute(Term& term, TermAttribute attribute) {
  const auto earlier = std::ranges::find(term.attributes, attribute.name, &TermAttribute::name);
  if (earlier == term.attributes.end()) {
    term.attributes.push_back(std::move(attribute));
  } else {
    *earlier = std::move(attribute);
  }
}

void spread_attributes(Term& term, const Expression& source, Evaluator& evaluator) {
  // `...n.attrs` copies records, and so reads no weights.
  const bool of_operator = source.kind == Expression::Kind::kProperty && source.property == Property::kAttrs;
  Value holder = of_operator ? evaluator.evaluate(source.args[0]) : Value();
  const Value map = holder.is(Kind::kVertex) ? Value() : evaluator.evaluate(source);
  if (has_role(map, Map::Role::kAttributes)) holder = map.as_map().subject;
  if (holder.is(Kind::kVertex)) {
    const Model& model = evaluator.model_of(holder);
    const VertexId v{holder.id()};
    if (!model.topology()[v].is(role::kOp)) return;
    for_each_attribute(model.attribute_records(v), [&](const Attribute& attribute) {
      set_attribute(term,
                    {std::string(attribute.name), attribute.holds_tensor() ? Value() : attribute.value(model), v});
    });
  } else if (map.is(Kind::kMap)) {
    for (const auto& [name, value] : map.as_map().entries) set_attribute(term, {name, result_of(value)});
  } else if (!map.is_null()) {
    fail_kind("'...'", "a map", map);
  }
}

Value with_output_count(const Value& operand, std::uint32_t count) {
  const Term& term = *NewTensor::of(operand).term;
  if (term.outputs == count) return operand;
  Term counted = term;
  counted.outputs = count;
  if (term.kind == Term::Kind::kFold && term.inputs[0].is(Kind::kOpaque) && count > 1)
    counted.inputs[0] = with_output_count(term.inputs[0], count);
  return finished(std::move(counted));
}

}  // namespace

Value build_operator(const Expression& expression, Evaluator& evaluator) {
  Term term{.op = expression.built, .span = &expression.span};
  if (term.op == OpId::kNone) {
    const Value original = evaluator.evaluate(expression.args[0]);
    if (original.is_null()) return {};
    if (!original.is(Kind::kVertex))
      fail_run("only an operator can be called to make a copy of it, not ", kind_name(original));
    term.copy_of = VertexId{original.id()};
    term.op = evaluator.model_of(original).topology()[term.copy_of].op;
  }
  const Value inputs = evaluator.evaluate(expression.args[1]);
  for (const Value& input : inputs.as_list()) term.inputs.push_back(result_of(input));
  for (const Expression& entry : expression.args[2].args) {
    if (entry.kind == Expression::Kind::kSpread) {
      spread_attributes(term, entry.args[0], evaluator);
      continue;
    }
    const Value value = evaluator.evaluate(entry.args[0]);
    if (value.is_null() && !entry.flag && !is_literal_null(entry.args[0]))
      term.skipped = null_attribute_reason(entry.name);
    set_attribute(term, {entry.name, result_of(value)});
  }
  return finished(std::move(term));
}

Value build_constant(const Call& call) {
  Term term{.kind = Term::Kind::kConstant, .inputs = {call.args[0]}, .span = &call.expression.span};
  if (std::ranges::any_of(call.args, &Value::is_null)) {
    term.skipped = concat("the ", call.args[0].is_null() ? "value" : "type", " of a tensor() was null");
  } else if (call.args.size() > 1) {
    const Value& type = call.args[1];
    term.dtype = type.is(Kind::kInt) ? data_type_coded(type.as_int())
                                     : data_type_named(call.text(1)).value_or(DataType::kUndefined);
    if (term.dtype == DataType::kUndefined || name_of(term.dtype).empty()) {
      std::vector<std::string> names;
      for (int code = 1; code < kDataTypeCount; ++code) names.emplace_back(name_of(data_type_coded(code)));
      throw Error(Error::Stage::kRun, concat("there is no element type ", to_text(type)), {},
                  suggest(plain_text(type), names));
    }
  }
  return finished(std::move(term));
}

Value build_fold(const Value& operand, const SourceSpan& span) {
  const auto is_tensor = [](const Value& item) { return item.kind() >= Kind::kOpaque; };
  if (operand.is(Kind::kList) && std::ranges::any_of(operand.as_list(), is_tensor)) {
    List folded;
    for (const Value& item : operand.as_list()) folded.push_back(is_tensor(item) ? build_fold(item, span) : item);
    return Value::list(std::move(folded));
  }
  return finished({.kind = Term::Kind::kFold, .inputs = {result_of(operand)}, .span = &span});
}

Value build_input(const Value& properties, const SourceSpan& span) {
  if (!properties.is(Kind::kMap)) fail_kind("a new Input", "a map", properties);
  Term term{.kind = Term::Kind::kInput, .span = &span};
  for (const auto& [name, value] : properties.as_map().entries) term.attributes.push_back({name, value});
  return finished(std::move(term));
}

Value outputs_of(const Value& term, const Value& count) {
  if (!count.is(Kind::kInt) || count.as_int() < 0 || count.as_int() > limits::kOperatorOutputs) {
    fail_run("expected a number of outputs up to ", limits::kOperatorOutputs, ", found ", to_text(count));
  }
  const auto wanted = static_cast<std::uint32_t>(count.as_int());
  const auto check = [&](std::size_t found) {
    if (found != wanted) fail_run("expected ", counted(wanted, "tensor"), ", found ", found);
  };
  if (term.is(Kind::kList)) {
    check(term.as_list().size());
    return term;
  }
  if (term.is_null()) return Value::list(List(wanted));
  const Term* made = term.is(Kind::kOpaque) ? NewTensor::of(term).term.get() : nullptr;
  if (made == nullptr || made->outputs != 0 || made->kind == Term::Kind::kConstant ||
      made->kind == Term::Kind::kInput) {
    check(1);
    return Value::list({term});
  }
  const Value first = with_output_count(term, wanted);
  List outputs;
  for (std::uint32_t port = 0; port < wanted; ++port)
    outputs.push_back(NewTensor::make(NewTensor::of(first).term, port));
  return Value::list(std::move(outputs));
}

std::string_view skip_reason(const Value& operand) {
  return operand.is(Kind::kOpaque) ? std::string_view(NewTensor::of(operand).term->skipped) : "";
}

std::string null_attribute_reason(std::string_view name) {
  return concat("the attribute ", in_quotes(name), " was null");
}

}  // namespace onnxql
