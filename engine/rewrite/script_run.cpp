#include "engine/rewrite/script_run.h"

#include <algorithm>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/model_run.h"
#include "engine/rewrite/statement_run.h"
#include "storage/edit/faults.h"

namespace onnxql {
namespace {

class ScriptRun {
 public:
  ScriptRun(Model& model, std::uint32_t number) : model_(model), number_(number), was_edited_(model.edited()) {
    outcome_.operators_before = model.topology().operator_count();
  }

  void run(const Statement& statement) {
    if (statement.kind == Statement::Kind::kRepeat) {
      repeat(statement);
    } else {
      rewrite(statement);
    }
  }

  ScriptOutcome finish(std::span<const Statement> statements) {
    outcome_.changed = changes_ > 0;
    if (outcome_.changed) {
      editor_->finish();
      check_for_new_faults(model_);
    } else if (editor_ && !was_edited_) {
      model_ = Model(model_.origin());
    }
    outcome_.operators_after = model_.topology().operator_count();
    list_tallies(statements);
    return std::move(outcome_);
  }

 private:
  struct Progress {
    RuleTally tally;
    std::optional<std::uint64_t> idle_at;  // `changes_` when it last ran and changed nothing.
  };

  void list_tallies(std::span<const Statement> statements) {
    for (const Statement& statement : statements) {
      list_tallies(statement.body);
      const auto found = progress_.find(&statement);
      if (found == progress_.end() || (found->second.tally.applied == 0 && found->second.tally.skipped.empty()))
        continue;
      outcome_.rules.push_back(std::move(found->second.tally));
      outcome_.rules.back().title = statement.title();
    }
  }

  void note_skipped(const Statement& statement, const std::string& reason, const SourceSpan* place, bool surprising) {
    auto& skipped = progress_[&statement].tally.skipped;
    auto entry = std::ranges::find(skipped, reason, &RuleTally::Skipped::reason);
    if (entry == skipped.end()) {
      // Reasons that quote ONNX Runtime can differ in every row.
      constexpr std::size_t kMostReasons = 20;
      if (skipped.size() >= kMostReasons && reason != "of other reasons")
        return note_skipped(statement, "of other reasons", place, false);
      entry = skipped.insert(entry, {reason});
      if (surprising)
        outcome_.warnings.emplace_back(Error::Stage::kRun, "a row was skipped because " + reason,
                                       place != nullptr ? *place : statement.span);
    }
    ++entry->rows;
  }

  void rewrite(const Statement& statement) {
    if (!may_match(statement.needs, model_)) return;
    Progress& progress = progress_[&statement];
    if (progress.idle_at == changes_) return;
    const std::vector<RowEdits> rows = collect_edits(statement, model_, number_);
    std::uint64_t applied = 0;
    if (!rows.empty()) {
      if (!editor_) folder_.emplace(editor_.emplace(model_));
      try {
        applied =
            apply_rows(rows, *editor_, *folder_, [&](const auto&... skipped) { note_skipped(statement, skipped...); });
      } catch (Error& error) {
        if (!error.span.script && error.stage != Error::Stage::kStopped) error.span = statement.span;
        throw;
      }
    }
    if (applied == 0) {
      progress.idle_at = changes_;
      return;
    }
    progress.tally.applied += applied;
    ++changes_;
    last_to_change_ = &statement;
    if (model_.topology().operator_count() > most_operators_) {
      fail_unsettled(concat("has grown the model past ", most_operators_, " operators"));
    }
  }

  void repeat(const Statement& statement) {
    const std::size_t limit =
        (model_.topology().operator_count() * limits::kRepeatGrowthFactor) + limits::kRepeatGrowthSlack;
    const std::size_t outer_limit = std::exchange(most_operators_, std::min(most_operators_, limit));
    for (int round = 0;; ++round) {
      watch::poll();
      const std::uint64_t before = changes_;
      for (const Statement& inner : statement.body) run(inner);
      if (changes_ == before) break;
      if (round == limits::kRepeatRounds)
        fail_unsettled(concat("still changes the model after ", limits::kRepeatRounds, " rounds"));
    }
    most_operators_ = outer_limit;
  }

  [[noreturn]] void fail_unsettled(std::string_view how) const {
    throw Error(Error::Stage::kModel, concat("REPEAT does not come to rest: ", last_to_change_->title(), ' ', how),
                last_to_change_->span, "add a condition that its own result no longer meets");
  }

  Model& model_;
  std::uint32_t number_;
  bool was_edited_;
  std::optional<Editor> editor_;
  std::optional<Folder> folder_;
  ScriptOutcome outcome_;
  std::map<const Statement*, Progress> progress_;
  std::uint64_t changes_ = 0;  // How many times a statement has changed something.
  const Statement* last_to_change_ = nullptr;
  std::size_t most_operators_ = SIZE_MAX;
};

}  // namespace

ScriptOutcome run_script(std::span<const Statement> statements, Model& model, std::uint32_t number,
                         const ReadStatement& on_read) {
  ScriptRun run(model, number);
  for (const Statement& statement : statements) {
    if (statement.kind == Statement::Kind::kRewrite || statement.kind == Statement::Kind::kRepeat) {
      run.run(statement);
    } else if (on_read) {
      on_read(statement, model);
    }
  }
  return run.finish(statements);
}

}  // namespace onnxql
