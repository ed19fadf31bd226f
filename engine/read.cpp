// Statements that read, over all the models of a Database.

#include <algorithm>

#include "base/pack.h"
#include "engine/database_state.h"
#include "engine/model_run.h"
#include "engine/run/explain.h"
#include "engine/run/fan_out.h"
#include "engine/run/pipeline.h"
#include "query/shipped.h"

namespace onnxql {
namespace {

using Mode = Statement::Mode;

// What one process gives of a statement that is split.
struct Part {
  std::vector<Batch> batches;
  std::vector<OpId> seen_ops;
};

void prepare(Run& run, Database::State& state, Observer& observer) {
  run.sources = &state.sources;
  run.observer = &observer;
  run.keeps_models = state.options.keep_models;
  run.threads = state.threads();
  if (state.focus) run.only = std::span(&*state.focus, 1);
}

// The rows of a CHECK hold handles, which `describes` replaces.
void give_rows(Run& run, const std::function<bool(std::span<const Value>)>& each, bool describes = false) {
  Worker worker(run);
  const auto described_row = [&](std::span<const Value> row) {
    List values;
    for (const Value& value : row) values.push_back(worker.describe(value));
    return each(values);
  };
  try {
    run_plan(worker, describes ? described_row : each);
  } catch (const Error& error) {
    const auto model = worker.last_model();
    if (error.stage != Error::Stage::kModel || !model) throw;
    run.fail(*model, error);
  }
}

void warn_of_labels(const Statement& statement, Run& run) {
  const bool shipped = statement.span.script && statement.span.script->name.starts_with(kShippedPrefix);
  if (run.plan.labels.empty() || run.labels_seen || run.stopped_early || !run.failed.empty() || shipped) {
    for (const Error& warning : run.plan.unknown_edge_types) run.observer->warning(warning);
    return;
  }
  std::vector<OpId> known = run.sources->known_operators();
  known.append_range(run.seen_ops);
  for (const Error& warning : unknown_labels(statement, known)) run.observer->warning(warning);
}

void answer(const Statement& statement, Run& run) {
  run.observer->begin(statement.columns);
  give_rows(
      run, [&](std::span<const Value> row) { return run.observer->row(row); },
      statement.kind == Statement::Kind::kCheck);
  run.observer->end();
  warn_of_labels(statement, run);
}

}  // namespace

void Database::State::read(const Statement& statement, Observer& observer) {
  Run run{*statement.plan};
  prepare(run, *this, observer);
  if (statement.mode != Mode::kExplain && statement.mode != Mode::kProfile) {
    answer(statement, run);
    return;
  }
  Profile profile;
  if (statement.mode == Mode::kProfile) {
    run.profile = &profile;
    run.threads = 1;
    give_rows(run, [](std::span<const Value> /*row*/) { return true; });
  }
  const Table table = explain(statement, run);
  observer.begin(table.columns);
  std::ignore = std::ranges::all_of(table.rows, [&](const List& row) { return observer.row(row); });
  observer.end();
}

bool Database::State::splits(const Statement& statement) {
  const auto& branches = statement.plan->branches;
  if (statement.mode == Mode::kExplain || statement.mode == Mode::kProfile || branches.size() != 1 ||
      branches[0].empty() || !fans_out(branches[0][0]))
    return false;
  const std::size_t shared = std::min(steps_per_model(branches[0]) + 1, branches[0].size());
  return std::ranges::none_of(std::span(branches[0]).first(shared), looks_at_all_models);
}

const Prefilter& Database::State::first_needs(const Statement& statement) {
  return statement.plan->branches[0][0].search->needs;
}

std::string Database::State::read_part(const Statement& statement, std::span<const std::uint32_t> models) {
  Observer silent;
  Run run{*statement.plan};
  prepare(run, *this, silent);
  run.only = models;
  Part part;
  run.give_batch = [&](Batch batch) {
    if (batch.rows > 0 || !batch.failures.empty()) part.batches.push_back(std::move(batch));
  };
  give_rows(run, [](std::span<const Value> /*row*/) { return true; });
  part.seen_ops.assign_range(run.seen_ops);
  return pack(part);
}

void Database::State::combine(const Statement& statement, const std::function<std::optional<std::string>()>& next_part,
                              Observer& observer) {
  Run run{*statement.plan};
  prepare(run, *this, observer);
  Part part;
  std::size_t taken = 0;
  run.take_batch = [&]() -> std::optional<Batch> {
    while (taken == part.batches.size()) {
      const auto bytes = next_part();
      if (!bytes) return std::nullopt;
      part = unpack<Part>(*bytes);
      taken = 0;
      run.seen_ops.insert_range(part.seen_ops);
    }
    return std::move(part.batches[taken++]);
  };
  answer(statement, run);
}

}  // namespace onnxql
