#pragma once

#include "engine/cluster/spread.h"

// The jobs. Each has a half for the client, and one that a worker runs on each task and that returns its result.
namespace onnxql {

class Auditor;
class ScriptReach;
struct AuditOptions;
struct IndexSummary;
struct ModelAudit;
struct ModelJob;
struct RewriteOptions;
struct RewriteTask;

namespace cluster {

// `statement` is number `place` of those that the script compiles to, and can be split.
void read(const Spread& spread, const Script& script, std::size_t place, const Statement& statement,
          Observer& observer);
[[nodiscard]] std::string read_share(Unpacker& task, Database::State& database);

// Like `for_each_job`.
void rewrite(const Spread& spread, std::span<const Script> scripts, const RewriteOptions& options,
             std::span<const RewriteTask> plan, const ScriptReach& reach, Observer& observer,
             const std::function<void(ModelJob&)>& done);
[[nodiscard]] std::string rewrite_share(Unpacker& task, Database::State& database, const TaskTools& tools);

// Like Auditor::run.
void audit(const Spread& spread, const AuditOptions& options, Auditor& auditor, std::span<const std::uint32_t> models,
           Observer& observer, const std::function<void(ModelAudit)>& each);
[[nodiscard]] std::string audit_share(Unpacker& task, Database::State& database);

// Makes `folder` hold shard catalogs of just these sources.
[[nodiscard]] IndexSummary index(std::span<const std::string> sources, const std::string& folder,
                                 const Options& options, Observer& observer);
[[nodiscard]] std::string index_shard(Unpacker& task);

}  // namespace cluster
}  // namespace onnxql
