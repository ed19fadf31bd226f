#include "engine/bulk/model_job.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "engine/bulk/output_plan.h"
#include "engine/eval/entities.h"
#include "engine/model_failure.h"
#include "engine/model_run.h"
#include "engine/rewrite/script_run.h"
#include "engine/verify/verifier.h"
#include "storage/save/saver.h"

namespace onnxql {
namespace {

Table rows_of(const Statement& statement, const Model& model, std::uint32_t number) {
  Table table{.columns = statement.columns};
  if (!may_match(statement.needs, model)) return table;
  for_each_row(statement, model, number, [&](std::span<const Value> row) {
    List& values = table.rows.emplace_back();
    for (const Value& value : row) values.push_back(described(model, value).owned());
    return true;
  });
  return table;
}

}  // namespace

std::shared_ptr<const Model> ModelJob::edit(const Model& model, std::span<const Statement> statements) {
  for (const auto& [op, count] : model.topology().op_counts()) op_types.push_back(op);
  auto edited = std::make_shared<Model>(model);
  const auto number = static_cast<std::uint32_t>(report.model);
  ScriptOutcome outcome = run_script(statements, *edited, number, [&](const Statement& statement, const Model& now) {
    if (Table table = rows_of(statement, now, number); !table.rows.empty())
      report.results.emplace_back(statement.title(), std::move(table));
  });
  for (RuleTally& tally : outcome.rules) {
    RuleSummary& rule = report.rules.emplace_back(std::move(tally.title), tally.applied);
    for (auto& [reason, rows] : tally.skipped) rule.skipped.emplace_back(std::move(reason), rows);
  }
  warnings.append_range(outcome.warnings);
  count_operators(model, outcome.changed ? *edited : model);
  if (!outcome.changed) return nullptr;
  report.changed = true;
  for (const auto& [op, count] : edited->topology().op_counts()) op_types.push_back(op);
  return edited;
}

void ModelJob::count_operators(const Model& before, const Model& after) {
  report.operators_before = before.topology().operator_count();
  report.operators_after = after.topology().operator_count();
  report.op_changes.clear();
  if (&before == &after) return;
  std::map<OpId, ModelReport::OpChange> changes;
  for (const auto& [op, count] : before.topology().op_counts()) changes[op].before = count;
  for (const auto& [op, count] : after.topology().op_counts()) changes[op].after = count;
  for (const auto& [op, change] : changes) {
    if (change.before != change.after)
      report.op_changes.emplace_back(op_type(op).qualified(), change.before, change.after);
  }
  std::ranges::sort(report.op_changes, {}, &ModelReport::OpChange::op);
}

void ModelJob::verify(const Model& edited, const VerifyOptions& options, int threads) {
  const Verification& result = report.verification.emplace(verify_edits(edited, options, threads));
  if (result.verdict == Verification::Verdict::kDifferent) fail_model("verification failed: ", result.reason);
  if (result.verdict == Verification::Verdict::kNotVerified) fail_model("not verified: ", result.reason);
}

void ModelJob::save(const Model& model, const std::string& output, Weights weights, DataUsers& users) {
  const bool in_place = !from_memory && is_own_file(report.path, output);
  const Saved saved = save_model(model, {.target = output, .weights = weights, .in_place = in_place}, users);
  if (!saved.missing_data.empty())
    warnings.emplace_back(Error::Stage::kModel, saved.missing_data + "; the references are kept");
  if (saved.written) report.output = output;
  replaced_source = saved.written && in_place;
}

void ModelJob::tell(Observer& observer) const {
  for (Error warning : warnings) {
    warning.message = concat(report.path, ": ", warning.message);
    observer.warning(warning);
  }
  if (report.error) observer.failure(report.path, *report.error);
}

void for_each_job(Database::State& database, std::span<const std::uint32_t> models, Observer& observer,
                  const std::function<void(ModelJob&, std::size_t)>& work, const std::function<void(ModelJob&)>& done) {
  std::vector<std::unique_ptr<ModelJob>> waiting(models.size());
  const auto tell = [&](std::size_t i) {
    const std::unique_ptr<ModelJob> job = std::move(waiting[i]);
    job->tell(observer);
    done(*job);
  };
  observer.progress(0, models.size());
  try {
    for_each_in_order(models.size(), database.threads(), [&](std::size_t i, int /*worker*/) -> Continuation {
      watch::poll();
      ModelJob job{.report = {.model = models[i], .path = database.sources.path(models[i])},
                   .from_memory = database.sources.in_memory(models[i])};
      job.report.error = failure_of([&] { work(job, i); });
      waiting[i] = std::make_unique<ModelJob>(std::move(job));
      return [&, i] {
        tell(i);
        observer.progress(i + 1, models.size());
        return true;
      };
    });
  } catch (const Error&) {
    // Whoever runs the script again must know which models it has changed already.
    for (std::size_t i = 0; i < models.size(); ++i) {
      if (waiting[i] && !waiting[i]->report.output.empty()) tell(i);
    }
    throw;
  }
}

ScriptReach::ScriptReach(Sources& sources, std::span<const Statement> statements) : sources_(sources) {
  collect(statements);
  // Where no statement matches the original, none changes anything for a later one to match.
  Prefilter any{.kind = Prefilter::Kind::kAny};
  for (const Statement* statement : statements_) any.parts.push_back(statement->needs);
  candidates_ = statements_.empty() ? all_models(sources) : sources.candidates(any);
}

void ScriptReach::collect(std::span<const Statement> statements) {
  for (const Statement& statement : statements) {
    if (statement.kind != Statement::Kind::kRepeat) statements_.push_back(&statement);
    collect(statement.body);
  }
}

bool ScriptReach::includes(std::uint32_t model) const { return std::ranges::binary_search(candidates_, model); }

void ScriptReach::add_op_types(const ModelJob& job) { op_types_.insert_range(job.op_types); }

void ScriptReach::warn_of_unknown_labels(Observer& observer) {
  op_types_.insert_range(sources_.known_operators());
  const std::vector<OpId> known(op_types_.begin(), op_types_.end());
  // The RETURN of a rewrite is a statement of its own, with the same labels.
  std::set<std::pair<const Script*, std::uint32_t>> told;
  for (const Statement* statement : statements_) {
    for (const Error& warning : unknown_labels(*statement, known)) {
      if (told.emplace(warning.span.script.get(), warning.span.begin).second) observer.warning(warning);
    }
  }
}

}  // namespace onnxql
