#include "storage/attribute.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/compare.h"
#include "base/text.h"
#include "storage/type.h"

namespace onnxql {
namespace {

namespace f = fields::attribute;
using Kind = Value::Kind;

struct Form {
  std::uint32_t field;
  AttributeType element;
  bool repeated;
  std::string_view wanted;
};

// By AttributeType.
constexpr std::array<Form, 15> kForms{{
    {0, AttributeType::kUndefined, false, "nothing"},
    {f::kFloat, AttributeType::kFloat, false, "a number"},
    {f::kInt, AttributeType::kInt, false, "an integer"},
    {f::kString, AttributeType::kString, false, "a string"},
    {f::kTensor, AttributeType::kTensor, false, "a tensor"},
    {f::kGraph, AttributeType::kGraph, false, "a body, which only another operator's attrs can give"},
    {f::kFloats, AttributeType::kFloat, true, "a list of numbers"},
    {f::kInts, AttributeType::kInt, true, "a list of integers"},
    {f::kStrings, AttributeType::kString, true, "a list of strings"},
    {f::kTensors, AttributeType::kTensor, true, "a list of tensors"},
    {f::kGraphs, AttributeType::kGraph, true, "bodies, which only another operator's attrs can give"},
    {f::kSparseTensor, AttributeType::kSparseTensor, false,
     "a sparse tensor, which only another operator's attrs can give"},
    {f::kSparseTensors, AttributeType::kSparseTensor, true,
     "sparse tensors, which only another operator's attrs can give"},
    {f::kTypeProto, AttributeType::kTypeProto, false, "a type, which only another operator's attrs can give"},
    {f::kTypeProtos, AttributeType::kTypeProto, true, "types, which only another operator's attrs can give"},
}};

const Form& form_of(AttributeType type) { return kForms[static_cast<std::size_t>(type)]; }

// With another encoding it is an unknown field. Only lists of numbers may be packed.
bool holds_elements_of(const Form& form, const wire::Field& field) {
  using enum wire::Encoding;
  const wire::Encoding single = form.element == AttributeType::kInt     ? kVarint
                                : form.element == AttributeType::kFloat ? kFixed32
                                                                        : kBytes;
  return field.number() == form.field && (field.encoding() == single || (form.repeated && field.encoding() == kBytes));
}

template <class Each>
void for_each_element(const Model& model, const wire::Field& field, AttributeType element, Each each) {
  switch (element) {
    case AttributeType::kInt:
      wire::for_each_varint(field, [&](std::uint64_t n) { each(Value::integer(static_cast<std::int64_t>(n))); });
      break;
    case AttributeType::kFloat:
      if (field.bytes.size() % sizeof(float) != 0) wire::fail_malformed();
      for (std::size_t i = 0; i < field.bytes.size() / sizeof(float); ++i)
        each(element_at(field.bytes, i, DataType::kFloat));
      break;
    case AttributeType::kString:
      each(Value::string(field.bytes));
      break;
    case AttributeType::kGraph:
      each(Value::string(wire::find_bytes(field.bytes, fields::graph::kName)));
      break;
    case AttributeType::kTypeProto:
      each(Value::string(Type::parse(field.bytes).text()));
      break;
    default:
      each(StoredTensor::of_record(model, field.bytes, element == AttributeType::kSparseTensor).value());
  }
}

bool put_element(std::string& out, const Form& form, const Value& value) {
  const bool numeric = value.is_number() || value.is(Kind::kBool);
  switch (form.element) {
    case AttributeType::kFloat:
      if (numeric) wire::put_float(out, form.field, static_cast<float>(value.as_double()));
      return numeric;
    case AttributeType::kInt:
      if (!numeric) return false;
      if (value.is(Kind::kFloat) &&
          (value.as_double() != std::trunc(value.as_double()) || std::abs(value.as_double()) >= 0x1p63))
        return false;
      wire::put_integer(out, form.field,
                        value.is(Kind::kFloat) ? static_cast<std::int64_t>(value.as_double()) : value.as_int());
      return true;
    case AttributeType::kString:
      if (value.is(Kind::kString)) wire::put_bytes(out, form.field, value.as_string());
      return value.is(Kind::kString);
    case AttributeType::kTensor:
      wire::put_bytes(out, form.field, TensorData::from_value(value, TensorData::natural_type(value, true)).record());
      return true;
    default:
      return false;
  }
}

}  // namespace

Attribute::Attribute(std::string_view record) : record(record) {
  std::uint32_t content = 0;
  for (const wire::Field& field : wire::Fields(record)) {
    if (field.is_bytes(f::kName)) {
      name = field.bytes;
    } else if (field.is_bytes(f::kReference)) {
      reference = field.bytes;
    } else if (field.is_varint(f::kType)) {
      if (const auto code = static_cast<std::uint32_t>(field.varint); code < kForms.size())
        type = static_cast<AttributeType>(code);
    } else if (content == 0) {
      content = field.number();
    }
  }
  if (type != AttributeType::kUndefined) return;
  const auto* form = std::ranges::find(kForms, content, &Form::field);
  if (form != kForms.end()) type = static_cast<AttributeType>(form - kForms.begin());
}

Value Attribute::value(const Model& model) const {
  if (!reference.empty() || type == AttributeType::kUndefined) return {};
  if (type == AttributeType::kInt)
    return Value::integer(static_cast<std::int64_t>(wire::find_varint(record, f::kInt).value_or(0)));
  const Form& form = form_of(type);
  List items;
  Value last;
  for (const wire::Field& field : wire::Fields(record)) {
    if (!holds_elements_of(form, field)) continue;
    for_each_element(model, field, form.element,
                     [&](Value element) { (form.repeated ? items.emplace_back() : last) = std::move(element); });
  }
  if (form.repeated) return Value::list(std::move(items));
  if (!last.is_null()) return last;
  // A proto3 writer leaves zeros out.
  if (type == AttributeType::kFloat) return Value::real(0, DataType::kFloat);
  return type == AttributeType::kString ? Value::string("") : Value();
}

StoredTensor Attribute::tensor(const Model& model) const {
  return StoredTensor::of_record(model, wire::find_bytes(record, form_of(type).field),
                                 type == AttributeType::kSparseTensor);
}

[[gnu::flatten]] std::optional<Attribute> find_attribute(std::string_view node_record, std::string_view name) {
  // Each field's length leads to the next, so without this the record's cache lines would arrive one after another.
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kUsualRecord = 512;
  for (std::size_t at = kCacheLine; at < std::min(node_record.size(), kUsualRecord); at += kCacheLine) {
    __builtin_prefetch(&node_record[at]);
  }
  for (const wire::Field& field : wire::Fields(node_record)) {
    if (!field.is_bytes(fields::node::kAttribute)) continue;
    for (const wire::Field& inner : wire::Fields(field.bytes)) {
      if (!inner.is_bytes(f::kName)) continue;
      if (inner.bytes == name) return Attribute(field.bytes);
      break;
    }
  }
  return std::nullopt;
}

std::string with_attribute(std::string_view node_record, std::string_view name, std::string_view record) {
  std::string attributes;
  const auto put = [&](std::string_view attribute) {
    if (!attribute.empty()) wire::put_bytes(attributes, fields::node::kAttribute, attribute);
  };
  for_each_attribute(node_record,
                     [&](const Attribute& old) { put(old.name == name ? std::exchange(record, {}) : old.record); });
  put(record);
  return wire::replace(node_record, {{fields::node::kAttribute, attributes}});
}

AttributeType natural_attribute_type(const Value& value) {
  if (!value.is(Kind::kList)) {
    return value.is(Kind::kString)  ? AttributeType::kString
           : value.is(Kind::kFloat) ? AttributeType::kFloat
                                    : AttributeType::kInt;
  }
  const auto holds = [&](Kind kind) { return std::ranges::contains(value.as_list(), kind, &Value::kind); };
  if (holds(Kind::kList)) return AttributeType::kTensor;
  return holds(Kind::kString)  ? AttributeType::kStrings
         : holds(Kind::kFloat) ? AttributeType::kFloats
                               : AttributeType::kInts;
}

std::string make_attribute(std::string_view name, AttributeType type, const Value& value) {
  const Form& form = form_of(type);
  std::string out = wire::bytes_field(f::kName, name);
  const auto put = [&](const Value& element) { return put_element(out, form, element); };
  if (form.repeated ? !value.is(Kind::kList) || !std::ranges::all_of(value.as_list(), put) : !put(value)) {
    fail_run("the attribute ", in_quotes(name), " takes ", form.wanted, ", not ", to_text(value));
  }
  wire::put_integer(out, f::kType, static_cast<int>(type));
  return out;
}

std::string make_tensor_attribute(std::string_view name, std::string_view tensor_record) {
  return wire::bytes_field(f::kName, name) + wire::bytes_field(f::kTensor, tensor_record) +
         wire::integer_field(f::kType, static_cast<int>(AttributeType::kTensor));
}

Value metadata_of(std::string_view record, std::uint32_t number) {
  Map entries;
  for (const wire::Field& field : wire::Fields(record)) {
    if (!field.is_bytes(number)) continue;
    entries.set(wire::find_bytes(field.bytes, fields::entry::kKey),
                Value::string(wire::find_bytes(field.bytes, fields::entry::kValue)));
  }
  return Value::map(std::move(entries));
}

}  // namespace onnxql
