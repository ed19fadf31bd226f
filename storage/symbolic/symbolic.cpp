#include "storage/symbolic/symbolic.h"

#include <algorithm>

#include "base/text.h"
#include "base/watch.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/inference.h"
#include "storage/new_operator_types.h"
#include "storage/order.h"
#include "storage/schemas.h"
#include "storage/symbolic/rules.h"

namespace onnxql {
namespace {

constexpr std::uint64_t kMostElements = 32;

// Nothing unless the elements of such a tensor are followed.
std::optional<std::size_t> followed_elements(const Type& type) {
  const bool integers =
      type.dtype == DataType::kInt64 || type.dtype == DataType::kInt32 || type.dtype == DataType::kBool;
  if (!integers || !type.shape || type.shape->size() > 1) return std::nullopt;
  const auto count = type.elements();
  return count && *count <= kMostElements ? count : std::nullopt;
}

bool refers_to_caller(std::string_view record) {
  bool refers = false;
  for_each_attribute(record, [&](const Attribute& attribute) { refers |= !attribute.reference.empty(); });
  return refers;
}

}  // namespace

// Shared by a model and its snapshots. In each revision an entry is used only once what it came from is seen to be
// unchanged, which costs far less than inferring it.
class SymbolicTypes {
 public:
  struct Entry {
    Facts facts;
    std::uint32_t depth = 0;
    // The rest is of the vertex with this number.
    std::uint32_t entered_in = 0;
    bool borrowed = false;  // It holds something of the ordinary type, so depends on that too.
    std::vector<std::uint64_t> causes;
  };

  explicit SymbolicTypes(TypeTable& table) : table_(table) {}

  static const Entry& of(const Model& model, TensorId t) {
    TypeTable& table = type_table(model);
    if (!table.symbolic) table.symbolic = std::make_shared<SymbolicTypes>(table);
    return table.symbolic->entry(model, t);
  }

 private:
  const Entry& entry(const Model& model, TensorId t) {
    model_ = &model;
    if (revision_ != model.revision()) ++pass_;
    revision_.reset();  // An exception leaves entries half done.
    if (entries_.size() < model.topology().size()) entries_.resize(model.topology().size());
    settle(model.topology().producer(t));
    revision_ = model.revision();
    return entries_[index_of(t)];
  }

  void settle(VertexId wanted) {
    if (entries_[index_of(wanted)].entered_in == pass_) return;
    std::vector<std::pair<VertexId, bool>> stack{{wanted, false}};
    while (!stack.empty()) {
      watch::tick(2);
      const auto [v, expanded] = stack.back();
      if (expanded || std::exchange(entries_[index_of(v)].entered_in, pass_) == pass_) {
        if (expanded) update(v);
        stack.pop_back();
        continue;
      }
      stack.back().second = true;
      for_each_predecessor(*model_, v, [&](VertexId earlier) {
        if (entries_[index_of(earlier)].entered_in != pass_) stack.emplace_back(earlier, false);
      });
    }
  }

  void list_causes(VertexId v, bool borrowed) {
    const Vertex& vertex = model_->topology()[v];
    const auto add = [&](const Facts& facts) {
      causes_.push_back((std::uint64_t{index_of(facts.type)} << 32U) | index_of(facts.elements));
      causes_.push_back(index_of(facts.constant));
    };
    causes_.assign({StringHash()(model_->detail(v).record), index_of(vertex.op), vertex.roles});
    if (vertex.is(role::kOp)) causes_.push_back(model_->opset(vertex.graph, op_type(vertex.op).domain()));
    for (const TensorId t : model_->topology().inputs(v))
      add(t == TensorId::kNone ? Facts() : entries_[index_of(t)].facts);
    if (vertex.op == if_) {
      for (const GraphId branch : model_->bodies(v)) {
        for (const VertexId output : model_->graph(branch).outputs) add(returned(output));
      }
    }
    for (std::uint32_t port = 0; borrowed && port < vertex.output_count; ++port)
      add(facts_of(*model_, TensorId{index_of(v) + port}));
  }

  void update(VertexId v) {
    const Vertex& vertex = model_->topology()[v];
    Entry& own = entries_[index_of(v)];
    std::uint32_t depth = 0;
    for_each_predecessor(*model_, v,
                         [&](VertexId earlier) { depth = std::max(depth, entries_[index_of(earlier)].depth); });
    if (vertex.is(role::kOp) && !vertex.is(role::kConst)) ++depth;
    for (Entry& output : std::span(&own, std::max(vertex.output_count, 1U))) output.depth = depth;
    if (vertex.is(role::kAnyOutput)) return;
    list_causes(v, own.borrowed);
    if (causes_ == own.causes) return;
    own.borrowed = false;
    if (vertex.is(role::kConst)) {
      own.facts = of_constant(v);
    } else {
      infer(v);
    }
    list_causes(v, own.borrowed);
    own.causes = causes_;
  }

  ElementsId intern(const Shape& elements) {
    return table_.elements.intern(shape_record(elements), [&] { return elements; });
  }

  Facts of_constant(VertexId v) {
    const Facts stored = facts_of(*model_, TensorId{index_of(v)});
    if (stored.constant == ConstantId::kNone) {
      // What is not stored plainly, such as a caller's attribute, may be declared with any names.
      const bool plain = table_.types[stored.inferred].sizes().has_value();
      return {.type = plain ? stored.inferred : TypeId::kUnknown};
    }
    const auto [found, added] =
        constants_.try_emplace(stored.constant, Facts{.type = stored.inferred, .constant = stored.constant});
    if (added && followed_elements(table_.types[stored.inferred])) {
      Shape elements;
      for (const Value& item : StoredTensor::of_record(*model_, table_.constants[stored.constant]).flat())
        elements.push_back(Algebra::number(item.as_int()));
      found->second.elements = intern(elements);
    }
    return found->second;
  }

  void infer(VertexId v) {
    const Vertex& vertex = model_->topology()[v];
    const std::string_view record = model_->detail(v).record;
    const bool has_rules = vertex.is(role::kOp) && !vertex.is(role::kOwnsBodies) && schema_of(*model_, v) != nullptr &&
                           !refers_to_caller(record);
    std::span<const Facts> inferred;
    if (has_rules) {
      const std::string attributes = wire::select(record, fields::node::kAttribute);
      inferred =
          outcome_of(OperatorCall::of(*model_, v, attributes, [&](TensorId t) { return entries_[index_of(t)].facts; }));
    }
    for (std::uint32_t port = 0; port < vertex.output_count; ++port) {
      const TensorId t{index_of(v) + port};
      Facts facts = port < inferred.size() ? inferred[port] : Facts();
      if (vertex.op == if_) {
        facts.type = type_of_branches(v, port);
      } else if (port == 0 && !has_rules && vertex.is(role::kOp)) {
        facts.type = runtime_operator_type(v);
      }
      if (!table_.types[facts.type].shape) {
        entries_[index_of(v)].borrowed = true;
        // What is declared there may be what one traced run happened to have.
        facts.type = borrowed_type(t, has_rules || vertex.is(role::kBodyInput | role::kOwnsBodies));
      }
      entries_[index_of(t)].facts = with_own_symbols(t, facts);
    }
  }

  [[nodiscard]] Facts returned(VertexId output) const {
    const TensorId t = model_->topology().input(output, 0);
    return t == TensorId::kNone ? Facts() : entries_[index_of(t)].facts;
  }

  TypeId type_of_branches(VertexId v, std::uint32_t port) {
    std::optional<Type> common;
    for (const GraphId branch : model_->bodies(v)) {
      const std::vector<VertexId>& outputs = model_->graph(branch).outputs;
      const Type& type = table_.types[port < outputs.size() ? returned(outputs[port]).type : TypeId::kUnknown];
      if (!common) common = type;
      if (!type.shape || !common->shape || type.shape->size() != common->shape->size()) return TypeId::kUnknown;
      for (std::size_t axis = 0; axis < type.shape->size(); ++axis) {
        if ((*type.shape)[axis] != (*common->shape)[axis]) (*common->shape)[axis] = {};
      }
    }
    return common ? table_.add(*common) : TypeId::kUnknown;
  }

  // ONNX has no schema for what ONNX Runtime's optimizer and quantizer write, and these lie on a model's main path.
  TypeId runtime_operator_type(VertexId v) {
    const OpType& op = op_type(model_->topology()[v].op);
    const TensorId input = model_->topology().input(v, 0);
    if ((!op.domain().empty() && op.domain() != "com.microsoft") || input == TensorId::kNone) return TypeId::kUnknown;
    const TypeId same = entries_[index_of(input)].facts.type;
    if (lists_word("LayerNormalization SimplifiedLayerNormalization SkipLayerNormalization "
                   "SkipSimplifiedLayerNormalization Gelu FastGelu BiasGelu QuickGelu",
                   op.name()))
      return same;
    Type type = table_.types[same];
    const auto columns = find_attribute(model_->detail(v).record, "N");
    const Value count = columns ? columns->value(*model_) : Value();
    if (!lists_word("MatMulNBits MatMulBnb4", op.name()) || !type.shape || type.shape->empty() ||
        !count.is(Value::Kind::kInt))
      return TypeId::kUnknown;
    type.shape->back() = Algebra::number(count.as_int());
    return table_.add(type);
  }

  TypeId borrowed_type(TensorId t, bool rank_only) {
    Type type = type_of(*model_, t);
    if (!type.shape) return type.kind == Type::Kind::kTensor ? table_.add(type) : TypeId::kUnknown;
    const bool input = model_->topology()[model_->topology().producer(t)].is(role::kInput);
    for (std::size_t axis = 0; axis < type.shape->size(); ++axis) {
      Dim& dim = (*type.shape)[axis];
      if (rank_only || !dim.size)
        dim = algebra_.variable(concat("size ", index_of(t), ' ', axis), true, input ? dim.symbol : "");
    }
    return table_.add(type);
  }

  // What is still unknown may depend on the data, so it is equal only to itself.
  Facts with_own_symbols(TensorId t, Facts facts) {
    const auto fill = [&](Shape dims, std::string_view what) {
      for (std::size_t i = 0; i < dims.size(); ++i) {
        if (!dims[i].known()) dims[i] = algebra_.variable(concat(what, ' ', index_of(t), ' ', i), what == "size");
      }
      return dims;
    };
    const Type& type = table_.types[facts.type];
    if (type.shape && !std::ranges::all_of(*type.shape, &Dim::known))
      facts.type = table_.add(Type::tensor(type.dtype, fill(*type.shape, "size")));
    if (const auto count = followed_elements(type)) {
      const Shape& elements = table_.elements[facts.elements];
      if (elements.empty() || !std::ranges::all_of(elements, &Dim::known))
        facts.elements = intern(fill(elements.empty() ? Shape(*count) : elements, "element"));
    }
    return facts;
  }

  std::span<const Facts> outcome_of(const OperatorCall& call) {
    std::string key;
    call.append_key(key);
    if (const auto found = outcomes_.find(key); found != outcomes_.end()) return found->second;
    // ONNX would take a computed element for a size, even one that may be -1.
    OperatorCall plain = call;
    for (auto& input : plain.inputs) {
      if (input) input->elements = ElementsId::kNone;
    }
    std::vector<Facts> outputs;
    bool valid = true;
    for (const Facts& output : facts_of(*model_, plain)) {
      outputs.push_back({.type = without_foreign_symbols(output.type)});
      valid &= output.fault == FaultId::kNone;
    }
    if (valid && !outputs.empty() && op_type(call.op).domain().empty())
      refine({*model_, table_, call, algebra_}, outputs[0]);
    return outcomes_.emplace(std::move(key), std::move(outputs)).first->second;
  }

  // For operators that are defined as functions, ONNX makes up names.
  TypeId without_foreign_symbols(TypeId id) {
    Type type = table_.types[id];
    if (type.kind == Type::Kind::kContainer) return TypeId::kUnknown;
    if (!type.shape || std::ranges::all_of(*type.shape, [&](const Dim& dim) { return algebra_.owns(dim); })) return id;
    return table_.add(Type::tensor(type.dtype, Shape(type.shape->size())));
  }

  void refine(const Operands& operands, Facts& output) {
    Type type = table_.types[output.type];
    if (auto sizes = symbolic_sizes(operands); sizes && (!type.shape || type.shape->size() == sizes->size())) {
      for (std::size_t axis = 0; type.shape && axis < sizes->size(); ++axis) {
        if (!(*sizes)[axis].known()) (*sizes)[axis] = (*type.shape)[axis];
      }
      type = Type::tensor(type.dtype, std::move(sizes));
      output.type = table_.add(type);
    }
    const auto count = followed_elements(type);
    if (!count) return;
    const Shape elements = symbolic_elements(operands, type.dtype, *count);
    const auto overflows = [&](const Dim& dim) {
      return type.dtype == DataType::kInt32 && !std::in_range<std::int32_t>(dim.size.value_or(0));
    };
    if (elements.size() != *count || std::ranges::any_of(elements, overflows)) return;
    output.elements = intern(elements);
    if (type.dtype == DataType::kBool ||
        !std::ranges::all_of(elements, [](const Dim& dim) { return dim.size.has_value(); }))
      return;
    TensorData data = TensorData::from_value(shape_value(elements), type.dtype);
    data.dims = type.sizes().value_or(data.dims);
    std::string constant = data.record();
    output.constant = table_.constants.intern(constant, [&] { return constant; });
  }

  const OpId if_ = op_id("If");
  TypeTable& table_;
  const Model* model_ = nullptr;
  std::optional<std::uint64_t> revision_;
  std::uint32_t pass_ = 0;
  std::vector<Entry> entries_;
  std::vector<std::uint64_t> causes_;
  Algebra algebra_;
  StringMap<std::vector<Facts>> outcomes_;
  std::unordered_map<ConstantId, Facts> constants_;
};

const Shape* symbolic_shape(const Model& model, TensorId t) {
  const auto& shape = type_table(model).types[SymbolicTypes::of(model, t).facts.type].shape;
  return shape ? &*shape : nullptr;
}

const Shape* symbolic_value(const Model& model, TensorId t) {
  const Facts facts = SymbolicTypes::of(model, t).facts;
  const TypeTable& table = type_table(model);
  const Shape& elements = table.elements[facts.elements];
  return followed_elements(table.types[facts.type]) == elements.size() ? &elements : nullptr;
}

std::uint32_t depth_of(const Model& model, TensorId t) { return SymbolicTypes::of(model, t).depth; }

}  // namespace onnxql
