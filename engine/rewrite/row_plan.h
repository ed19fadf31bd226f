#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/eval/edits.h"
#include "engine/rewrite/term_planner.h"
#include "engine/rewrite/wiring.h"
#include "engine/rewrite/wrap.h"

namespace onnxql {

// One row, checked and ready to apply.
struct RowPlan {
  struct Setting {
    VertexId vertex;
    std::string key;  // A property, or the number of an input.
  };

  std::vector<std::function<void()>> steps;  // These may throw a Refusal.
  std::vector<VertexId> operators;           // Those that no earlier row may have changed. Ascending.
  std::vector<Setting> settings;
  std::vector<VertexId> retired;  // Operators that lose an output's readers, or go.
  std::string skipped;
};

// What a statement's rows leave to be done once it is committed.
struct Aftermath {
  struct NewOutput {
    // An Output that returns the tensor will do, unless the statement goes on to delete it.
    void add_if_missing(Editor& editor);

    TensorId tensor;
    std::string name;
    Value given;  // The script's map.
    VertexId vertex = VertexId::kNone;
  };
  std::vector<NewOutput> outputs;
  std::optional<int> opset;
};

// Turns the edits of a statement's rows into steps, reading the graph as it was. Mistakes fail (kRun).
// It must outlive the steps.
class RowPlanner {
 public:
  RowPlanner(Editor& editor, Folder& folder, Wiring& wiring, Aftermath& aftermath)
      : editor_(editor),
        model_(editor.model()),
        terms_(editor, folder),
        wiring_(wiring),
        wrapper_(editor, wiring),
        aftermath_(aftermath) {}

  [[nodiscard]] RowPlan plan(const RowEdits& row);

 private:
  void plan_edit(const Edit& edit);
  void add_step(std::function<void()> step);
  [[nodiscard]] TensorId tensor_in(const Value& value, std::string_view clause) const;
  [[nodiscard]] VertexId vertex_in(const Value& value, std::string_view clause) const;
  [[nodiscard]] Source term_for(const Value& value, GraphId graph, TensorId like);
  [[nodiscard]] GraphId graph_of(TensorId t) const;
  void claim(VertexId v);

  void plan_replace(const Edit& edit);
  void plan_insert_between(const Edit& edit);
  void plan_output(const Edit& edit);
  void plan_delete(const Edit& edit);
  void plan_wrap(const Edit& edit);

  // set_clause.cpp
  void plan_set(const Value& target, const std::string& property, const Value& value);
  void plan_set_input(VertexId v, const Value& index, const Value& value);
  void plan_freeze(const Edit& edit);
  void set_on_operator(VertexId v, const std::string& property, const Value& value);
  void set_on_tensor(TensorId t, const std::string& property, const Value& value);
  void set_on_port(VertexId port, const std::string& property, const Value& value);
  void set_on_model(const std::string& property, const Value& value);
  void set_opsets(const Value& value);
  void set_op(VertexId v, const std::string& property, const Value& value);
  void set_input(VertexId v, const OperatorSchema* schema, std::uint32_t slot, const Value& value);
  void set_value(VertexId v, const Value& value);
  void set_differences(VertexId v, const OperatorDraft& before, const OperatorDraft& now);
  OperatorDraft& draft_of(VertexId v);

  Editor& editor_;
  const Model& model_;
  TermPlanner terms_;
  Wiring& wiring_;
  Wrapper wrapper_;
  Aftermath& aftermath_;
  RowPlan plan_;
  const SourceSpan* span_ = nullptr;
  std::map<VertexId, OperatorDraft> drafts_;  // The operators that this row sets, as far as it has.
};

}  // namespace onnxql
