#pragma once

#include "engine/bulk/model_job.h"
#include "engine/bulk/output_plan.h"

// One model from file to file, wherever its rewrite was planned.
namespace onnxql {

// Fails on CHECK, EXPLAIN and PROFILE, and if the scripts only read.
[[nodiscard]] std::vector<Statement> compile_rewrites(const Database::State& database, std::span<const Script> scripts);

// Threads may share it.
struct FileRewrite {
  // A model that is not `reached` cannot match, and is at most copied.
  void run(ModelJob& job, const RewriteTask& task, bool reached);

  Sources& sources;
  std::span<const Statement> statements;
  Weights weights = Weights::kKeep;
  const std::optional<VerifyOptions>& verify;
  int verify_threads = 1;
  // If set, hears of each job just before it may replace its source.
  std::function<void(const ModelJob&)> before_replacing;
  DataUsers data_users;
};

}  // namespace onnxql
