#include <algorithm>

#include "base/text.h"
#include "engine/eval/terms.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using Clause = EditPlan::Kind;

bool holds_tensors(const Value& value) {
  return value.is(Kind::kList) && std::ranges::any_of(value.as_list(), [](const Value& item) {
           return result_of(item).kind() >= Kind::kOpaque;
         });
}

// Works out what a row asks for. Nothing changes until the statement has found all its rows.
class EditStage final : public Stage {
 public:
  EditStage(Worker& worker, const Step& step, Stage& next) : Stage(worker, &next), step_(step) {}

  // As in Cypher, a later LIMIT does not cut the edits short.
  bool push() override {
    row_ = {};
    for (const EditPlan& plan : step_.edits) {
      try {
        add(plan);
      } catch (Error& error) {
        place_error(error, plan.span);
        throw;
      }
    }
    std::vector<RowEdits>* rows = row_.edits.empty() ? nullptr : worker().run().edits;
    if (rows != nullptr) {
      add_vertices();
      rows->push_back(std::move(row_));
    }
    const std::size_t count = rows != nullptr ? rows->size() : 0;
    next().push();
    if (rows != nullptr && rows->size() == count + 1) join_last_two(*rows);
    return true;
  }

 private:
  // A row that goes on through WITH to further edits is still one row.
  static void join_last_two(std::vector<RowEdits>& rows) {
    const RowEdits rest = std::move(rows.back());
    rows.pop_back();
    RowEdits& row = rows.back();
    row.edits.append_range(rest.edits);
    if (row.skipped.empty()) row.skipped = rest.skipped;
    std::ranges::set_union(std::exchange(row.vertices, {}), rest.vertices, std::back_inserter(row.vertices));
  }

  void add_vertices() {
    for (const Slot slot : step_.slots) {
      for_each_handle(worker()[slot], [&](const Value& handle) {
        if (handle.is(Kind::kVertex)) row_.vertices.push_back(VertexId{handle.id()});
      });
    }
    std::ranges::sort(row_.vertices);
    row_.vertices.erase(std::ranges::unique(row_.vertices).begin(), row_.vertices.end());
  }

  void skip(std::string_view reason) {
    if (row_.skipped.empty()) row_.skipped = reason;
  }

  void emit(const EditPlan& plan, Edit::Kind kind, const Value& target, const Value& value = {},
            const Value& other = {}) {
    const bool creates = kind == Edit::Kind::kCreateInput || kind == Edit::Kind::kCreateOutput;
    if (target.is_null() && !creates) return;
    skip(skip_reason(value));
    row_.edits.push_back(
        {kind, result_of(target), result_of(value), result_of(other), plan.property, plan.function, &plan.span});
  }

  void add(const EditPlan& plan) {
    using enum Edit::Kind;
    const Value first = worker().evaluate(plan.args[0]);
    if (first.is_null() && plan.kind != Clause::kLet && plan.kind != Clause::kCreateInput) return;
    const Value second = plan.args.size() > 1 ? worker().evaluate(plan.args[1]) : Value();
    const Value third = plan.args.size() > 2 ? worker().evaluate(plan.args[2]) : Value();
    switch (plan.kind) {
      case Clause::kLet:
        worker()[plan.target] = first;
        break;
      case Clause::kReplace:
        pair_up(plan, kReplace, first, second);
        break;
      case Clause::kInsertAfter:
        pair_up(plan, kInsertAfter, first, second);
        break;
      case Clause::kInsertBetween:
        if (!third.is_null()) emit(plan, kInsertBetween, first, second, third);
        break;
      case Clause::kCreateInput:
        emit(plan, kCreateInput, {}, worker()[plan.target] = build_input(first, plan.span));
        break;
      case Clause::kCreateOutput:
        create_output(plan, first);
        break;
      case Clause::kSet:
        set(plan, first, second);
        break;
      case Clause::kSetInput:
        emit(plan, kSetInput, first, second, third);
        break;
      case Clause::kSetEach:
        set_each(plan, first, second);
        break;
      case Clause::kRemove:
        emit(plan, kRemove, first);
        break;
      case Clause::kRemoveLabel:
        emit(plan, kRemoveLabel, first);
        break;
      case Clause::kDelete:
        for (const Value& item : first.is(Kind::kList) ? first.as_list() : List{first}) emit(plan, kDelete, item);
        break;
      case Clause::kWrap:
        emit(plan, kWrap, has_role(first, Map::Role::kDefinition) ? *first.as_map().find("ops") : first);
        break;
    }
  }

  void pair_up(const EditPlan& plan, Edit::Kind kind, const Value& target, const Value& value) {
    if (!target.is(Kind::kList) && !holds_tensors(value)) {
      emit(plan, kind, target, value);
      return;
    }
    const List targets = target.is(Kind::kList) ? target.as_list() : List{target};
    const bool spreads = value.is(Kind::kOpaque) && NewTensor::of(value).term->outputs == 0 && targets.size() > 1;
    const Value values = spreads                 ? outputs_of(value, Value::integer(std::ssize(targets)))
                         : value.is(Kind::kList) ? value
                                                 : Value::list({value});
    if (values.as_list().size() != targets.size()) {
      fail_run("the lists differ in length: ", counted(targets.size(), "tensor"), " and ",
               counted(values.as_list().size(), "term"));
    }
    for (std::size_t i = 0; i < targets.size(); ++i) emit(plan, kind, targets[i], values.as_list()[i]);
  }

  void create_output(const EditPlan& plan, const Value& properties) {
    if (!properties.is(Kind::kMap)) fail_kind("a new Output", "a map", properties);
    Map map;
    for (const auto& [key, item] : properties.as_map().entries) {
      skip(skip_reason(item));
      map.set(key, result_of(item));
    }
    emit(plan, Edit::Kind::kCreateOutput, {}, Value::map(std::move(map)));
  }

  void set(const EditPlan& plan, const Value& target, const Value& value) {
    const bool of_operator =
        target.is(Kind::kVertex) && worker().model_of(target).topology()[VertexId{target.id()}].is(role::kOp);
    if (value.is_null() && of_operator && !is_literal_null(plan.args[1])) skip(null_attribute_reason(plan.property));
    emit(plan, Edit::Kind::kSet, target, value);
  }

  void set_each(const EditPlan& plan, const Value& target, const Value& map) {
    if (map.is_null()) return;
    if (!map.is(Kind::kMap)) fail_kind("+=", "a map", map);
    const auto set_property = [&](const Value& holder, std::string_view name, const Value& value) {
      emit(plan, Edit::Kind::kSet, holder, value);
      row_.edits.back().property = name;
    };
    const Expression& written = plan.args[0];
    const bool is_property = target.is(Kind::kMap) && written.kind == Expression::Kind::kProperty;
    const Value holder = is_property ? worker().evaluate(written.args[0]) : target;
    if (!is_property || written.property == Property::kAttrs) {
      for (const auto& [key, value] : map.as_map().entries) set_property(holder, key, value);
      return;
    }
    Map merged = target.as_map();
    for (const auto& [key, value] : map.as_map().entries) merged.set(key, value);
    set_property(holder, written.name, Value::map(std::move(merged)));
  }

  const Step& step_;
  RowEdits row_;
};

}  // namespace

StagePointer make_edit(Worker& worker, const Step& step, Stage& next) {
  return std::make_unique<EditStage>(worker, step, next);
}

}  // namespace onnxql
