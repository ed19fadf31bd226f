#include "engine/rewrite/operator_draft.h"

#include <algorithm>
#include <cctype>

#include "base/compare.h"
#include "base/text.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/attributes_in_effect.h"
#include "storage/edit/editor.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

bool is_single(AttributeType type) {
  return type == AttributeType::kInt || type == AttributeType::kFloat || type == AttributeType::kString;
}

bool same(const Value& a, const Value& b) { return equals(a, b).value_or(false); }

// A type's name where its code is wanted, and the other way round for Cast before opset 6.
Value as_type(const Value& value, AttributeType wanted) {
  const auto type = value.is(Kind::kString) ? data_type_named(ascii_lower(value.as_string()))
                    : value.is(Kind::kInt)  ? std::optional(data_type_coded(value.as_int()))
                                            : std::nullopt;
  if (!type && value.is(Kind::kString)) fail_run("there is no element type ", in_quotes(value.as_string()));
  if (!type || wanted != AttributeType::kString)
    return value.is(Kind::kString) ? Value::integer(static_cast<int>(*type)) : value;
  std::string name(name_of(*type));
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return Value::string(name);
}

// The type with which the model's function `op` uses an attribute of its callers.
AttributeType type_in_function(const Model& model, OpId op, std::string_view name) {
  AttributeType type = AttributeType::kUndefined;
  const auto function = model.details().functions.find(op);
  if (function == model.details().functions.end()) return type;
  for (const VertexId v : model.graph(function->second).members) {
    for_each_attribute(model.detail(v).record, [&](const Attribute& attribute) {
      if (attribute.reference == name) type = attribute.type;
    });
  }
  return type;
}

bool is_prose_default(const ProseDefault& prose, const Value& value) {
  switch (prose.rule) {
    case DefaultRule::kSpatialOnes:
    case DefaultRule::kOnePerStart:
      return value.is(Kind::kList) &&
             std::ranges::all_of(value.as_list(), [](const Value& item) { return same(item, Value::integer(1)); });
    case DefaultRule::kZero:
    case DefaultRule::kHasTrainingOutputs:
      return same(value, Value::integer(0));
    case DefaultRule::kText:
      return same(value, Value::string(prose.text));
    default:
      return false;
  }
}

}  // namespace

OperatorDraft::OperatorDraft(const Model& model, GraphId graph, OpId op, std::string record, List inputs,
                             ConstantOf constant_of)
    : op(op),
      opset(model.opset(graph, op_type(op).domain())),
      record(std::move(record)),
      inputs(std::move(inputs)),
      model_(&model),
      constant_of_(std::move(constant_of)) {
  if (opset == 0) opset = std::max(model.opset(GraphId::kMain, op_type(op).domain()), 1);
  schema = schema_at(op, opset);
  const auto versions = onnx_schemas().versions(op);
  // A graph from another framework may have an operator of its own by that name.
  if (schema != nullptr || versions.empty() || model.origin().topology().count(op) > 0) return;
  throw Error(Error::Stage::kModel,
              concat(op_type(op).qualified(), " needs opset ", versions.front().since_version,
                     ", but the model has opset ", opset),
              {}, concat("convert the model first: MATCH (m:Model) SET m.opset = ", versions.front().since_version));
}

Value OperatorDraft::as_literal(const Value& value, AttributeType type) const {
  if (!is_tensor_operand(value)) return value;
  const std::string constant = constant_of_(value);
  const StoredTensor tensor = StoredTensor::of_record(*model_, constant);
  List items = tensor.flat();
  return is_single(type) && items.size() == 1 ? items[0] : Value::list(std::move(items));
}

void OperatorDraft::put(const TermAttribute& attribute) {
  const OpType& type = op_type(op);
  const std::string_view name = spelling_at(type, schema, attribute.name);
  const AttributeSchema* entry = schema != nullptr ? schema->attribute(name) : nullptr;
  const auto written = attribute.copied_from == VertexId::kNone
                           ? std::nullopt
                           : find_attribute(model_->detail(attribute.copied_from).record, attribute.name);
  if (written && (entry == nullptr || !written->reference.empty() ||
                  (entry->writable && entry->input < 0 && entry->type == written->type && name == written->name) ||
                  model_->topology()[attribute.copied_from].op == op)) {
    record = with_attribute(record, written->name, written->record);
    return;
  }
  const bool was_written = find_attribute(record, name).has_value();
  if (attribute.value.is_null() || (entry != nullptr && (entry->input >= 0 || !entry->writable))) {
    if (was_written) record = with_attribute(record, name, "");
  }
  if (entry != nullptr && entry->input >= 0) {
    put_input(*entry, attribute.value);
  } else if (attribute.value.is_null()) {
    return;
  } else if (entry != nullptr && !entry->writable) {
    check_absent(*entry, as_literal(attribute.value, entry->type));
  } else if (entry == nullptr && schema != nullptr && !was_written && !name.starts_with("__")) {
    std::vector<std::string> names;
    for (const AttributeSchema& candidate : schema->attributes) names.push_back(candidate.name);
    throw Error(Error::Stage::kRun, concat(type.qualified(), " has no attribute ", in_quotes(name)), {},
                suggest(name, names));
  } else {
    put_record(name, entry, attribute.value);
  }
}

void OperatorDraft::put_input(const AttributeSchema& entry, const Value& value) {
  const auto slot = static_cast<std::size_t>(entry.input);
  if (value.is_null() && slot >= inputs.size()) return;
  if (inputs.size() <= slot) inputs.resize(slot + 1);
  inputs[slot] = value;
  if (value.is_null() || is_tensor_operand(value)) return;
  std::ignore = make_attribute(entry.name, entry.type, value);  // It must be fit to be one.
  // Where no operand tells the type, the attribute's own counts.
  if (entry.type == AttributeType::kFloat && value.is(Kind::kInt) && std::in_range<std::int32_t>(value.as_int()))
    inputs[slot] = Value::real(value.as_double());
  if (entry.name == "split") record = with_attribute(record, "num_outputs", "");  // They exclude each other.
  if (op_type(op).name() == "TopK") inputs[slot] = Value::list({value});
}

void OperatorDraft::put_record(std::string_view name, const AttributeSchema* entry, const Value& given) {
  const OpType& type = op_type(op);
  if (is_tensor_operand(given) && (entry == nullptr || entry->type == AttributeType::kTensor)) {
    record = with_attribute(record, name, make_tensor_attribute(name, constant_of_(given)));
    return;
  }
  AttributeType wanted = entry != nullptr ? entry->type : natural_attribute_type(given);
  Value value = as_literal(given, wanted);
  if (entry != nullptr && names_a_type(type, name)) value = as_type(value, wanted);
  if (entry != nullptr && type.name() == "ConstantOfShape" && !value.is(Kind::kList)) value = Value::list({value});
  // Without a schema, what the file has tells whether whole numbers are meant as floats.
  if (entry == nullptr) {
    const auto before = find_attribute(record, name);
    const AttributeType meant = before ? before->type : type_in_function(*model_, op, name);
    const bool single = meant == AttributeType::kFloat && wanted == AttributeType::kInt;
    if (single || (meant == AttributeType::kFloats && wanted == AttributeType::kInts)) wanted = meant;
  }
  record = with_attribute(record, name, make_attribute(name, wanted, value));
}

// This version has no such attribute, which is fine if it behaves as the attribute says.
void OperatorDraft::check_absent(const AttributeSchema& entry, const Value& given) {
  const OpType& type = op_type(op);
  const Value value = given.is(Kind::kBool) ? Value::integer(given.as_int()) : given;
  const ProseDefault* prose = find_prose_default(type, entry.name, opset);
  if (prose != nullptr ? is_prose_default(*prose, value) : same(value, entry.default_value)) return;
  if (entry.name == "num_outputs" && value.is(Kind::kInt) && (outputs == 0 || outputs == value.as_int())) {
    outputs = static_cast<std::uint32_t>(std::clamp<std::int64_t>(value.as_int(), 1, UINT32_MAX));
    return;
  }
  const auto versions = onnx_schemas().versions(op);
  const auto later = std::ranges::find_if(versions, [&](const OperatorSchema& version) {
    return version.since_version > opset && version.attribute(entry.name)->writable;
  });
  if (later == versions.end())
    fail_model(type.qualified(), " has no attribute ", in_quotes(entry.name), " any more at opset ", opset);
  fail_model(type.qualified(), " with ", entry.name, " = ", to_text(value), " needs opset ", later->since_version,
             ", but the model has opset ", opset);
}

void OperatorDraft::respell() {
  if (schema == nullptr) return;
  for_each_attribute(std::string(record), [&](const Attribute& attribute) {
    const AttributeSchema* entry = schema->attribute(attribute.name);
    if (entry != nullptr && entry->input >= 0 && attribute.reference.empty()) {
      put({.name = entry->name, .value = attribute.value(*model_)});
    }
  });
  const OperatorSchema& newest = onnx_schemas().versions(op).back();
  for (std::size_t slot = inputs.size(); slot-- > 0 && schema->input(slot) == nullptr;) {
    const auto moved = std::ranges::find(newest.attributes, static_cast<int>(slot), &AttributeSchema::input);
    if (moved == newest.attributes.end() || schema->attribute(moved->name)->input >= 0) break;
    const Value value = std::exchange(inputs[slot], {});
    inputs.pop_back();
    if (value.is_null()) continue;
    const bool boxed = is_single(moved->type) && value.is(Kind::kList) && value.as_list().size() == 1;
    put({.name = moved->name, .value = boxed ? value.as_list()[0] : value});
  }
}

void OperatorDraft::complete() {
  const OpType& type = op_type(op);
  if (schema == nullptr || !type.domain().empty()) return;
  if (type.name() == "Resize") {  // At opsets 11 and 12, empty tensors stand for inputs that are not given.
    for (std::size_t slot = 1; slot < inputs.size() && slot < schema->inputs.size(); ++slot) {
      if (inputs[slot].is_null() && !schema->inputs[slot].optional) inputs[slot] = Value::list({});
    }
  }
  if (type.name() != "Split") return;
  const bool has_sizes = inputs.size() > 1 && !inputs[1].is_null();
  const auto count = find_attribute(record, "num_outputs");
  const auto listed = find_attribute(record, "split");
  const Value said = has_sizes ? inputs[1] : count ? count->value(*model_) : listed ? listed->value(*model_) : Value();
  if (outputs == 0 && said.is(Kind::kList)) outputs = said.as_list().size();
  if (outputs == 0 && said.is(Kind::kInt))
    outputs = static_cast<std::uint32_t>(std::clamp<std::int64_t>(said.as_int(), 1, UINT32_MAX));
  if (schema->attribute("num_outputs")->writable && !has_sizes && !count && outputs > 0)
    put({.name = "num_outputs", .value = Value::integer(outputs)});
}

}  // namespace onnxql
