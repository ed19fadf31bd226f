// Properties, attributes, the fields of definitions and the types of edges: a name that can never exist is an error.

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "query/binder.h"

namespace onnxql {
namespace {

constexpr Holders kAnyVertex = holder::kOperator | holder::kPort | holder::kTensor | holder::kModel | holder::kGraph;

Holders holders_of(const StaticType& type) {
  if (type.type == ValueType::kTensor) return holder::kTensor;
  if (type.type == ValueType::kEdge) return holder::kEdge | holder::kTensor;
  return type.type != ValueType::kVertex ? 0 : type.holders != 0 ? type.holders : kAnyVertex;
}

StaticType type_of_property(const StaticType& subject, const PropertyInfo& info) {
  const Holders holders = holders_of(subject);
  if ((holders & info.holders) == 0) return {};
  StaticType type{.type = info.result, .element = info.element};
  switch (info.id) {
    case Property::kModel:
      type.holders = holder::kModel;
      type.nullable = subject.nullable;
      break;
    case Property::kConsumers:
      type.bound_list = true;
      break;
    case Property::kGraph:
    case Property::kCallee:
      type.holders = holder::kGraph;
      break;
    case Property::kProducer:
      type.type = (holders & holder::kModel) == 0 ? ValueType::kVertex : ValueType::kAny;
      break;
    case Property::kInputs:
    case Property::kOutputs:
      type.bound_list = true;
      type.element = (holders & holder::kGraph) == 0 ? ValueType::kTensor : ValueType::kAny;
      break;
    default:
      break;
  }
  // An operator may have an attribute of that name, of any type.
  return (holders & holder::kOperator) != 0 && (info.holders & holder::kOperator) == 0 ? StaticType() : type;
}

std::vector<std::string> properties_of(Holders holders) {
  std::vector<std::string> names;
  for (const PropertyInfo& info : all_properties()) {
    if ((info.holders & holders) != 0) names.emplace_back(info.name);
  }
  return names;
}

}  // namespace

Expression Binder::property(Expression subject, const std::string& name, const SourceSpan& span) {
  check_property(subject.type, name, span);
  check_field(subject, name, span);
  const PropertyInfo& info = property_named(name);
  StaticType type = type_of_property(subject.type, info);
  return {.kind = Expression::Kind::kProperty,
          .property = info.id,
          .args = {std::move(subject)},
          .name = name,
          .type = std::move(type),
          .span = span};
}

void Binder::check_property(const StaticType& type, const std::string& name, const SourceSpan& span) const {
  if (type.type == ValueType::kNewTensor) fail_bind(span, "a new tensor has no properties until its statement has run");
  const Holders holders = holders_of(type);
  if (holders == 0 || (property_named(name).holders & holders) != 0) return;
  std::vector<std::string> names = properties_of(holders);
  if ((holders & holder::kOperator) != 0) {
    check_attribute(type.ops, name, span, std::move(names));
    return;
  }
  const std::string_view what = holders == holder::kModel   ? "a Model"
                                : holders == holder::kGraph ? "a Graph"
                                                            : type_name(type.type);
  std::string hint = suggest(name, names);
  if (type.type == ValueType::kTensor && (hint.empty() || property_named(name).holders != 0))
    hint = concat("for its operator's, write .producer.", name);
  fail_bind(span,
            concat(type.type == ValueType::kVertex && (holders & holder::kPort) != 0 ? "this vertex" : what,
                   " has no property ", in_quotes(name)),
            hint);
}

void Binder::check_attribute(std::span<const OpId> ops, const std::string& name, const SourceSpan& span,
                             std::vector<std::string> others) const {
  if (ops.empty()) return;
  std::vector<std::string> attributes;
  std::vector<std::string> op_names;
  for (const OpId op : ops) {
    const auto versions = environment_.schemas().versions(op);
    if (versions.empty() || versions.back().attribute(name) != nullptr) return;
    for (const AttributeSchema& attribute : versions.back().attributes) attributes.push_back(attribute.name);
    op_names.push_back(op_type(op).qualified());
  }
  const bool reads = !others.empty();
  others.append_range(attributes);
  std::string hint = reads && (property_named(name).holders & holder::kTensor) != 0
                         ? concat("for its output's, write .outputs[0].", name)
                         : suggest(name, others);
  if (hint.empty() && !attributes.empty()) hint = concat("it has ", join(attributes, ", "));
  fail_bind(span, concat(join(op_names, "|"), " has no attribute ", in_quotes(name)), hint);
}

const Binder::Scope* Binder::fields_of(const Expression& subject) const {
  Slot slot = subject.kind == Expression::Kind::kSlot ? subject.slot : kNoSlot;
  if (const Scope* outer = subject.kind == Expression::Kind::kProperty ? fields_of(subject.args[0]) : nullptr) {
    if (std::ranges::count(*outer, subject.name, &Variable::name) == 1)
      slot = std::ranges::find(*outer, subject.name, &Variable::name)->slot;
  }
  const auto found = fields_.find(slot);
  return found == fields_.end() ? nullptr : &found->second;
}

void Binder::check_field(const Expression& subject, const std::string& name, const SourceSpan& span) const {
  const Scope* own = fields_of(subject);
  if (own == nullptr && subject.type.type != ValueType::kDefinition) return;
  std::vector<std::string> fields;
  for (const Scope& scope : fields_ | std::views::values) {
    for (const Variable& field : scope) {
      if ((own == nullptr || own == &scope) && !std::ranges::contains(fields, field.name)) fields.push_back(field.name);
    }
  }
  fields.emplace_back("ops");
  std::vector<std::string> names = fields;
  names.append_range(properties_of(holder::kTensor));
  if (std::ranges::contains(names, name)) return;
  const std::string hint = suggest(name, names);
  fail_bind(span, concat("this definition has no variable ", in_quotes(name)),
            hint.empty() ? concat("it has ", join(fields, ", "), ", and the properties of its result") : hint);
}

void Binder::check_edge_type(std::span<const OpId> readers, const syntax::Name& type) {
  const Schemas& schemas = environment_.schemas();
  if (std::ranges::any_of(readers, [&](OpId op) { return schemas.versions(op).empty(); })) readers = {};
  std::vector<std::string> inputs;
  for (const OpId op : readers.empty() ? schemas.operators() : readers) {
    for (const OperatorSchema& version : schemas.versions(op)) {
      for (const ParameterSchema& input : version.inputs) {
        if (input.name == type.text) return;
        if (!std::ranges::contains(inputs, input.name)) inputs.push_back(input.name);
      }
    }
  }
  std::vector<std::string> op_names;
  for (const OpId op : readers) op_names.push_back(op_type(op).qualified());
  std::string hint = suggest(type.text, inputs);
  if (hint.empty()) {
    hint = readers.empty() || inputs.empty()
               ? "an edge's type is a schema's name for the input; {slot: 0} goes by position"
               : concat("it has ", join(inputs, ", "));
  }
  const std::string message = concat(readers.empty() ? "no operator has an" : join(op_names, "|") + " has no",
                                     " input named ", in_quotes(type.text));
  if (!std::ranges::contains(unknown_edge_types_, message, &Error::message))
    unknown_edge_types_.emplace_back(Error::Stage::kBind, message, type.span, hint);
}

void check_label_of_tensor(const VertexTest& test, const SourceSpan& span) {
  if (!test.only_outputs()) return;
  fail_bind(span, concat("a tensor has the labels of its producer, and so never ", test.label().text()),
            concat("write t.is_output, or (t)-->(:", test.label().text(), ')'));
}

}  // namespace onnxql
