#include <algorithm>

#include "engine/match/machine.h"
#include "storage/inference.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

// Whether nested lists have these dimensions, as far as their first items tell.
bool has_dimensions(const Value& value, std::span<const std::int64_t> dims) {
  if (!value.is(Value::Kind::kList)) return dims.empty();
  const List& items = value.as_list();
  return !dims.empty() && std::ssize(items) == dims[0] && (items.empty() || has_dimensions(items[0], dims.subspan(1)));
}

template <class T>
bool has_duplicates(std::vector<T>& items) {
  std::ranges::sort(items);
  return std::ranges::adjacent_find(items) != items.end();
}

}  // namespace

bool Machine::constant(const Instruction& in) const {
  if (!binding_.has(in.from) || !(*topology_)[binding_.vertex(in.from)].is(role::kConst)) return false;
  const TensorId t{binding_[in.from]};
  const auto stored = StoredTensor::of_constant(*open_->model, t);
  const Value& wanted = in.term->value;
  if (!stored) return false;
  if (wanted.is(Value::Kind::kList))
    return has_dimensions(wanted, stored->dims()) && equals(stored->value(), wanted) == true;
  return stored->elements() == 1 && equals(stored->flat()[0], wanted) == true &&
         (stored->dims().empty() || fits_rank(t, stored->dims().size(), in.to));
}

// One element is a number only where it does not raise the rank of the result.
bool Machine::fits_rank(TensorId t, std::size_t rank, Register call) const {
  const auto fits_beside = [&](VertexId reader) {
    const auto inputs = topology_->inputs(reader);
    const auto first = std::ranges::find(inputs, t);
    return first != inputs.end() && std::ranges::any_of(inputs, [&](const TensorId& other) {
             if (&other == &*first) return false;
             const auto& shape = type_of(*open_->model, other).shape;
             return shape && shape->size() >= rank;
           });
  };
  if (call != kNoRegister && binding_.has(call)) return fits_beside(binding_.vertex(call));
  return std::ranges::any_of(binding_.claims(), fits_beside, &Binding::Claim::vertex);
}

void Machine::publish(std::span<const std::uint32_t> variables) {
  for (const std::uint32_t index : variables) {
    const PatternVariable& variable = search_.pattern.variables[index];
    evaluator_[variable.slot] = binding_.value_of(variable, *open_);
  }
}

// A condition runs before the match is whole. If it cannot be evaluated, that counts only once all else has matched.
bool Machine::check(const Instruction& in) {
  const PatternCondition& condition = search_.pattern.conditions[in.index];
  publish(condition.variables);
  try {
    return evaluator_.holds(condition.expression);
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped) throw;
    if (!binding_.has(search_.fault)) fault_ = std::current_exception();
    binding_.unify(search_.fault, 1);
    return !settings_.tolerant;
  }
}

// Tries a condition with `v` as its one variable. An error is left for `check` to report.
bool Machine::may_hold(const PatternCondition& condition, VertexId v) {
  evaluator_[search_.pattern.variables[condition.variables[0]].slot] = vertex_value(open_->number, v);
  try {
    return evaluator_.holds(condition.expression);
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped) throw;
    return true;
  }
}

bool Machine::apart() const {
  std::vector<VertexId> operators;
  std::vector<Edge> edges;
  for (const Binding::Claim& claim : binding_.claims()) {
    if (claim.is_edge()) edges.push_back({claim.vertex, claim.slot});
    if (!claim.is_edge() && !std::ranges::contains(operators, claim.vertex)) operators.push_back(claim.vertex);
  }
  for (const PatternArrow& arrow : search_.pattern.arrows) {
    if (!arrow.lists_edges) continue;
    edges.append_range(binding_.edges_of(arrow));
    operators.append_range(binding_.inner_vertices(arrow, *open_->model));
  }
  std::erase_if(operators, [&](VertexId v) { return !is_computed((*topology_)[v]); });
  return !has_duplicates(operators) && !has_duplicates(edges);
}

// A node of an arrow pattern is a root if the pattern goes no further from it.
bool Machine::is_root(const Binding::Claim& claim) const {
  const auto is_this = [&](const PatternTerm* root) {
    return binding_.has(root->tensor) && topology_->producer(TensorId{binding_[root->tensor]}) == claim.vertex;
  };
  if (std::ranges::any_of(search_.roots, is_this)) return true;
  return std::ranges::contains(search_.pattern.nodes, claim.place, &PatternNode::vertex) &&
         for_each_edge_from(*open_->model, claim.vertex,
                            [&](Edge /*edge*/, VertexId reader) { return !binding_.has_claimed(reader); });
}

std::vector<TensorId> Machine::exposed() {
  std::vector<TensorId> tensors;
  publish(search_.pattern.exposing_variables);
  for (const Expression& expression : search_.pattern.exposing) {
    const Value value = evaluator_.evaluate(expression);
    for_each_handle(result_of(value), [&](const Value& handle) {
      if (handle.model() == open_->number) tensors.push_back(tensor_of(*topology_, handle));
    });
  }
  return tensors;
}

std::optional<Use> Machine::leak() {
  const std::vector<TensorId> exempt = exposed();
  std::optional<Use> found;
  for (const Binding::Claim& claim : binding_.claims()) {
    if (claim.is_edge() || !is_computed((*topology_)[claim.vertex]) || is_root(claim)) continue;
    for_each_edge_from(*open_->model, claim.vertex, [&](Edge edge, VertexId reader) {
      const bool inside = (*topology_)[reader].is(role::kOp) && binding_.has_claimed(reader);
      if (!inside && !std::ranges::contains(exempt, tensor_on(*topology_, edge))) found = edge;
      return !found;
    });
    if (found) break;
  }
  return found;
}

}  // namespace onnxql
