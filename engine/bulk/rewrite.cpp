// Every model of a Database, from file to file.

#include "onnxql/rewrite.h"

#include "base/text.h"
#include "engine/bulk/model_job.h"
#include "engine/bulk/output_plan.h"
#include "engine/verify/verifier.h"

namespace onnxql {
namespace {

std::vector<Statement> compile_rewrites(const Database::State& database, std::span<const Script> scripts) {
  std::vector<Statement> statements;
  for (const Script& script : scripts) statements.append_range(database.compile(script));
  for (const Statement& statement : statements) {
    if (statement.kind == Statement::Kind::kRead)
      throw Error(Error::Stage::kBind, "this statement changes nothing", statement.span, "`onnxql query` runs it");
    if (statement.kind == Statement::Kind::kCheck)
      throw Error(Error::Stage::kBind, "a CHECK changes nothing", statement.span, "`onnxql audit` runs it");
  }
  return statements;
}

std::vector<std::uint32_t> models_of(std::span<const RewriteTask> tasks, const Sources& sources) {
  std::vector<std::uint32_t> models;
  for (const RewriteTask& task : tasks) {
    if (task.model >= sources.size()) fail_usage("there is no model number ", task.model);
    models.push_back(static_cast<std::uint32_t>(task.model));
  }
  return models;
}

}  // namespace

std::vector<ModelReport> rewrite(Database& database, std::span<const Script> scripts, const RewriteOptions& options,
                                 Observer& observer) {
  Database::State& state = database.state();
  const watch::Scope scope(state.watch(), watch::current());
  const std::vector<Statement> statements = compile_rewrites(state, scripts);
  if (options.verify) check_options(*options.verify);
  Sources& sources = state.sources;
  sources.prefer_files();
  sources.warn(observer);
  const std::vector<RewriteTask> tasks = options.tasks ? *options.tasks : plan_rewrite(database, options.destination);
  const std::vector<std::uint32_t> models = models_of(tasks, sources);
  const Weights weights = options.destination.weights;
  ScriptReach reach(sources, statements);
  DataUsers data_users;

  const auto work = [&](ModelJob& job, std::size_t i) {
    const RewriteTask& task = tasks[i];
    const bool stays = task.output.empty() || (task.output == job.report.path && weights == Weights::kKeep);
    if (stays && !reach.includes(models[i])) return;
    const auto model = sources.open(models[i], false);
    if (!task.stamp.empty() && task.stamp != stamp_text(job.report.path))
      fail_model("the file has changed since the rewrite was planned");
    const auto edited = reach.includes(models[i]) ? job.edit(*model, statements) : nullptr;
    if (edited && options.verify)
      job.verify(*edited, *options.verify, std::max(1, state.threads() / static_cast<int>(tasks.size())));
    if (!task.output.empty()) job.save(edited ? *edited : *model, task.output, weights, data_users);
  };
  std::vector<ModelReport> reports;
  std::vector<std::uint32_t> replaced;
  for_each_job(state, models, observer, work, [&](ModelJob& job) {
    reach.add_op_types(job);
    if (job.replaced_source) replaced.push_back(static_cast<std::uint32_t>(job.report.model));
    if (options.on_report) options.on_report(job.report);
    reports.push_back(std::move(job.report));
  });
  reach.warn_of_unknown_labels(observer);
  sources.refresh(replaced, state.threads(), observer);
  return reports;
}

}  // namespace onnxql
