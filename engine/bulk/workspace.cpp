// Edits in memory, with their history.

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "engine/bulk/model_job.h"
#include "engine/bulk/output_plan.h"
#include "engine/verify/verifier.h"
#include "onnxql/rewrite.h"
#include "storage/save/saver.h"

namespace onnxql {
namespace {

using Snapshot = std::shared_ptr<const Model>;  // Null for a model as its source has it.
using Snapshots = std::map<std::uint32_t, Snapshot>;

struct Step {
  Script script;
  Snapshots before;  // Of the models that it changed, less those saved in place since.
};

bool rewrites(const Statement& statement) {
  return statement.kind == Statement::Kind::kRewrite || statement.kind == Statement::Kind::kRepeat;
}

Snapshot find(const Snapshots& snapshots, std::uint32_t model) {
  const auto found = snapshots.find(model);
  return found == snapshots.end() ? nullptr : found->second;
}

}  // namespace

struct Workspace::State {
  [[nodiscard]] std::vector<std::uint32_t> chosen(std::optional<std::size_t> model) const {
    if (!model) return all_models(database.sources);
    if (*model >= database.sources.size()) fail_usage("there is no model number ", *model);
    return {static_cast<std::uint32_t>(*model)};
  }

  [[nodiscard]] std::vector<std::uint32_t> edited_among(std::optional<std::size_t> model) const {
    std::vector<std::uint32_t> models = chosen(model);
    std::erase_if(models, [&](std::uint32_t number) { return !current.contains(number); });
    return models;
  }

  [[nodiscard]] Snapshot open(std::uint32_t model) const {
    return database.sources.open(model, database.options.keep_models);
  }

  void show(std::uint32_t model, const Snapshot& snapshot) {
    database.sources.override_with(model, snapshot);
    if (snapshot) {
      current[model] = snapshot;
    } else {
      current.erase(model);
    }
  }

  void restore(const Snapshots& snapshots) {
    for (const auto& [model, snapshot] : snapshots) show(model, snapshot);
  }

  // Runs rewrites that follow each other in a script. A model that fails goes back to where the script found it.
  void apply(std::span<const Statement> statements, std::vector<std::uint32_t> models, Step& step,
             std::map<std::size_t, ModelReport>& reports, Observer& observer) {
    ScriptReach reach(database.sources, statements);
    std::erase_if(models, [&](std::uint32_t model) {
      return !reach.includes(model) || (reports.contains(model) && reports[model].error);
    });
    std::vector<Snapshot> results(models.size());
    const auto work = [&](ModelJob& job, std::size_t i) {
      if (const auto earlier = reports.find(models[i]); earlier != reports.end())
        job.report.rules = earlier->second.rules;
      results[i] = job.edit(*open(models[i]), statements);
      if (!step.before.contains(models[i])) return;
      const Snapshot now = results[i] ? results[i] : open(models[i]);
      const Snapshot start = find(step.before, models[i]);
      job.count_operators(start ? *start : now->origin(), *now);
      job.report.changed = true;
    };
    std::vector<ModelReport> new_reports;
    for_each_job(database, models, observer, work, [&](ModelJob& job) {
      reach.add_op_types(job);
      new_reports.push_back(std::move(job.report));
    });
    reach.warn_of_unknown_labels(observer);
    for (const auto& [model, result, report] : std::views::zip(models, results, new_reports)) {
      if (report.error) {
        if (const auto start = step.before.extract(model)) show(model, start.mapped());
      } else if (result) {
        step.before.try_emplace(model, find(current, model));
        show(model, result);
      }
      if (report.error || !report.rules.empty()) reports[model] = std::move(report);
    }
  }

  // The file now holds the edits, so there is no way back to what it held before.
  void forget(std::span<const std::uint32_t> models, Observer& observer) {
    for (const std::uint32_t model : models) {
      show(model, nullptr);
      saved.erase(model);
      for (Step& step : steps) step.before.erase(model);
    }
    database.sources.refresh(models, database.threads(), observer);
  }

  Database::State& database;
  Snapshots current;  // Only the edited models.
  Snapshots saved;    // As last written to another file.
  std::vector<Step> steps;
};

Workspace::Workspace(Database& database) : state_(std::make_unique<State>(database.state())) {}

Workspace::~Workspace() {
  for (const auto& [model, snapshot] : state_->current) state_->database.sources.override_with(model, nullptr);
}

std::vector<ModelReport> Workspace::run(const Script& script, Observer& observer, std::optional<std::size_t> model) {
  Database::State& database = state_->database;
  const watch::Scope scope(database.watch(), watch::current());
  const std::vector<Statement> statements = database.compile(script);
  for (const Statement& statement : statements) {
    if (statement.kind == Statement::Kind::kCheck)
      throw Error(Error::Stage::kBind, "a CHECK belongs in an audit", statement.span, "`onnxql audit` runs it");
  }
  database.sources.warn(observer);
  Step step{.script = script};
  std::map<std::size_t, ModelReport> reports;
  try {
    const auto both_rewrite = [](const Statement& a, const Statement& b) { return rewrites(a) && rewrites(b); };
    for (const auto& group : statements | std::views::chunk_by(both_rewrite)) {
      if (rewrites(group.front())) {
        state_->apply(group, state_->chosen(model), step, reports, observer);
      } else {
        database.read(group.front(), observer);
      }
    }
  } catch (...) {
    state_->restore(step.before);
    throw;
  }
  if (!step.before.empty()) state_->steps.push_back(std::move(step));
  return reports | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

std::optional<Script> Workspace::undo() {
  if (state_->steps.empty() || state_->steps.back().before.empty()) return std::nullopt;
  Step step = std::move(state_->steps.back());
  state_->steps.pop_back();
  state_->restore(step.before);
  return std::move(step.script);
}

std::vector<Script> Workspace::history() const {
  return state_->steps | std::views::transform(&Step::script) | std::ranges::to<std::vector>();
}

std::vector<std::size_t> Workspace::edited() const {
  return state_->current | std::views::keys | std::ranges::to<std::vector<std::size_t>>();
}

std::vector<std::size_t> Workspace::unsaved() const {
  std::vector<std::size_t> models;
  for (const auto& [model, snapshot] : state_->current) {
    if (find(state_->saved, model) != snapshot) models.push_back(model);
  }
  return models;
}

std::vector<ModelReport> Workspace::verify(const VerifyOptions& options, Observer& observer,
                                           std::optional<std::size_t> model) {
  Database::State& database = state_->database;
  const watch::Scope scope(database.watch(), watch::current());
  check_options(options);
  const std::vector<std::uint32_t> models = state_->edited_among(model);
  const auto work = [&](ModelJob& job, std::size_t i) {
    const Snapshot edited = state_->open(models[i]);
    job.report.changed = true;
    job.count_operators(edited->origin(), *edited);
    job.verify(*edited, options, std::max(1, database.threads() / static_cast<int>(models.size())));
  };
  std::vector<ModelReport> reports;
  for_each_job(database, models, observer, work, [&](ModelJob& job) { reports.push_back(std::move(job.report)); });
  return reports;
}

std::vector<ModelReport> Workspace::save(const Destination& destination, Observer& observer,
                                         std::optional<std::size_t> model) {
  Database::State& database = state_->database;
  const watch::Scope scope(database.watch(), watch::current());
  const bool only_edited = destination.kind == Destination::Kind::kInPlace && destination.weights == Weights::kKeep;
  const std::vector<std::uint32_t> models = only_edited ? state_->edited_among(model) : state_->chosen(model);
  const std::vector<RewriteTask> tasks = plan_outputs(database.sources, models, destination);
  DataUsers data_users;
  std::vector<char> in_place(models.size());
  const auto work = [&](ModelJob& job, std::size_t i) {
    const Snapshot now = database.sources.open(models[i], false);
    job.report.changed = now->edited();
    job.count_operators(now->origin(), *now);
    if (!tasks[i].output.empty()) job.save(*now, tasks[i].output, destination.weights, data_users);
    in_place[i] = static_cast<char>(job.replaced_source);
  };
  const auto forget_replaced = [&] {
    std::vector<std::uint32_t> replaced;
    for (std::size_t i = 0; i < models.size(); ++i) {
      if (in_place[i] != 0) replaced.push_back(models[i]);
    }
    state_->forget(replaced, observer);
  };
  std::vector<ModelReport> reports;
  try {
    for_each_job(database, models, observer, work, [&](ModelJob& job) {
      const auto number = static_cast<std::uint32_t>(job.report.model);
      if (!job.report.output.empty()) state_->saved[number] = find(state_->current, number);
      reports.push_back(std::move(job.report));
    });
  } catch (...) {
    forget_replaced();
    throw;
  }
  forget_replaced();
  return reports;
}

std::string Workspace::serialized(std::size_t model, Weights weights) {
  const watch::Scope scope(state_->database.watch(), watch::current());
  if (weights == Weights::kExternal) fail_usage("weights can be moved out only of a model that is saved to a file");
  return model_bytes(*state_->open(state_->chosen(model)[0]), weights);
}

}  // namespace onnxql
