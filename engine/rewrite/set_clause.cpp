// SET and REMOVE. Setting what is so already is no change, so that REPEAT comes to rest.

#include <algorithm>

#include "base/compare.h"
#include "base/limits.h"
#include "base/text.h"
#include "engine/eval/entities.h"
#include "engine/rewrite/row_plan.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/inference.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

namespace f = fields;
using Kind = Value::Kind;

const std::string& text_in(const Value& value, std::string_view property) {
  if (!value.is(Kind::kString)) fail_run(property, " takes a string, not ", kind_name(value));
  return value.as_string();
}

int version_in(const Value& value) {
  if (!value.is(Kind::kInt) || value.as_int() < 1 || value.as_int() > INT32_MAX)
    fail_run("a version is an integer from 1, not ", to_text(value));
  return static_cast<int>(value.as_int());
}

// Entries of metadata_props, as field `number`. Null entries are left out.
std::string metadata_fields(const Value& value, std::uint32_t number) {
  std::string out;
  if (value.is_null()) return out;
  if (!value.is(Kind::kMap)) fail_run("metadata takes a map, not ", kind_name(value));
  for (const auto& [key, item] : value.as_map().entries) {
    if (item.is_null()) continue;
    if (item.kind() > Kind::kString) fail_run("metadata holds strings, but ", in_quotes(key), " is ", kind_name(item));
    wire::put_bytes(out, number,
                    wire::bytes_field(f::entry::kKey, key) +
                        wire::bytes_field(f::entry::kValue, item.is(Kind::kString) ? item.as_string() : to_text(item)));
  }
  return out;
}

bool says_the_same(const Model& model, const Attribute& a, const Attribute& b) {
  if (a.record == b.record) return true;
  if (a.type != b.type || !a.reference.empty() || !b.reference.empty()) return false;
  if (a.holds_tensor()) return same_tensor(a.tensor(model), b.tensor(model));
  return order(a.value(model), b.value(model)) == std::weak_ordering::equivalent;
}

bool is_same_operand(const Value& a, const Value& b) {
  if (a.is_handle() || b.is_handle()) return a.kind() == b.kind() && a.id() == b.id() && a.slot() == b.slot();
  return a.is_null() && b.is_null();
}

[[noreturn]] void fail_property(std::string_view property, std::string_view subject, std::string_view allowed) {
  fail_run("cannot set ", in_quotes(property), " of ", subject, "; what can be set there is ", allowed);
}

}  // namespace

void RowPlanner::plan_set(const Value& target, const std::string& property, const Value& value) {
  if (!target.is(Kind::kVertex)) {
    set_on_tensor(tensor_in(target, "SET"), property, value);
    return;
  }
  const VertexId v{target.id()};
  const Vertex& vertex = model_.topology()[v];
  if (vertex.is(role::kModel)) {
    set_on_model(property, value);
  } else if (vertex.is(role::kGraph)) {
    fail_run("a Graph has no property that can be set");
  } else if (vertex.is(role::kAnyOutput)) {
    set_on_port(v, property, value);
  } else if (!vertex.is(role::kOp) || (vertex.is(role::kConst) && lists_word("name value shape dtype", property))) {
    set_on_tensor(tensor_in(target, "SET"), property, value);
  } else {
    set_on_operator(v, property, value);
  }
}

void RowPlanner::set_on_tensor(TensorId t, const std::string& property, const Value& value) {
  const Topology& topology = model_.topology();
  const VertexId producer = topology.producer(t);
  if (property == "name") {
    // The name goes with the readers, if an earlier row has replaced the tensor.
    add_step([this, t, name = text_in(value, property)] {
      editor_.rename(wiring_.was_replaced(t) ? wiring_.current(t) : t, name);
    });
  } else if (property == "value" && topology[producer].is(role::kConst | role::kInitializer)) {
    set_value(producer, value);
  } else if (topology[producer].is(role::kAnyInput)) {
    set_on_port(producer, property, value);
  } else {
    bool returned = false;
    for (const Use& use : topology.uses(t)) {
      if (!topology[use.reader].is(role::kAnyOutput)) continue;
      set_on_port(use.reader, property, value);
      returned = true;
    }
    if (!returned)
      fail_property(property, concat("the tensor ", in_quotes(model_.name(t))),
                    topology[producer].is(role::kConst) ? "name and value" : "name");
  }
}

void RowPlanner::set_on_port(VertexId port, const std::string& property, const Value& value) {
  if (property == "name") {
    add_step([this, port, name = text_in(value, property)] {
      if (model_.topology().alive(port)) editor_.rename_output(port, name);
    });
    return;
  }
  if (model_.graph_of(port).is_function()) fail_property(property, "a function's input or output", "name");
  if (property != "shape" && property != "dtype")
    fail_property(property, model_.mention(port), "name, shape and dtype");
  if (type_of(model_, port).kind == Type::Kind::kContainer)
    fail_run("cannot set the ", property, " of ", model_.mention(port), ", which is no tensor");
  add_step(
      [this, port, value, change = property == "shape" ? with_shape : with_dtype, known = type_of(model_, port).dtype] {
        Type declared = Type::parse(wire::find_bytes(model_.detail(port).declared, f::value_info::kType));
        if (declared.dtype == DataType::kUndefined) declared.dtype = known;
        if (model_.topology().alive(port)) editor_.declare(port, change(declared, value));
      });
}

void RowPlanner::set_value(VertexId v, const Value& value) {
  if (value.is_null()) throw Refusal{"the value to set turned out null"};
  const TensorId t = model_.topology().output(v);
  add_step([this, v, source = terms_.plan_constant(value, model_.topology()[v].graph, t)] {
    const std::string record = terms_.constant_of(source);
    const auto present = StoredTensor::of(model_, v);
    if (present && same_tensor(*present, StoredTensor::of_record(model_, record))) return;
    editor_.set_value(v, record);
  });
}

void RowPlanner::plan_freeze(const Edit& edit) {
  if (edit.property != "Input") fail_run("only the label Input can be removed, not ", edit.property);
  const VertexId v = vertex_in(edit.target, "REMOVE");
  if (!model_.topology()[v].is(role::kInput)) return;
  if (!model_.topology()[v].is(role::kInitializer))
    fail_run("cannot freeze ", model_.mention(v), ": it has no initializer");
  add_step([this, v] {
    if (model_.topology()[v].is(role::kInput)) editor_.freeze(v);
  });
}

OperatorDraft& RowPlanner::draft_of(VertexId v) {
  const auto found = drafts_.find(v);
  return found != drafts_.end() ? found->second
                                : drafts_.emplace(v, terms_.draft_of(v, model_.topology()[v].op)).first->second;
}

void RowPlanner::set_on_operator(VertexId v, const std::string& property, const Value& value) {
  claim(v);
  plan_.settings.push_back({v, property});
  if (property == "name") {
    add_step([this, v, name = value.is_null() ? "" : text_in(value, property)] { editor_.rename_operator(v, name); });
  } else if (property == "metadata") {
    add_step([this, v, entries = metadata_fields(value, f::node::kMetadata)] {
      editor_.set_record(v, wire::replace(model_.detail(v).record, {{f::node::kMetadata, entries}}));
    });
  } else if (property == "op" || property == "domain") {
    set_op(v, property, value);
  } else if (property == "inputs") {
    if (!value.is(Kind::kList)) fail_run("inputs takes a list, not ", kind_name(value));
    const List& inputs = value.as_list();
    for (std::size_t slot = 0; slot < std::max<std::size_t>(inputs.size(), model_.topology()[v].input_count); ++slot) {
      plan_set_input(v, Value::integer(static_cast<std::int64_t>(slot)), slot < inputs.size() ? inputs[slot] : Value());
    }
  } else if (lists_word("outputs attrs parent function callee version graph model", property)) {
    fail_property(property, model_.mention(v), "an attribute, op, domain, name, inputs and metadata");
  } else {
    if (const auto written = find_attribute(model_.detail(v).record, property); written && written->holds_graphs()) {
      fail_run("cannot set or remove ", in_quotes(property), ", which holds a body");
    }
    const OperatorDraft before = draft_of(v);
    draft_of(v).put({.name = property, .value = value});
    if (value.is_null() && property == "split") draft_of(v).complete();
    set_differences(v, before, draft_of(v));
  }
}

void RowPlanner::set_op(VertexId v, const std::string& property, const Value& value) {
  const OperatorDraft before = draft_of(v);
  std::string_view domain = op_type(before.op).domain();
  std::string_view name = op_type(before.op).name();
  (property == "op" ? name : domain) = text_in(value, property);
  if (const std::size_t dot = name.rfind('.'); property == "op" && dot != std::string_view::npos) {
    domain = name.substr(0, dot);
    name.remove_prefix(dot + 1);
  }
  if (name.empty()) fail_run("an op type cannot be empty");
  const OpId op = op_id(domain, name);
  if (op == before.op) return;
  OperatorDraft& now = drafts_.insert_or_assign(v, terms_.draft_of(v, op)).first->second;
  now.record = before.record;
  now.inputs = before.inputs;
  now.respell();
  add_step([this, v, op] {
    editor_.set_op(v, op);
    editor_.note_redefined(v);
  });
  set_differences(v, before, now);
}

// As steps that leave alone what other rows set.
void RowPlanner::set_differences(VertexId v, const OperatorDraft& before, const OperatorDraft& now) {
  const auto change = [&](std::string_view name, std::string_view record) {
    plan_.settings.push_back({v, std::string(name)});
    add_step([this, v, name = std::string(name), record = std::string(record)] {
      editor_.set_record(v, with_attribute(model_.detail(v).record, name, record));
      editor_.note_redefined(v);
    });
  };
  for_each_attribute(before.record, [&](const Attribute& attribute) {
    if (!find_attribute(now.record, attribute.name)) change(attribute.name, "");
  });
  for_each_attribute(now.record, [&](const Attribute& attribute) {
    const auto written = find_attribute(before.record, attribute.name);
    if (!written || !says_the_same(model_, *written, attribute)) change(attribute.name, attribute.record);
  });
  for (std::uint32_t slot = 0; slot < std::max(before.inputs.size(), now.inputs.size()); ++slot) {
    const auto at = [&](const List& inputs) { return slot < inputs.size() ? inputs[slot] : Value(); };
    if (!is_same_operand(at(before.inputs), at(now.inputs))) set_input(v, now.schema, slot, at(now.inputs));
  }
}

void RowPlanner::plan_set_input(VertexId v, const Value& index, const Value& value) {
  const Vertex& vertex = model_.topology()[v];
  if (!vertex.is(role::kOp)) fail_run("only an operator has inputs to set, not ", model_.mention(v));
  if (!index.is(Kind::kInt)) fail_run("the index of an input is an integer, not ", kind_name(index));
  const std::int64_t slot = index.as_int() < 0 ? index.as_int() + vertex.input_count : index.as_int();
  if (slot < 0 || slot >= std::max<std::int64_t>(vertex.input_count, limits::kOperatorOutputs)) {
    fail_run(model_.mention(v), " has no input ", index.as_int());
  }
  claim(v);
  const auto draft = drafts_.find(v);
  set_input(v, draft != drafts_.end() ? draft->second.schema : schema_of(model_, v), static_cast<std::uint32_t>(slot),
            value);
}

void RowPlanner::set_input(VertexId v, const OperatorSchema* schema, std::uint32_t slot, const Value& value) {
  plan_.settings.push_back({v, std::to_string(slot)});
  add_step([this, v, slot, source = terms_.plan_input(value, v, schema, slot)] {
    const Topology& topology = model_.topology();
    const TensorId before = topology.input(v, slot);
    if (terms_.equals_constant(source, before)) return;
    editor_.set_input({v, slot}, wiring_.build(source, {topology[v].graph, v}));
    if (topology.input(v, slot) != before) editor_.note_redefined(v);
  });
}

void RowPlanner::set_on_model(const std::string& property, const Value& value) {
  if (property == "metadata") {
    add_step([this, entries = metadata_fields(value, f::model::kMetadata)] {
      editor_.set_header(wire::replace(model_.header().record, {{f::model::kMetadata, entries}}));
    });
  } else if (property == "opset") {
    add_step([this, version = version_in(value)] {
      if (version == model_.opset(GraphId::kMain, "")) return;
      aftermath_.opset = version;
      editor_.note_change(VertexId::kModel);
    });
  } else if (property == "opsets") {
    set_opsets(value);
  } else if (property == "ir_version") {
    if (version_in(value) < model_.header().ir_version) fail_run("the IR version can only be raised");
    add_step([this, version = version_in(value)] { editor_.require_ir_version(version); });
  } else {
    fail_property(property, "a Model", "metadata, opset, opsets and ir_version");
  }
}

// An import that the map leaves out is dropped, unless an operator needs it.
void RowPlanner::set_opsets(const Value& value) {
  if (!value.is(Kind::kMap)) fail_run("opsets takes a map from domains to versions, not ", kind_name(value));
  std::map<std::string, int> versions;
  for (const OpsetImport& import : model_.header().opsets) {
    if (!import.domain.empty()) versions[import.domain] = 0;
  }
  for (const auto& [domain, version] : value.as_map().entries) {
    if (canonical_domain(domain).empty()) {
      set_on_model("opset", version);
    } else if (!version.is_null()) {
      versions[domain] = version_in(version);
    }
  }
  add_step([this, versions] {
    for (const auto& [domain, version] : versions) {
      const auto in_domain = [&](const Topology::OpCount& entry) {
        return entry.count > 0 && op_type(entry.op).domain() == domain;
      };
      if (version == 0 && std::ranges::any_of(model_.topology().op_counts(), in_domain)) continue;
      editor_.set_opset(GraphId::kMain, domain, version);
      for (const auto& [op, function] : model_.details().functions) {
        if (version != 0 && model_.opset(function, domain) != 0) editor_.set_opset(function, domain, version);
      }
    }
  });
}

}  // namespace onnxql
