#pragma once

#include <deque>
#include <map>
#include <string>

#include "engine/rewrite/blueprint.h"
#include "engine/rewrite/folder.h"
#include "engine/rewrite/operand_types.h"
#include "engine/rewrite/operator_draft.h"

namespace onnxql {

// Draws the blueprints of one statement's terms. They live as long as this does. Mistakes fail (kRun).
class TermPlanner {
 public:
  TermPlanner(Editor& editor, Folder& folder) : editor_(editor), model_(editor.model()), folder_(folder) {}

  // An operand, for use in `graph`. Where nothing else tells the type of a literal in it, `like` may.
  Source plan(const Value& operand, GraphId graph, TensorId like = TensorId::kNone);
  // The same where only a constant will do, so a term is folded.
  Source plan_constant(const Value& operand, GraphId graph, TensorId like = TensorId::kNone);
  // The same for input `slot` of an operator of the model.
  Source plan_input(const Value& operand, VertexId reader, const OperatorSchema* schema, std::uint32_t slot);
  // An operator of the model as a draft, with the type `op`.
  OperatorDraft draft_of(VertexId v, OpId op);

  // The TensorProto of a Const, a literal, or a fold that is evaluated. Throws a Refusal for a fold that failed.
  [[nodiscard]] std::string constant_of(const Source& source);
  // Whether `t` is a Const of the same type, shape and elements.
  [[nodiscard]] bool equals_constant(const Source& source, TensorId t);

 private:
  Source plan_term(const Term& term, std::uint32_t port, std::uint32_t outputs, GraphId graph, TensorId like);
  Source constant(const Value& literal, DataType type);
  Blueprint draw_operator(const Term& term, std::uint32_t outputs, GraphId graph, TensorId like);
  Blueprint draw_inlined(const Term& term, GraphId graph);
  void plan_inputs(Blueprint& blueprint, const OperatorDraft& draft, GraphId graph, TensorId like);
  Source folded(Source source);
  Source literal_like(const Value& literal, const Source& like, GraphId graph);
  OperatorDraft::ConstantOf constants_in(GraphId graph);

  Editor& editor_;
  const Model& model_;
  Folder& folder_;
  OperandTypes types_{model_};
  std::deque<Blueprint> blueprints_;
  std::map<std::pair<const Term*, GraphId>, Blueprint*> drawn_;
  std::deque<std::string> constants_;
};

// The type with a script's `dtype`, or `shape`. Null makes that part unknown.
[[nodiscard]] Type with_dtype(const Type& type, const Value& dtype);
[[nodiscard]] Type with_shape(const Type& type, const Value& shape);
[[nodiscard]] bool same_tensor(const StoredTensor& a, const StoredTensor& b);

}  // namespace onnxql
