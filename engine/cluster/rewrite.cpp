#include "engine/bulk/file_rewrite.h"
#include "engine/bulk/output_plan.h"
#include "engine/cluster/jobs.h"

namespace onnxql::cluster {
namespace {

struct Request {
  std::vector<Script> scripts;
  Weights weights = Weights::kKeep;
  std::optional<VerifyOptions> verify;
};

struct Step {
  RewriteTask task;
  bool reached = false;
};

// The jobs of the models that earlier tries were about to replace.
std::map<std::size_t, ModelJob> noted_jobs(const TaskTools& tools) {
  std::map<std::size_t, ModelJob> jobs;
  for (const std::string& note : tools.earlier_notes()) {
    auto job = unpack<ModelJob>(note);
    jobs[job.report.model] = std::move(job);
  }
  return jobs;
}

}  // namespace

void rewrite(const Spread& spread, std::span<const Script> scripts, const RewriteOptions& options,
             std::span<const RewriteTask> plan, const ScriptReach& reach, Observer& observer,
             const std::function<void(ModelJob&)>& done) {
  Tasks tasks(spread.database().options, Job::kRewrite);
  std::vector<std::uint32_t> models;
  std::vector<Step> steps;
  for (const RewriteTask& task : plan) {
    models.push_back(static_cast<std::uint32_t>(task.model));
    steps.emplace_back(task, reach.includes(models.back()));
    tasks.uses(task.output);
  }
  const std::string request = pack(Request{{std::from_range, scripts}, options.destination.weights, options.verify});
  spread.start(tasks, models, observer, [&](Batch batch) { return request + pack(batch.of(steps)); });
  std::size_t finished = 0;
  observer.progress(finished, plan.size());
  while (const auto result = tasks.next()) {
    for (ModelJob& job : unpack<std::vector<ModelJob>>(*result)) {
      job.tell(observer);
      done(job);
      observer.progress(++finished, plan.size());
    }
  }
}

// A second try cannot apply the script twice, since each step holds the stamp of its file as the client found it.
// The notes only let it report what the first try did.
std::string rewrite_share(Unpacker& task, Database::State& database, const TaskTools& tools) {
  const std::vector<std::uint32_t> models = take_share(task, database);
  const auto request = task.take<Request>();
  const auto steps = task.take<std::vector<Step>>();
  const std::vector<Statement> statements = compile_rewrites(database, request.scripts);
  FileRewrite files{.sources = database.sources,
                    .statements = statements,
                    .weights = request.weights,
                    .verify = request.verify,
                    .before_replacing = [&](const ModelJob& job) { tools.keep_note(pack(job)); }};
  const std::map<std::size_t, ModelJob> noted = noted_jobs(tools);
  const auto work = [&](ModelJob& job, std::size_t i) {
    const auto& [planned, reached] = steps[i];
    const auto earlier = noted.find(planned.model);
    if (earlier == noted.end() || planned.stamp == stamp_text(job.report.path)) return files.run(job, planned, reached);
    job = earlier->second;
    job.report.output = planned.output;
    job.replaced_source = true;
  };
  std::vector<ModelJob> jobs;
  Observer nobody;
  for_each_job(database, models, nobody, work, [&](ModelJob& job) { jobs.push_back(std::move(job)); });
  return pack(jobs);
}

}  // namespace onnxql::cluster
