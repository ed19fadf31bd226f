#include "engine/model_run.h"

#include <algorithm>

#include "base/text.h"
#include "engine/run/pipeline.h"
#include "query/shipped.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

void run_alone(Run& run, const Model& model, std::uint32_t number,
               const std::function<bool(std::span<const Value>)>& each) {
  Worker worker(run);
  const NumberedModel open{&model, number};
  const Worker::Visit visit(worker, open);
  run_plan(worker, each);
}

}  // namespace

void for_each_row(const Statement& statement, const Model& model, std::uint32_t number,
                  const std::function<bool(std::span<const Value>)>& each) {
  Run run{*statement.plan};
  run_alone(run, model, number, each);
}

std::vector<RowEdits> collect_edits(const Statement& statement, const Model& model, std::uint32_t number) {
  std::vector<RowEdits> edits;
  Run run{.plan = *statement.plan, .edits = &edits};
  run_alone(run, model, number, [](std::span<const Value> /*row*/) { return true; });
  return edits;
}

std::vector<Error> unknown_labels(const Statement& statement, std::span<const OpId> known) {
  std::vector<Error> warnings;
  for (const Statement& inner : statement.body) warnings.append_range(unknown_labels(inner, known));
  if (!statement.plan) return warnings;
  warnings.append_range(statement.plan->unknown_edge_types);
  std::vector<OpId> told;
  for (const auto& [op, span] : statement.plan->labels) {
    // Shipped scripts name operators of many runtimes, and no zoo has them all.
    if (span.script && span.script->name.starts_with(kShippedPrefix)) continue;
    if (std::ranges::contains(known, op) || std::ranges::contains(told, op) || !onnx_schemas().versions(op).empty())
      continue;
    told.push_back(op);
    std::vector<std::string> names;
    for (int bit = 0; bit < role::kLabelCount; ++bit) names.emplace_back(role::label(bit));
    std::string hint;
    for (const auto ops : {known, onnx_schemas().operators()}) {
      for (const OpId other : ops) {
        names.push_back(op_type(other).qualified());
        if (hint.empty() && op_type(other).name() == op_type(op).name())
          hint = concat("did you mean ", in_quotes(names.back()), '?');
      }
    }
    const std::string name = op_type(op).qualified();
    warnings.emplace_back(Error::Stage::kBind, concat("no schema and no model knows the label ", in_quotes(name)), span,
                          hint.empty() ? suggest(name, names) : hint);
  }
  return warnings;
}

}  // namespace onnxql
