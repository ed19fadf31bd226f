#include "engine/bulk/file_rewrite.h"

#include <algorithm>

#include "base/text.h"

namespace onnxql {

std::vector<Statement> compile_rewrites(const Database::State& database, std::span<const Script> scripts) {
  std::vector<Statement> statements;
  for (const Script& script : scripts) statements.append_range(database.compile(script));
  const auto reads = [](const Statement& statement) { return statement.kind == Statement::Kind::kRead; };
  const bool only_reads = std::ranges::all_of(statements, reads);
  for (const Statement& statement : statements) {
    if (only_reads || statement.mode == Statement::Mode::kExplain || statement.mode == Statement::Mode::kProfile)
      throw Error(Error::Stage::kBind, "this statement changes nothing", statement.span, "`onnxql query` runs it");
    if (statement.kind == Statement::Kind::kCheck)
      throw Error(Error::Stage::kBind, "a CHECK changes nothing", statement.span, "`onnxql audit` runs it");
  }
  return statements;
}

void FileRewrite::run(ModelJob& job, const RewriteTask& task, bool reached) {
  const bool stays = task.output.empty() || (task.output == job.report.path && weights == Weights::kKeep);
  if (stays && !reached) return;
  const auto model = sources.open(static_cast<std::uint32_t>(task.model), false);
  if (!task.stamp.empty() && task.stamp != stamp_text(job.report.path))
    fail_model("the file has changed since the rewrite was planned");
  const auto edited = reached ? job.edit(*model, statements) : nullptr;
  if (edited && verify) job.verify(*edited, *verify, verify_threads);
  if (task.output.empty()) return;
  const Model& result = edited ? *edited : *model;
  if (before_replacing && (result.edited() || weights != Weights::kKeep) && is_own_file(job.report.path, task.output))
    before_replacing(job);
  job.save(result, task.output, weights, data_users);
}

}  // namespace onnxql
