#include "storage/onnx/operator_inference.h"

#include <onnx/defs/schema.h>
#include <onnx/defs/tensor_proto_util.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "storage/onnx/inference_guards.h"

namespace onnxql {

// The protobuf form of a table's entries, parsed once.
class ProtoCache {
 public:
  template <class Proto, class Id>
  static const Proto* get(std::unordered_map<Id, Proto>& cache, Id id, const auto& serialize) {
    const auto [entry, added] = cache.try_emplace(id);
    if (!added) return &entry->second;
    std::ignore = entry->second.ParseFromString(serialize());
    if constexpr (std::same_as<Proto, onnx::TypeProto>) hide_impossible_sizes(entry->second);
    return &entry->second;
  }

  std::unordered_map<TypeId, onnx::TypeProto> types;
  std::unordered_map<ConstantId, onnx::TensorProto> constants;
  std::unordered_map<ElementsId, onnx::TensorShapeProto> elements;
};

namespace {

constexpr std::int64_t kMostTrackedElements = 128;

bool tracks_elements(const Type& type) {
  return (type.dtype == DataType::kInt64 || type.dtype == DataType::kInt32) && type.shape && type.shape->size() <= 1 &&
         type.elements().value_or(UINT64_MAX) <= kMostTrackedElements;
}

// What ONNX's inference functions see of the operator.
class Context final : public onnx::InferenceContext, public onnx::GraphInferencer {
 public:
  Context(const OperatorCall& call, TypeTable& table) : call_(call), table_(table), outputs_(call.outputs.size()) {
    if (!table.protos) table.protos = std::make_shared<ProtoCache>();
    if (!node_.ParseFromString(call.attributes)) fail_model("the file is damaged: an attribute is malformed");
    node_.set_op_type(op_type(call.op).name());
    for (const auto& input : call.inputs) node_.add_input(input ? "_" : "");
    for (const bool present : call.outputs) node_.add_output(present ? "_" : "");
  }

  [[nodiscard]] const onnx::NodeProto& node() const { return node_; }

  [[nodiscard]] const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = std::ranges::find(node_.attribute(), name, &onnx::AttributeProto::name);
    return found == node_.attribute().end() ? nullptr : &*found;
  }
  [[nodiscard]] std::size_t getNumInputs() const override { return call_.inputs.size(); }
  [[nodiscard]] const onnx::TypeProto* getInputType(std::size_t index) const override {
    const auto& input = call_.inputs.at(index);
    return input ? proto(input->type) : nullptr;
  }
  [[nodiscard]] const onnx::TensorProto* getInputData(std::size_t index) const override {
    const ConstantId id = input(index).constant;
    return id == ConstantId::kNone
               ? nullptr
               : ProtoCache::get(table_.protos->constants, id, [&] { return table_.constants[id]; });
  }
  [[nodiscard]] const onnx::TensorShapeProto* getSymbolicInput(std::size_t index) const override {
    const ElementsId id = input(index).elements;
    return id == ElementsId::kNone
               ? nullptr
               : ProtoCache::get(table_.protos->elements, id, [&] { return shape_record(table_.elements[id]); });
  }
  [[nodiscard]] const onnx::SparseTensorProto* getInputSparseData(std::size_t /*index*/) const override {
    return nullptr;
  }
  [[nodiscard]] std::size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(std::size_t index) override { return &outputs_.at(index); }

  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    body_ = name;
    return this;
  }
  std::vector<const onnx::TypeProto*> doInferencing(const std::vector<const onnx::TypeProto*>& types,
                                                    const std::vector<const onnx::TensorProto*>& /*data*/) override {
    std::vector<Facts> inputs;
    inputs.reserve(types.size());
    for (const onnx::TypeProto* type : types)
      inputs.push_back({.inferred = type == nullptr ? TypeId::kUnknown : intern(*type)});
    const auto outputs = call_.infer_body ? call_.infer_body(body_, inputs) : std::nullopt;
    if (!outputs)
      throw std::runtime_error(concat("its ", body_, " is missing, or does not take ", counted(types.size(), "input")));
    std::vector<const onnx::TypeProto*> protos;
    for (const Facts& output : *outputs) {
      protos.push_back(proto(output.type));
      met_unknown_ |= !is_known(output.type);
    }
    return protos;
  }

  [[nodiscard]] Facts input(std::size_t index) const { return call_.inputs.at(index).value_or(Facts()); }
  [[nodiscard]] TypeId intern(const onnx::TypeProto& type) const { return table_.add_record(type.SerializeAsString()); }
  [[nodiscard]] const Type& type(TypeId id) const { return table_.types[id]; }

  // Where a type is unknown, a failure of inference shows nothing.
  [[nodiscard]] bool met_unknown() const {
    return met_unknown_ ||
           std::ranges::any_of(call_.inputs, [&](const auto& facts) { return facts && !is_known(facts->type); });
  }

 private:
  [[nodiscard]] bool is_known(TypeId id) const {
    return type(id).kind == Type::Kind::kContainer || !name_of(type(id).dtype).empty();
  }
  [[nodiscard]] const onnx::TypeProto* proto(TypeId id) const {
    return ProtoCache::get(table_.protos->types, id, [&] { return type(id).record(); });
  }

  const OperatorCall& call_;
  TypeTable& table_;
  onnx::NodeProto node_;
  std::vector<onnx::TypeProto> outputs_;
  std::string body_;
  bool met_unknown_ = false;
};

// What ONNX's data propagation sees: the elements of shapes, and of what is computed from them.
class Propagation final : public onnx::DataPropagationContext {
 public:
  explicit Propagation(Context& context) : context_(context) {}

  [[nodiscard]] const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return context_.getAttribute(name);
  }
  [[nodiscard]] std::size_t getNumInputs() const override { return context_.getNumInputs(); }
  [[nodiscard]] const onnx::TypeProto* getInputType(std::size_t index) const override {
    return context_.getInputType(index);
  }
  [[nodiscard]] std::size_t getNumOutputs() const override { return context_.getNumOutputs(); }
  [[nodiscard]] const onnx::TypeProto* getOutputType(std::size_t index) const override {
    return context_.getOutputType(index);
  }

  const onnx::TensorShapeProto* getInputData(std::size_t index) override {
    if (const onnx::TensorShapeProto* symbolic = context_.getSymbolicInput(index)) return symbolic;
    const Type& type = context_.type(context_.input(index).type);
    if (!tracks_elements(type)) return nullptr;
    onnx::TensorShapeProto& elements = inputs_.emplace_back();
    if (const onnx::TensorProto* constant = context_.getInputData(index); constant == nullptr) {
      for (std::uint64_t i = 0; i < type.elements().value_or(0); ++i) elements.add_dim();
    } else if (type.dtype == DataType::kInt64) {
      for (const std::int64_t n : onnx::ParseData<std::int64_t>(constant)) elements.add_dim()->set_dim_value(n);
    } else {
      for (const std::int32_t n : onnx::ParseData<std::int32_t>(constant)) elements.add_dim()->set_dim_value(n);
    }
    return &elements;
  }
  void addOutputData(std::size_t /*index*/, onnx::TensorShapeProto&& elements) override {
    output = std::move(elements).SerializeAsString();
  }

  std::string output;

 private:
  Context& context_;
  std::deque<onnx::TensorShapeProto> inputs_;
};

ElementsId propagate(const onnx::OpSchema& schema, Context& context, const Type& output, TypeTable& table) {
  if (!tracks_elements(output)) return ElementsId::kNone;
  if (schema.Name() == "Identity" || schema.Name() == "Reshape") return context.input(0).elements;
  if (!schema.has_data_propagation_function()) return ElementsId::kNone;
  Propagation propagation(context);
  try {
    schema.GetDataPropagationFunction()(propagation);
  } catch (const std::exception&) {
    return ElementsId::kNone;
  }
  Shape elements = parse_shape(propagation.output);
  const auto overflows = [&](const Dim& dim) {
    return output.dtype == DataType::kInt32 && dim.size && !std::in_range<std::int32_t>(*dim.size);
  };
  if (elements.size() != output.elements() || std::ranges::none_of(elements, &Dim::known) ||
      std::ranges::any_of(elements, overflows)) {
    return ElementsId::kNone;
  }
  return table.elements.intern(propagation.output, [&] { return std::move(elements); });
}

// For the few operators that are defined as a function and have no inference of their own.
void infer_from_definition(const onnx::OpSchema& schema, Context& context) {
  const onnx::FunctionProto* definition = schema.HasFunction() ? schema.GetFunction() : nullptr;
  if (definition == nullptr) return;
  std::vector<onnx::TypeProto> inputs;
  for (std::size_t i = 0; i < context.getNumInputs(); ++i) {
    inputs.push_back(context.hasInput(i) ? *context.getInputType(i) : onnx::TypeProto());
  }
  std::vector<onnx::AttributeProto> attributes(context.node().attribute().begin(), context.node().attribute().end());
  for (const auto& [name, attribute] : schema.attributes()) {
    if (context.getAttribute(name) == nullptr && attribute.default_value.has_name())
      attributes.push_back(attribute.default_value);
  }
  const auto outputs = onnx::shape_inference::InferFunctionOutputTypes(*definition, inputs, attributes);
  for (std::size_t i = 0; i < std::min(outputs.size(), context.getNumOutputs()); ++i)
    *context.getOutputType(i) = outputs[i];
}

// The message of what `step` throws, without ONNX's prefixes; empty if it passes.
std::string failure_of(const auto& step) {
  try {
    step();
    return "";
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string_view message = error.what();
    message = message.substr(0, message.find('\n'));
    if (message.starts_with('[') && message.contains("] ")) message.remove_prefix(message.find("] ") + 2);
    std::string text(message);
    for (const std::string_view unnamed : {"Node () ", "Node() "}) {
      if (text.starts_with(unnamed)) text.replace(0, unnamed.size(), "it ");
    }
    return text.empty() ? "it is invalid" : text;
  }
}

}  // namespace

OperatorOutcome infer_operator(const OperatorCall& call, TypeTable& table) {
  const OpType& op = op_type(call.op);
  if (call.opset == 0)
    return {.fault = table.add_fault(concat("its domain ", in_quotes(op.domain()), " is not imported"))};
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op.name(), call.opset, op.domain());
  if (schema == nullptr) {
    const bool standard = op.domain().empty() || op.domain() == onnx::AI_ONNX_ML_DOMAIN;
    return {.fault = standard ? table.add_fault(kUnknownOperatorFault) : FaultId::kNone};
  }
  Context context(call, table);
  std::vector<std::string> faults;
  const auto note = [&](std::string fault) {
    if (!fault.empty()) faults.push_back(std::move(fault));
  };
  note(schema->Deprecated() ? concat("it is deprecated since opset ", schema->SinceVersion())
                            : failure_of([&] { schema->Verify(context.node()); }));
  OperatorOutcome outcome;
  if (has_required_parts(*schema, context.node())) {
    const std::string failure = failure_of([&] {
      if (schema->has_type_and_shape_inference_function()) {
        infer_guarded(*schema, context);
      } else {
        infer_from_definition(*schema, context);
      }
    });
    // After a failure, the element types that follow from the schema are all that holds.
    for (std::size_t i = 0; i < call.outputs.size() && !failure.empty(); ++i) context.getOutputType(i)->Clear();
    const std::string mistyped = failure_of([&] { schema->CheckInputOutputType(context); });
    if (!context.met_unknown()) note(mistyped.empty() ? failure : mistyped);
    for (std::size_t i = 0; i < call.outputs.size(); ++i)
      outcome.outputs.push_back({.inferred = context.intern(*context.getOutputType(i))});
    if (!outcome.outputs.empty() && failure.empty()) {
      outcome.outputs[0].elements = propagate(*schema, context, table.types[outcome.outputs[0].inferred], table);
    }
  }
  outcome.fault = table.add_fault(join(faults, "; "));
  return outcome;
}

}  // namespace onnxql
