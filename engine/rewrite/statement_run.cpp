#include "engine/rewrite/statement_run.h"

#include <algorithm>

#include "base/text.h"
#include "base/watch.h"
#include "engine/rewrite/opset_change.h"
#include "engine/rewrite/row_plan.h"
#include "storage/inference.h"

namespace onnxql {
namespace {

// What earlier rows did to operators.
class Changes {
 public:
  [[nodiscard]] bool conflict_with(const RowPlan& row) const {
    for (const VertexId v : row.operators) {
      if (retired_.contains(v)) return true;
      const auto keys = set_.find(v);
      if (keys == set_.end()) continue;
      bool sets = false;
      for (const auto& [vertex, key] : row.settings) {
        if (vertex == v && keys->second.contains(key)) return true;
        sets |= vertex == v;
      }
      if (!sets || std::ranges::contains(row.retired, v)) return true;
    }
    return false;
  }

  void add(const RowPlan& row) {
    retired_.insert(row.retired.begin(), row.retired.end());
    for (const auto& [vertex, key] : row.settings) set_[vertex].insert(key);
  }

 private:
  std::unordered_set<VertexId> retired_;
  std::unordered_map<VertexId, std::unordered_set<std::string>> set_;
};

std::vector<std::size_t> order_of(std::span<const RowEdits> rows, Editor& editor) {
  // Operators that no edge orders come as the file has them.
  std::vector<std::tuple<std::uint64_t, VertexId, std::size_t>> keys;
  keys.reserve(rows.size());
  for (const RowEdits& row : rows) {
    std::pair<std::uint64_t, VertexId> last{0, VertexId::kModel};
    for (const VertexId v : row.vertices) {
      if (editor.model().topology()[v].is(role::kOp)) last = std::max(last, {editor.rank(v), v});
    }
    for (const Edit& edit : last.second == VertexId::kModel ? row.edits : std::span<const Edit>()) {
      if (!edit.target.is(Value::Kind::kTensor)) continue;
      const VertexId v = editor.model().topology().producer(TensorId{edit.target.id()});
      last = std::max(last, {editor.rank(v), v});
    }
    keys.emplace_back(last.first, last.second, keys.size());
  }
  std::ranges::sort(keys);
  std::vector<std::size_t> order;
  order.reserve(keys.size());
  for (const auto& key : keys) order.push_back(std::get<2>(key));
  return order;
}

// A new output has the type that its tensor has once the statement is done.
void declare_outputs(const Aftermath& aftermath, std::uint32_t first_new, Editor& editor) {
  std::vector<std::pair<VertexId, Type>> types;
  for (const auto& [tensor, name, given, output] : aftermath.outputs) {
    if (index_of(output) < first_new) continue;
    Type type = type_of(editor.model(), output);
    if (const Value* dtype = given.as_map().find("dtype"); dtype != nullptr && !dtype->is_null())
      type = with_dtype(type, *dtype);
    if (const Value* shape = given.as_map().find("shape"); shape != nullptr && !shape->is_null())
      type = with_shape(type, *shape);
    types.emplace_back(output, std::move(type));
  }
  for (const auto& [output, type] : types) editor.declare(output, type);
  if (!types.empty()) editor.commit();
}

void change_opset(Editor& editor, Folder& folder, int target) {
  while (const auto rows = step_towards_opset(editor, target)) {
    apply_rows(*rows, editor, folder, [&](const std::string& reason, const SourceSpan* /*place*/, bool /*surprising*/) {
      fail_model("cannot convert an operator to opset ", target, " because ", reason);
    });
  }
}

}  // namespace

std::uint64_t apply_rows(std::span<const RowEdits> rows, Editor& editor, Folder& folder, const SkipRow& skip) {
  const std::uint32_t first_new = editor.model().topology().size();
  Wiring wiring(editor, folder);
  Aftermath aftermath;
  RowPlanner planner(editor, folder, wiring, aftermath);
  const std::vector<std::size_t> order = order_of(rows, editor);
  std::vector<RowPlan> plans;
  plans.reserve(rows.size());
  for (const std::size_t index : order) plans.push_back(planner.plan(rows[index]));
  folder.evaluate();

  Changes changes;
  std::uint64_t applied = 0;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    watch::tick(16);
    const RowPlan plan = std::move(plans[i]);
    const std::vector<Edit>& edits = rows[order[i]].edits;
    const SourceSpan* place = edits.empty() ? nullptr : edits[0].span;
    if (!plan.skipped.empty() || changes.conflict_with(plan)) {
      skip(plan.skipped.empty() ? kRowsOverlap : plan.skipped, place, !plan.skipped.empty());
      continue;
    }
    editor.begin_row();
    wiring.begin_row();
    const std::optional<int> opset = aftermath.opset;
    const std::size_t outputs = aftermath.outputs.size();
    try {
      for (const auto& step : plan.steps) step();
    } catch (const Refusal& refusal) {
      editor.undo_row();
      aftermath.opset = opset;
      aftermath.outputs.resize(outputs);
      skip(refusal.reason, place, refusal.surprising);
    }
    if (!editor.row_changed()) {
      editor.undo_row();
      continue;
    }
    wiring.end_row();
    changes.add(plan);
    ++applied;
  }
  for (Aftermath::NewOutput& output : aftermath.outputs) output.add_if_missing(editor);
  editor.commit();
  declare_outputs(aftermath, first_new, editor);
  if (aftermath.opset) change_opset(editor, folder, *aftermath.opset);
  return applied;
}

}  // namespace onnxql
