#include <algorithm>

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
  std::vector<std::string> old_data;  // Of an older output that this replaces.
};

// A worker cannot tell that another is about to share a data file of an older output, so only the client deletes those.
std::vector<std::string> old_data_of(const std::string& source, const std::string& output) {
  watch::poll();
  if (output.empty() || is_own_file(source, output)) return {};
  std::vector<std::string> old_data = data_entries_of(output);
  if (old_data.empty()) return old_data;
  const auto spared = data_entries_of(source) | std::ranges::to<std::set>();
  std::erase_if(old_data, [&](const std::string& data) { return spared.contains(data); });
  return old_data;
}

// Returns the steps whose new data may have found its name taken by a file that is now gone.
std::vector<Step> delete_old_data(std::vector<Step> steps, const Sources& sources) {
  DataUsers users;
  std::set<std::string> deleted;
  for (const Step& step : steps) deleted.insert_range(users.delete_unused(step.old_data));
  std::vector<Step> again;
  for (Step& step : steps) {
    if (std::ranges::none_of(step.old_data, [&](const std::string& data) { return deleted.contains(data); })) continue;
    step.old_data = old_data_of(sources.path(step.task.model), step.task.output);
    if (!step.old_data.empty()) again.push_back(std::move(step));
  }
  return again;
}

void run_steps(const Spread& spread, const std::string& request, std::span<const Step> steps, Observer& observer,
               const std::function<void(ModelJob&)>& done) {
  Tasks tasks(spread.database().options, Job::kRewrite);
  std::vector<std::uint32_t> models;
  for (const Step& step : steps) {
    models.push_back(static_cast<std::uint32_t>(step.task.model));
    tasks.uses(step.task.output);
  }
  spread.start(tasks, models, observer, [&](Batch batch) { return request + pack(batch.of(steps)); });
  while (const auto result = tasks.next()) {
    for (ModelJob& job : unpack<std::vector<ModelJob>>(*result)) done(job);
  }
}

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
  const Sources& sources = spread.database().sources;
  std::vector<Step> steps;
  for (const RewriteTask& task : plan) {
    const auto model = static_cast<std::uint32_t>(task.model);
    steps.emplace_back(task, reach.includes(model), old_data_of(sources.path(model), task.output));
  }
  const std::string request = pack(Request{{std::from_range, scripts}, options.destination.weights, options.verify});
  std::size_t finished = 0;
  observer.progress(finished, plan.size());
  run_steps(spread, request, steps, observer, [&](ModelJob& job) {
    job.tell(observer);
    done(job);
    observer.progress(++finished, plan.size());
  });
  // Writing these again gives the bytes that an empty folder would have got. One that fails now stays as it is.
  std::vector<Step> again = delete_old_data(std::move(steps), sources);
  run_steps(spread, request, again, observer, [](ModelJob& /*job*/) {});
  delete_old_data(std::move(again), sources);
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
  files.data_users.has_rivals = true;
  const std::map<std::size_t, ModelJob> noted = noted_jobs(tools);
  const auto work = [&](ModelJob& job, std::size_t i) {
    const auto& [planned, reached, old_data] = steps[i];
    for (const std::string& data : old_data) files.data_users.hold(data, planned.output);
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
