#include "engine/audit/auditor.h"
#include "engine/cluster/jobs.h"

namespace onnxql::cluster {
namespace {

struct Audited {
  std::vector<ModelAudit> models;
  std::set<OpId> op_types;
};

}  // namespace

void audit(const Spread& spread, const AuditOptions& options, Auditor& auditor, std::span<const std::uint32_t> models,
           Observer& observer, const std::function<void(ModelAudit)>& each) {
  Tasks tasks(spread.database().options, Job::kAudit);
  spread.start(tasks, models, observer, [&](Batch /*batch*/) { return pack(options); });
  while (const auto result = tasks.next()) {
    auto audited = unpack<Audited>(*result);
    auditor.op_types().merge(audited.op_types);
    for (ModelAudit& model : audited.models) each(std::move(model));
  }
}

std::string audit_share(Unpacker& task, Database::State& database) {
  const std::vector<std::uint32_t> models = take_share(task, database);
  const auto options = task.take<AuditOptions>();
  Auditor auditor(database, options);
  Audited audited;
  auditor.run(models, [&](ModelAudit model) { audited.models.push_back(std::move(model)); });
  audited.op_types = auditor.op_types();
  return pack(audited);
}

}  // namespace onnxql::cluster
