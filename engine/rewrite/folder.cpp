#include "engine/rewrite/folder.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/eval/foldable.h"
#include "storage/attribute.h"
#include "storage/attribute_history.h"
#include "storage/new_operator_types.h"
#include "storage/onnx/runtime.h"
#include "storage/schemas.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace f = fields;

// Bounds memory, and keeps a session's data near the processor's caches.
constexpr std::uint64_t kBatchBytes = std::uint64_t{16} << 20U;
// The time to make a session grows faster than its graph.
constexpr std::uint64_t kBatchNodes = 128;

// ONNX Runtime has few kernels for older ones. Those operators mean the same here, or have attributes that it refuses.
constexpr int kOldestOpset = 7;

bool holds(const StoredTensor& tensor, std::int64_t number) {
  const auto width = static_cast<std::size_t>(bits_of(tensor.dtype()) / 8);
  const std::string_view wanted(reinterpret_cast<const char*>(&number), width);
  bool found = false;
  tensor.scan([&](std::string_view chunk) {
    for (std::size_t at = 0; width > 0 && at < chunk.size(); at += width) found |= chunk.substr(at, width) == wanted;
  });
  return found;
}

bool divides(const OpType& op) { return op.domain().empty() && (op.name() == "Div" || op.name() == "Mod"); }

std::string name_of_item(FoldId id) { return concat('t', index_of(id)); }

}  // namespace

FoldId Folder::request(const Source& term) {
  const FoldId id = add(term);
  if (!item(id).settled()) requested_.push_back(id);
  return id;
}

FoldId Folder::add(const Source& source) {
  switch (source.kind) {
    case Source::Kind::kExisting: {
      auto tensor = StoredTensor::of_constant(model_, source.tensor);
      if (!tensor) fail_run("fold needs constants, but ", in_quotes(model_.name(source.tensor)), " is not Const");
      return add_constant(*tensor);
    }
    case Source::Kind::kConstant:
      return add_constant(StoredTensor::of_record(model_, source.constant));
    case Source::Kind::kFolded:
      return source.fold;
    default:
      if (source.blueprint->folds.empty()) at_place(source.blueprint->span, [&] { add_operator(*source.blueprint); });
      return source.blueprint->folds[source.port];
  }
}

// A small constant is known by its content, and a large one by where it lies.
FoldId Folder::add_constant(const StoredTensor& tensor) {
  const bool small = tensor.sparse() || tensor.dtype() == DataType::kString ||
                     byte_count(tensor.elements(), tensor.dtype()) <= kInlineTensorBytes;
  if (tensor.sparse() && byte_count(tensor.elements(), tensor.dtype()) > limits::kFoldBytes) {
    fail_run("fold refuses a sparse tensor that is larger than 1 GiB when dense");
  }
  const auto [entry, added] =
      constants_.try_emplace(small ? TensorData::of(tensor).record() : std::string(tensor.record()),
                             FoldId{static_cast<std::uint32_t>(items_.size())});
  if (added) items_.push_back({.tensor = StoredTensor::of_record(model_, entry->first)});
  return entry->second;
}

void Folder::add_operator(Blueprint& blueprint) {
  if (blueprint.kind == Blueprint::Kind::kInput) fail_run("fold needs constants, but an Input is not Const");
  if (!blueprint.bodies.empty()) fail_run("fold does not evaluate bodies");
  const OpType& op = op_type(blueprint.op);
  if (is_random(op)) fail_run("fold refuses ", op.name(), ", which is random");
  Node node{.op = blueprint.op,
            .opset = blueprint.opset,
            .record = wire::select(blueprint.record, f::node::kAttribute),
            .span = blueprint.span,
            .from_model = blueprint.copy_of != VertexId::kNone};
  for_each_attribute(node.record, [&](const Attribute& attribute) {
    if (!attribute.reference.empty())
      fail_run("fold cannot know ", in_quotes(attribute.name), ", which the function's caller gives");
  });
  std::string key;
  for (const std::uint64_t number : {std::size_t{index_of(node.op)}, static_cast<std::size_t>(node.opset),
                                     blueprint.inputs.size(), blueprint.outputs.size()}) {
    wire::put_varint(key, number);
  }
  for (const Source& input : blueprint.inputs) {
    node.inputs.push_back(input.kind == Source::Kind::kOmitted ? std::nullopt : std::optional(add(input)));
    wire::put_varint(key, node.inputs.back() ? index_of(*node.inputs.back()) + 1 : 0);
  }
  for (const bool present : blueprint.outputs) key += present ? '1' : '0';
  const auto [entry, added] = node_numbers_.try_emplace(key += node.record, nodes_.size());
  if (added) {
    for (const bool present : blueprint.outputs) {
      node.outputs.push_back(present ? std::optional(FoldId{static_cast<std::uint32_t>(items_.size())}) : std::nullopt);
      if (present) items_.push_back({.node = entry->second});
    }
    nodes_.push_back(std::move(node));
  }
  nodes_[entry->second].span = blueprint.span;
  for (const auto& output : nodes_[entry->second].outputs) blueprint.folds.push_back(output.value_or(FoldId{}));
}

Facts Folder::facts(FoldId id) {
  Item& found = item(id);
  if (!found.facts) found.facts = facts_of(model_, *found.tensor);
  return *found.facts;
}

// Returns whether the sizes of its results are known.
bool Folder::infer(Node& node) {
  OperatorCall call{.op = node.op, .opset = node.opset, .attributes = node.record};
  node.bytes = 0;
  for (const auto& input : node.inputs) {
    call.inputs.push_back(input ? std::optional(facts(*input)) : std::nullopt);
    if (input && item(*input).tensor) node.bytes += bytes_to_hold(type_in(model_, facts(*input))).value_or(0);
  }
  for (const auto& output : node.outputs) call.outputs.push_back(output.has_value());
  const std::vector<Facts> inferred = facts_of(model_, call);
  const std::string name = op_type(node.op).qualified();
  std::uint64_t bytes = 0;
  bool known = true;
  for (std::size_t port = 0; port < inferred.size(); ++port) {
    if (!node.outputs[port]) continue;
    const std::string_view fault = fault_in(model_, inferred[port]);
    if (!fault.empty() && !node.from_model) fail_run("fold cannot evaluate this ", name, ": ", fault);
    const Type& type = type_in(model_, inferred[port]);
    bytes += bytes_to_hold(type).value_or(0);
    known &= bytes_to_hold(type).has_value() || type.kind == Type::Kind::kContainer;
    if (bytes > limits::kFoldBytes) fail_run("fold refuses a result past 1 GiB: ", name, " would give ", type.text());
    if (Item& output = item(*node.outputs[port]); !output.tensor) output.facts = inferred[port];
  }
  node.bytes += bytes;
  return known;
}

// What would stop the process inside ONNX Runtime. Precondition: the inputs are evaluated.
std::string Folder::hazard_in(const Node& node) {
  const auto input = [&](std::size_t slot) {
    return slot < node.inputs.size() && node.inputs[slot] ? item(*node.inputs[slot]).tensor : std::nullopt;
  };
  if (!divides(op_type(node.op))) {
    if (input(2) && holds(*input(2), 1)) fail_run("fold refuses Dropout in training mode, which is random");
    return "";
  }
  if (!input(0) || !input(1)) return "";
  if (holds(*input(1), 0)) return "fold would divide an integer by zero";
  const DataType type = input(0)->dtype();
  const bool overflows =
      is_signed_integer(type) && holds(*input(1), -1) && holds(*input(0), INT64_MIN >> (64 - bits_of(type)));
  return overflows ? "fold would overflow in an integer division" : "";
}

// ONNX Runtime crashes on odd constants in many kernels. These withstand them, and are spared a process of their own.
bool Folder::is_sturdy(const Node& node) {
  constexpr std::string_view kAlways =
      "Add Sub Mul Div Neg Reciprocal Sqrt Pow Exp Sin Cos Floor Ceil Equal Not Where Cast Identity Shape Reshape "
      "Transpose Squeeze Unsqueeze Concat Slice Gather Expand Tile Range ConstantOfShape BatchNormalization";
  constexpr std::string_view kUnlessEmpty = "ReduceMean ReduceMax ReduceMin ScatterND Min Max";
  const OpType& op = op_type(node.op);
  const auto has_elements = [&](const std::optional<FoldId>& input) {
    return input && type_in(model_, facts(*input)).elements() > 0U;
  };
  return op.domain().empty() && (lists_word(kAlways, op.name()) || (lists_word(kUnlessEmpty, op.name()) &&
                                                                    std::ranges::all_of(node.inputs, has_elements)));
}

void Folder::want(FoldId id) {
  if (!item(id).settled() && !std::exchange(item(id).wanted, true)) batch_.push_back(id);
}

// Adds what the item needs to the batch. Returns false if some of that must be evaluated first, to learn how large
// a result will be, or whether it is safe.
bool Folder::schedule(FoldId id) {
  if (item(id).settled()) return true;
  Node& node = nodes_[item(id).node];
  if (node.scheduled_in == batch_number_) return true;
  if (node.blocked_in == wave_number_) return false;
  watch::tick(16);
  bool ready = true;
  bool inputs_evaluated = true;
  std::string failure;
  if (node.opset < kOldestOpset && op_type(node.op).name() == "PRelu")
    failure = "fold cannot evaluate PRelu before opset 7";
  for (const auto& input : node.inputs) {
    if (!input) continue;
    ready &= schedule(*input);
    inputs_evaluated &= item(*input).settled();
    if (failure.empty()) failure = item(*input).failure;
  }
  if (ready && failure.empty()) {
    at_place(node.span, [&] {
      const bool sized = infer(node);
      const bool risky = (divides(op_type(node.op)) && node.outputs[0] &&
                          !is_floating(type_in(model_, facts(*node.outputs[0])).dtype)) ||
                         (op_type(node.op).name() == "Dropout" && node.inputs.size() > 2);
      ready = inputs_evaluated || (sized && !risky);
      if (ready && risky) failure = hazard_in(node);
    });
    for (const auto& input : node.inputs) {
      if (input && !ready) want(*input);
    }
  }
  if (!failure.empty()) {
    item(id).failure = failure;
    return true;
  }
  (ready ? node.scheduled_in : node.blocked_in) = ready ? batch_number_ : wave_number_;
  if (ready) batch_bytes_ += std::max(node.bytes, kBatchBytes / kBatchNodes);
  return ready;
}

void Folder::evaluate() {
  while (!requested_.empty()) {
    ++wave_number_;
    int opset = 0;
    for (const FoldId id : std::exchange(requested_, {})) {
      if (item(id).settled()) continue;
      if (std::exchange(opset, nodes_[item(id).node].opset) != opset || batch_bytes_ > kBatchBytes) flush();
      if (schedule(id)) {
        want(id);
      } else {
        requested_.push_back(id);
      }
    }
    flush();
  }
}

void Folder::flush() {
  if (!batch_.empty()) run(std::exchange(batch_, {}));
  batch_bytes_ = 0;
  ++batch_number_;
}

// A session fails as a whole, so the culprit is found by halving.
void Folder::run(std::span<const FoldId> wanted) {
  try {
    run_session(wanted);
    return;
  } catch (const Refusal& refusal) {
    if (wanted.size() == 1) {
      item(wanted[0]).failure = refusal.reason;
      return;
    }
  }
  run(wanted.first(wanted.size() / 2));
  run(wanted.subspan(wanted.size() / 2));
}

void Folder::run_session(std::span<const FoldId> wanted) {
  std::set<std::uint32_t> nodes;
  std::map<FoldId, TensorData> constants;
  for (std::vector<FoldId> stack(wanted.begin(), wanted.end()); !stack.empty();) {
    const FoldId id = stack.back();
    stack.pop_back();
    if (!item(id).failure.empty()) throw Refusal{item(id).failure};
    if (item(id).tensor) {
      if (!constants.contains(id)) constants.emplace(id, TensorData::of(*item(id).tensor));
    } else if (nodes.insert(item(id).node).second) {
      for (const auto& input : nodes_[item(id).node].inputs) {
        if (input) stack.push_back(*input);
      }
    }
  }
  // The oldest opsets with the same operators: ONNX Runtime may not know the model's own yet.
  std::map<std::string, int> opsets;
  std::string graph = wire::bytes_field(f::graph::kName, "fold");
  for (const std::uint32_t number : nodes) {
    const Node& node = nodes_[number];
    std::string record = bare_operator(node.op) + node.record;
    for (const auto& input : node.inputs) wire::put_bytes(record, f::node::kInput, input ? name_of_item(*input) : "");
    for (const auto& output : node.outputs) {
      wire::put_bytes(record, f::node::kOutput,
                      output ? name_of_item(*output) + (item(*output).tensor ? "_again" : "") : "");
    }
    wire::put_bytes(graph, f::graph::kNode, record);
    const OperatorSchema* schema = schema_at(node.op, node.opset);
    int& opset = opsets[op_type(node.op).domain()];
    opset = std::max({opset, op_type(node.op).domain().empty() ? kOldestOpset : 1,
                      schema != nullptr ? schema->since_version : node.opset});
  }
  std::vector<Session::Input> inputs;
  for (const auto& [id, data] : constants) {
    inputs.push_back(Session::Input::of(name_of_item(id), data));
    wire::put_bytes(graph, f::graph::kInput,
                    with_type(wire::bytes_field(f::value_info::kName, inputs.back().name), type_in(model_, facts(id))));
  }
  std::vector<std::string> outputs;
  for (const FoldId id : wanted) {
    wire::put_bytes(graph, f::graph::kOutput,
                    wire::bytes_field(f::value_info::kName, outputs.emplace_back(name_of_item(id))));
  }
  constexpr int kIrVersion = 10;
  std::string skeleton =
      wire::integer_field(f::model::kIrVersion, kIrVersion) + wire::bytes_field(f::model::kGraph, graph);
  for (const auto& [domain, version] : opsets) {
    wire::put_bytes(skeleton, f::model::kOpsetImport,
                    wire::bytes_field(f::opset::kDomain, domain) + wire::integer_field(f::opset::kVersion, version));
  }
  const std::string bytes = Expansion(skeleton, model_.stores()).bytes();
  std::vector<TensorData> results;
  try {
    const auto sturdy = [&](std::uint32_t number) { return is_sturdy(nodes_[number]); };
    results = Session::evaluate(bytes, inputs, outputs, !std::ranges::all_of(nodes, sturdy));
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    throw Refusal{
        concat("fold could not evaluate ", op_type(nodes_[item(wanted[0]).node].op).qualified(), ": ", error.message)};
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    Item& result = item(wanted[i]);
    if (results[i].bytes.size() > limits::kFoldBytes)
      at_place(nodes_[result.node].span, [] { fail_run("fold refuses a result past 1 GiB"); });
    result.tensor = StoredTensor::of_record(model_, editor_.keep(editor_.store(std::move(results[i]))));
    result.facts.reset();
  }
}

std::string_view Folder::result(FoldId id) const {
  const Item& found = items_[index_of(id)];
  if (!found.tensor) throw Refusal{found.failure, true};
  return found.tensor->record();
}

}  // namespace onnxql
