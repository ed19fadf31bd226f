#include "engine/match/binding.h"

#include <algorithm>
#include <array>

#include "base/compare.h"
#include "base/text.h"

namespace onnxql {
namespace {

using Kind = PatternVariable::Kind;

VertexId other_end(const Model& model, Edge edge, VertexId end) {
  const VertexId source = source_of(model.topology(), edge);
  return source == end ? target_of(model, edge) : source;
}

}  // namespace

bool Binding::unify_list(Register reg, std::span<const std::uint32_t> items) {
  if (registers_[reg] != kUnset) return has(reg) && std::ranges::equal(list(reg), items);
  lists_.resize(top_.lists);
  lists_.push_back(static_cast<std::uint32_t>(items.size()));
  lists_.insert(lists_.end(), items.begin(), items.end());
  return unify(reg, std::exchange(top_.lists, lists_.size()));
}

bool Binding::has_claimed(VertexId v) const {
  return std::ranges::any_of(claims(), [&](const Claim& claim) { return claim.vertex == v && !claim.is_edge(); });
}

bool Binding::give(const PatternVariable& variable, const Value& value, const NumberedModel& open) {
  const Topology& topology = open.model->topology();
  const auto check = [&](const Value& given, bool fits) {
    constexpr std::array kWanted{"a vertex", "a tensor", "an edge", "a list of tensors"};
    if (fits) return;
    throw Error(Error::Stage::kRun,
                concat(in_quotes(variable.name), " stands for ", kWanted.at(static_cast<std::size_t>(variable.kind)),
                       " here, but holds ", kind_name(given)),
                variable.span);
  };
  const Value& piece = result_of(value);
  if (piece.is_null()) return unify(variable.reg, kNull);
  if (variable.kind == Kind::kTensors) {
    check(piece, piece.is(Value::Kind::kList));
    std::vector<std::uint32_t> tensors;
    for (const Value& item : piece.as_list()) {
      check(item, item.is_null() || item.is_handle());
      if (!item.is_null() && item.model() != open.number) return false;
      tensors.push_back(item.is_null() ? kNull : index_of(tensor_of(topology, item)));
    }
    return unify_list(variable.reg, tensors);
  }
  check(piece, variable.kind == Kind::kEdge ? piece.is(Value::Kind::kEdge) : piece.is_handle());
  if (piece.model() != open.number) return false;
  if (variable.kind == Kind::kVertex) return unify(variable.reg, index_of(vertex_of(topology, piece)));
  if (variable.kind == Kind::kEdge) {
    unify(variable.reg + 1, piece.id());
    unify(variable.reg + 2, piece.slot());
  }
  return unify(variable.reg, index_of(tensor_of(topology, piece)));
}

Value Binding::tensor(std::uint32_t id, const NumberedModel& open) const {
  const bool absent = id >= kUnset || open.model->topology()[VertexId{id}].is(role::kOmitted);
  return absent ? Value() : tensor_value(open.number, TensorId{id});
}

Value Binding::value_of(const PatternVariable& variable, const NumberedModel& open) const {
  if (variable.kind == Kind::kDefinition) return definition(variable, open);
  if (!has(variable.reg)) return {};
  List items;
  switch (variable.kind) {
    case Kind::kVertex:
      return vertex_value(open.number, vertex(variable.reg));
    case Kind::kTensor:
      return tensor(registers_[variable.reg], open);
    case Kind::kEdge:
      return has(variable.reg + 1) ? edge_value(open.number, {vertex(variable.reg + 1), registers_[variable.reg + 2]})
                                   : Value();
    case Kind::kPath:
      return path(variable, open);
    case Kind::kTensors:
      for (const std::uint32_t id : list(variable.reg)) items.push_back(tensor(id, open));
      break;
    default:
      for (const Edge edge : edges_of({.edge = variable.reg, .repeats = true}))
        items.push_back(edge_value(open.number, edge));
  }
  return Value::list(std::move(items));
}

std::vector<Edge> Binding::edges_of(const PatternArrow& arrow) const {
  if (!arrow.repeats) return {{vertex(arrow.edge + 1), registers_[arrow.edge + 2]}};
  std::vector<Edge> edges;
  const auto numbers = list(arrow.edge);
  for (std::size_t i = 0; i < numbers.size(); i += 2) edges.push_back({VertexId{numbers[i]}, numbers[i + 1]});
  return edges;
}

std::vector<VertexId> Binding::inner_vertices(const PatternArrow& arrow, const Model& model) const {
  std::vector<VertexId> inner;
  VertexId at = vertex(pattern_.nodes[arrow.left].vertex);
  for (const Edge edge : edges_of(arrow)) inner.push_back(at = other_end(model, edge, at));
  if (!inner.empty()) inner.pop_back();
  return inner;
}

Value Binding::path(const PatternVariable& variable, const NumberedModel& open) const {
  VertexId at = vertex(variable.reg);
  List steps{vertex_value(open.number, at)};
  for (const std::uint32_t index : variable.arrows) {
    const PatternArrow& arrow = pattern_.arrows[index];
    if (!has(arrow.repeats ? arrow.edge : arrow.edge + 1)) return {};
    for (const Edge edge : edges_of(arrow)) {
      at = other_end(*open.model, edge, at);
      steps.insert(steps.end(), {edge_value(open.number, edge), vertex_value(open.number, at)});
    }
  }
  return Value::path(std::move(steps));
}

Value Binding::definition(const PatternVariable& variable, const NumberedModel& open) const {
  const auto use = std::ranges::find_if(
      variable.uses, [&](const PatternVariable::Use& each) { return each.guard == kNoRegister || has(each.guard); });
  if (use == variable.uses.end()) return {};
  std::vector<VertexId> operators;
  for (const Claim& claim : claims()) {
    if (is_computed(open.model->topology()[claim.vertex]) && std::ranges::contains(use->places, claim.place))
      operators.push_back(claim.vertex);
  }
  std::ranges::sort(operators);
  operators.erase(std::ranges::unique(operators).begin(), operators.end());
  List ops;
  for (const VertexId v : operators) ops.push_back(vertex_value(open.number, v));
  Map map{.role = Map::Role::kDefinition, .subject = tensor(registers_[use->result], open)};
  for (const std::uint32_t field : use->fields)
    map.entries.emplace_back(pattern_.variables[field].name, value_of(pattern_.variables[field], open));
  if (map.find("ops") == nullptr) map.entries.emplace_back("ops", Value::list(std::move(ops)));
  return Value::map(std::move(map));
}

void Binding::add_vertices(const NumberedModel& open, List& out) const {
  for (const Claim& claim : claims()) {
    if (!claim.is_edge()) out.push_back(vertex_value(open.number, claim.vertex));
  }
  for (const PatternArrow& arrow : pattern_.arrows) {
    if (!arrow.lists_edges) continue;
    for (const VertexId v : inner_vertices(arrow, *open.model)) out.push_back(vertex_value(open.number, v));
  }
}

}  // namespace onnxql
