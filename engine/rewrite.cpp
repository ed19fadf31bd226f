// Every model of a Database, from file to file.

#include "onnxql/rewrite.h"

#include "engine/bulk/file_rewrite.h"
#include "engine/bulk/output_plan.h"
#include "engine/cluster/jobs.h"
#include "engine/verify/verifier.h"

namespace onnxql {

std::vector<ModelReport> rewrite(Database& database, std::span<const Script> scripts, const RewriteOptions& options,
                                 Observer& observer) {
  Database::State& state = database.state();
  const watch::Scope scope(state.watch(), watch::current());
  const cluster::Spread spread(state);
  const std::vector<Statement> statements = compile_rewrites(state, scripts);
  if (options.verify) check_options(*options.verify);
  Sources& sources = state.sources;
  sources.prefer_files();
  sources.warn(observer);
  const std::vector<RewriteTask> tasks = plan_rewrite(database, options.destination);
  std::vector<std::uint32_t> models;
  for (const RewriteTask& task : tasks) models.push_back(static_cast<std::uint32_t>(task.model));
  ScriptReach reach(sources, statements);

  std::vector<ModelReport> reports;
  std::vector<std::uint32_t> replaced;
  const auto done = [&](ModelJob& job) {
    reach.add_op_types(job);
    if (job.replaced_source) replaced.push_back(static_cast<std::uint32_t>(job.report.model));
    if (options.on_report) options.on_report(job.report);
    reports.push_back(std::move(job.report));
  };
  if (spread.has_cluster()) {
    cluster::rewrite(spread, scripts, options, tasks, reach, observer, done);
  } else {
    FileRewrite files{.sources = sources,
                      .statements = statements,
                      .weights = options.destination.weights,
                      .verify = options.verify,
                      .verify_threads = std::max(1, state.threads() / std::max(1, static_cast<int>(tasks.size())))};
    const auto work = [&](ModelJob& job, std::size_t i) { files.run(job, tasks[i], reach.includes(models[i])); };
    for_each_job(state, models, observer, work, done);
  }
  reach.warn_of_unknown_labels(observer);
  sources.refresh(replaced, state.threads(), observer);
  return reports;
}

}  // namespace onnxql
