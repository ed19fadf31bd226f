// Every clause but SET and REMOVE.

#include "engine/rewrite/row_plan.h"

#include <algorithm>

#include "base/compare.h"
#include "base/text.h"
#include "engine/eval/entities.h"
#include "storage/edit/members.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

// The operator's type decides which attributes it has, so that is set first.
bool sets_op(const Edit& edit) {
  return edit.kind == Edit::Kind::kSet && (edit.property == "op" || edit.property == "domain");
}

}  // namespace

RowPlan RowPlanner::plan(const RowEdits& row) {
  plan_ = {.skipped = row.skipped};
  drafts_.clear();
  if (!row.skipped.empty()) return std::move(plan_);
  for (const VertexId v : row.vertices) claim(v);
  try {
    for (const bool first : {true, false}) {
      for (const Edit& edit : row.edits) {
        span_ = edit.span;
        if (sets_op(edit) == first) at_place(span_, [&] { plan_edit(edit); });
      }
    }
  } catch (const Refusal& refusal) {
    return {.skipped = refusal.reason};
  }
  std::ranges::sort(plan_.operators);
  plan_.operators.erase(std::ranges::unique(plan_.operators).begin(), plan_.operators.end());
  return std::move(plan_);
}

void RowPlanner::claim(VertexId v) {
  const Vertex& vertex = model_.topology()[v];
  if (vertex.is(role::kOp) && !vertex.is(role::kConst)) plan_.operators.push_back(v);
}

void RowPlanner::add_step(std::function<void()> step) {
  plan_.steps.emplace_back([span = span_, step = std::move(step)] { at_place(span, step); });
}

TensorId RowPlanner::tensor_in(const Value& value, std::string_view clause) const {
  if (value.is(Kind::kOpaque)) fail_run(clause, " needs a tensor of the model, not one that this statement makes");
  if (!value.is_handle()) fail_run(clause, " needs a tensor, not ", kind_name(value));
  const TensorId t = tensor_of(model_.topology(), value);
  if (t == TensorId::kNone) fail_run(clause, " needs a tensor, not ", model_.mention(VertexId{value.id()}));
  return t;
}

VertexId RowPlanner::vertex_in(const Value& value, std::string_view clause) const {
  return value.is(Kind::kVertex) ? VertexId{value.id()} : model_.topology().producer(tensor_in(value, clause));
}

GraphId RowPlanner::graph_of(TensorId t) const { return model_.topology()[model_.topology().producer(t)].graph; }

Source RowPlanner::term_for(const Value& value, GraphId graph, TensorId like) {
  const Source source = terms_.plan(value, graph, like);
  if (source.kind == Source::Kind::kOmitted) throw Refusal{"its term turned out null"};
  return source;
}

void RowPlanner::plan_edit(const Edit& edit) {
  // An operator stands for its first output. If that is omitted, the target is null.
  const bool wires = edit.kind == Edit::Kind::kReplace || edit.kind == Edit::Kind::kInsertAfter;
  if (wires && edit.target.is(Kind::kVertex)) {
    const VertexId v{edit.target.id()};
    if (model_.topology()[v].is(role::kOp) && model_.topology().output(v) == TensorId::kNone) return;
  }
  switch (edit.kind) {
    case Edit::Kind::kReplace:
      plan_replace(edit);
      break;
    case Edit::Kind::kInsertAfter: {
      const TensorId t = tensor_in(edit.target, "INSERT");
      add_step([this, t, value = term_for(edit.value, graph_of(t), t)] { wiring_.insert_after(value, t); });
      break;
    }
    case Edit::Kind::kInsertBetween:
      plan_insert_between(edit);
      break;
    case Edit::Kind::kCreateInput:
      add_step([this, input = terms_.plan(edit.value, GraphId::kMain)] {
        wiring_.build(input, {GraphId::kMain, VertexId::kModel});
      });
      break;
    case Edit::Kind::kCreateOutput:
      plan_output(edit);
      break;
    case Edit::Kind::kSet:
      plan_set(edit.target, edit.property, edit.value);
      break;
    case Edit::Kind::kSetInput:
      plan_set_input(vertex_in(edit.target, "SET"), edit.other, edit.value);
      break;
    case Edit::Kind::kRemove:
      plan_set(edit.target, edit.property, {});
      break;
    case Edit::Kind::kRemoveLabel:
      plan_freeze(edit);
      break;
    case Edit::Kind::kDelete:
      plan_delete(edit);
      break;
    case Edit::Kind::kWrap:
      plan_wrap(edit);
      break;
  }
}

void RowPlanner::plan_replace(const Edit& edit) {
  const TensorId t = tensor_in(edit.target, "REPLACE");
  const VertexId producer = model_.topology().producer(t);
  const bool computed = model_.topology()[producer].is(role::kOp) && !model_.topology()[producer].is(role::kConst);
  if (computed) plan_.retired.push_back(producer);
  add_step([this, t, computed, value = term_for(edit.value, graph_of(t), t)] {
    if (computed && wiring_.was_replaced(t)) throw Refusal{kRowsOverlap};
    wiring_.replace(value, t);
  });
}

void RowPlanner::plan_insert_between(const Edit& edit) {
  const Topology& topology = model_.topology();
  const TensorId t = tensor_in(edit.target, "INSERT");
  if (edit.other.is_null()) return;
  if (!edit.other.is(Kind::kVertex) && !edit.other.is(Kind::kEdge)) {
    fail_run("INSERT ... BETWEEN needs an operator, an Output or an edge after AND, not ", kind_name(edit.other));
  }
  const VertexId reader{edit.other.id()};
  std::vector<Use> reads;
  if (edit.other.is(Kind::kEdge)) {
    const Use use{reader, edit.other.slot() == kOwnerSlot ? 0 : edit.other.slot()};
    if (topology.input(reader, use.slot) == t) reads.push_back(use);
  } else if (topology[reader].is(role::kOwnsBodies) || topology[reader].input_count <= topology.use_count(t)) {
    for_each_read_within(model_, reader, [&](Use use, TensorId read) {
      if (read == t) reads.push_back(use);
    });
  } else {
    std::ranges::copy_if(topology.uses(t), std::back_inserter(reads),
                         [&](const Use& use) { return use.reader == reader; });
  }
  if (reads.empty())
    fail_run("cannot insert between ", in_quotes(model_.name(t)), " and ", model_.mention(reader),
             ", which does not read it");
  add_step([this, t, reader, reads, value = term_for(edit.value, topology[reader].graph, t)] {
    wiring_.insert_between(value, t, reader, reads);
  });
}

void RowPlanner::plan_output(const Edit& edit) {
  if (!edit.value.is(Kind::kMap) || edit.value.as_map().find("tensor") == nullptr)
    fail_run("a new Output needs a tensor: (:Output {tensor: t})");
  std::string name;
  for (const auto& [key, value] : edit.value.as_map().entries) {
    if (key == "name" && !value.is_null() && !value.is(Kind::kString))
      fail_run("a name is a string, not ", kind_name(value));
    if (key == "name" && !value.is_null()) name = value.as_string();
    if (key == "dtype") std::ignore = with_dtype({}, value);
    if (key == "shape") std::ignore = with_shape({}, value);
    if (key != "tensor" && key != "name" && key != "dtype" && key != "shape") {
      fail_run("a new Output has a tensor, a name, a dtype and a shape, but no ", in_quotes(key));
    }
  }
  const Source value = term_for(*edit.value.as_map().find("tensor"), GraphId::kMain, TensorId::kNone);
  add_step([this, name, given = edit.value, value] {
    const TensorId t = wiring_.build(value, {GraphId::kMain, VertexId::kModel});
    aftermath_.outputs.push_back({t, name, given});
    aftermath_.outputs.back().add_if_missing(editor_);
  });
}

void Aftermath::NewOutput::add_if_missing(Editor& editor) {
  const Topology& topology = editor.model().topology();
  if (vertex != VertexId::kNone && topology.alive(vertex)) return;
  const auto returns_it = [&](const Use& use) {
    return topology[use.reader].is(role::kOutput) && (name.empty() || editor.model().detail(use.reader).name == name);
  };
  const auto uses = topology.uses(tensor);
  const auto use = std::ranges::find_if(uses, returns_it);
  vertex = use != uses.end() ? use->reader : editor.add_output(tensor, name);
}

void RowPlanner::plan_delete(const Edit& edit) {
  if (edit.target.is(Kind::kEdge)) fail_run("an edge cannot be deleted; SET n.inputs[i] = null omits an input");
  const VertexId v = vertex_in(edit.target, "DELETE");
  const Vertex& vertex = model_.topology()[v];
  const bool function = vertex.is(role::kGraph) && model_.graph_of(v).is_function();
  if (!function &&
      (!vertex.is(role::kOp | role::kInitializer | role::kInput | role::kOutput) || vertex.is(role::kBodyInput))) {
    fail_run("cannot delete ", model_.mention(v),
             ": DELETE takes an operator, an initializer, an Input, an Output or a function");
  }
  claim(v);
  plan_.retired.push_back(v);
  add_step([this, v] { editor_.remove(v); });
}

void RowPlanner::plan_wrap(const Edit& edit) {
  std::vector<VertexId> operators;
  for (const Value& item : edit.target.is(Kind::kList) ? edit.target.as_list() : List{edit.target}) {
    if (item.is_null()) continue;
    const VertexId v = vertex_in(item, "WRAP");
    if (model_.topology()[v].is(role::kInitializer)) continue;  // A function can hold none, so it is passed in.
    if (!model_.topology()[v].is(role::kOp)) fail_run("WRAP takes operators, not ", model_.mention(v));
    claim(v);
    plan_.retired.push_back(v);
    operators.push_back(v);
  }
  if (op_type(edit.function).domain().empty())
    fail_run("a function needs a domain of its own: local.", op_type(edit.function).name());
  if (!operators.empty()) add_step([this, operators, function = edit.function] { wrapper_.wrap(operators, function); });
}

}  // namespace onnxql
