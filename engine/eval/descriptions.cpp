// Pieces of a model as plain values, which outlive the model.

#include <algorithm>
#include <bit>

#include "base/compare.h"
#include "base/text.h"
#include "engine/eval/entities.h"
#include "storage/attribute.h"
#include "storage/attributes_in_effect.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

std::string_view kind_of(const Model& model, const Value& handle) {
  if (!handle.is(Kind::kVertex)) return handle.is(Kind::kTensor) ? "Tensor" : "Edge";
  const Roles roles = model.topology()[VertexId{handle.id()}].roles;
  if ((roles & role::kInput) != 0) return "Input";
  return std::countr_zero(roles) < role::kLabelCount ? role::label(std::countr_zero(roles)) : "Tensor";
}

bool is_plain(const Value& value) {
  if (value.kind() < Kind::kList) return true;
  const NestingGuard guard;
  return value.is(Kind::kList) && std::ranges::all_of(value.as_list(), is_plain);
}

}  // namespace

Value description_of(const Model& model, const Value& handle) {
  const std::string_view kind = kind_of(model, handle);
  const NumberedModel open{&model, handle.model()};
  Map map{.role = Map::Role::kDescription, .subject = handle};
  const auto add = [&](std::string_view key, const Value& of, Property property) {
    map.entries.emplace_back(key, property_of(open, of, property, "name"));
  };
  map.entries.reserve(8);
  map.entries.emplace_back("kind", Value::string(kind));
  Value typed = handle;
  if (kind == "Op") {
    const VertexId v{handle.id()};
    const OpType& op = op_type(model.topology()[v].op);
    typed = Value::handle(Kind::kTensor, handle.model(), handle.id());
    map.entries.insert(
        map.entries.end(),
        {{"op", op.name_value}, {"domain", op.domain_value}, {"name", Value::string(model.operator_name(v))}});
    add("output", typed, Property::kName);
  } else {
    add("name", handle, Property::kName);
  }
  if (kind == "Model") {
    add("path", handle, Property::kPath);
    return Value::map(std::move(map));
  }
  if (kind == "Graph") {
    add("role", handle, Property::kRole);
  } else {
    add("dtype", typed, Property::kDtype);
    add("shape", typed, Property::kShape);
  }
  if (kind == "Edge") add("slot", handle, Property::kSlot);
  add("model", vertex_value(handle.model(), VertexId::kModel), Property::kName);
  return Value::map(std::move(map));
}

Value properties_of(const Model& model, const Value& handle) {
  Map map{description_of(model, handle).as_map().entries};
  if (kind_of(model, handle) == "Op") {
    const VertexId v{handle.id()};
    std::erase_if(map.entries, [](const auto& entry) {
      return entry.first != "op" && entry.first != "domain" && entry.first != "name";
    });
    const auto add = [&](std::string_view name) {
      if (map.find(name) == nullptr) map.entries.emplace_back(name, attribute_in_effect(model, v, name));
    };
    for_each_attribute(model.attribute_records(v), [&](const Attribute& attribute) { add(attribute.name); });
    const OperatorSchema* schema = schema_of(model, v);
    for (const AttributeSchema& attribute : schema == nullptr ? std::span<const AttributeSchema>() : schema->attributes)
      add(attribute.name);
  } else {
    std::erase_if(map.entries, [](const auto& entry) { return entry.first == "kind" || entry.first == "model"; });
  }
  std::erase_if(map.entries, [](const auto& entry) { return entry.second.is_null(); });
  return Value::map(std::move(map));
}

Value described(const Value& value, const std::function<Value(const Value&)>& describe) {
  if (value.is_handle()) return describe(value);
  if (value.is(Kind::kOpaque))
    fail_run("a new tensor cannot be returned: it does not exist until its statement has run");
  if (is_plain(value) || has_role(value, Map::Role::kDescription)) return value;
  const NestingGuard guard;
  if (value.is(Kind::kMap)) {
    Map map;
    for (const auto& [key, item] : value.as_map().entries) map.entries.emplace_back(key, described(item, describe));
    return Value::map(std::move(map));
  }
  List items;
  items.reserve(value.as_list().size());
  for (const Value& item : value.as_list()) items.push_back(described(item, describe));
  return Value::list(std::move(items));
}

Value described(const Model& model, const Value& value) {
  return described(value, [&](const Value& handle) { return description_of(model, handle); });
}

void for_each_handle(const Value& value, const std::function<void(const Value&)>& each) {
  if (value.is_handle()) each(value);
  if (value.kind() < Kind::kList || value.kind() > Kind::kPath) return;
  const NestingGuard guard;
  if (value.is(Kind::kMap)) {
    for (const auto& [key, item] : value.as_map().entries) for_each_handle(item, each);
    return;
  }
  for (const Value& item : value.as_list()) for_each_handle(item, each);
}

}  // namespace onnxql
