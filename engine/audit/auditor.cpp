#include "engine/audit/auditor.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "engine/audit/checks.h"
#include "engine/audit/finding.h"
#include "engine/inspect/picture_of.h"
#include "engine/model_failure.h"
#include "engine/model_run.h"

namespace onnxql {
namespace {

constexpr PictureOptions kPictureOptions{.neighbours = 1, .most_nodes = 40};

}  // namespace

Auditor::Auditor(Database::State& database, const AuditOptions& options)
    : database_(database), options_(options), checks_(compile_checks(database, options)) {}

void Auditor::run(std::span<const std::uint32_t> models, const std::function<void(ModelAudit)>& each) {
  Sources& sources = database_.sources;
  Prefilter any{.kind = Prefilter::Kind::kAny};
  for (const Statement& check : checks_) any.parts.push_back(check.needs);
  const std::vector<std::uint32_t> candidates = sources.candidates(options_.census ? Prefilter() : any);
  for_each_in_order(models.size(), database_.threads(), [&](std::size_t i, int /*worker*/) -> Continuation {
    watch::poll();
    const std::uint32_t number = models[i];
    ModelAudit audit{.path = sources.path(number), .relative_path = sources.relative_path(number)};
    std::vector<OpId> op_types;
    const auto failure = failure_of([&] {
      if (!std::ranges::binary_search(candidates, number)) return;
      const auto model = sources.open(number, database_.options.keep_models);
      for (const auto& [op, count] : model->topology().op_counts()) op_types.push_back(op);
      examine(*model, number, audit);
    });
    if (failure) audit.failures.push_back(*failure);
    return [&, audit = std::move(audit), op_types = std::move(op_types)]() mutable {
      op_types_.insert_range(op_types);
      each(std::move(audit));
      return true;
    };
  });
}

void Auditor::examine(const Model& model, std::uint32_t number, ModelAudit& audit) const {
  if (options_.census) {
    audit.opset = model.opset(GraphId::kMain, "");
    for (const auto& [op, count] : model.topology().op_counts()) {
      if (count > 0) audit.op_counts.emplace_back(op_type(op).qualified(), count);
    }
    std::ranges::sort(audit.op_counts);
  }
  // One cause, such as a missing file, stops several checks, and is told once.
  std::vector<std::pair<Error, std::vector<std::string>>> stopped;
  for (const Statement& check : checks_) {
    if (!may_match(check.needs, model)) continue;
    const auto failure = failure_of([&] { run_check(check, model, number, audit); });
    if (!failure) continue;
    const auto same =
        std::ranges::find(stopped, failure->message, [](const auto& entry) { return entry.first.message; });
    (same != stopped.end() ? *same : stopped.emplace_back(*failure, 0)).second.push_back(check.name);
  }
  for (auto& [error, names] : stopped) {
    error.message = concat(join(names, ", "), " could not run: ", error.message);
    audit.failures.push_back(std::move(error));
  }
}

void Auditor::run_check(const Statement& check, const Model& model, std::uint32_t number, ModelAudit& audit) const {
  std::size_t rows = 0;
  for_each_row(check, model, number, [&](std::span<const Value> row) {
    watch::tick(64);
    Finding& finding = audit.findings.emplace_back(finding_of(check, model, row));
    if (rows++ < options_.pictures) finding.picture = picture_of(model, row, kPictureOptions);
    return true;
  });
}

void Auditor::warn_of_unknown_labels(Observer& observer) const {
  std::vector<OpId> known = database_.sources.known_operators();
  known.append_range(op_types_);
  for (const Statement& check : checks_) {
    for (const Error& warning : unknown_labels(check, known)) observer.warning(warning);
  }
}

}  // namespace onnxql
