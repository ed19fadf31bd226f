// An audit of every model of a Database, here or on a cluster.

#include "onnxql/audit.h"

#include <numeric>

#include "engine/audit/auditor.h"
#include "engine/cluster/jobs.h"

namespace onnxql {

void audit(Database& database, const AuditOptions& options, Observer& observer,
           const std::function<void(ModelAudit)>& each) {
  Database::State& state = database.state();
  const watch::Scope scope(state.watch(), watch::current());
  const cluster::Spread spread(state);
  Auditor auditor(state, options);
  state.sources.warn(observer);
  std::vector<std::uint32_t> models(state.sources.size());
  std::ranges::iota(models, 0U);
  std::size_t done = 0;
  observer.progress(done, models.size());
  const auto take = [&](ModelAudit model) {
    for (const Error& failure : model.failures) observer.failure(model.path, failure);
    each(std::move(model));
    observer.progress(++done, models.size());
  };
  if (spread.has_cluster()) {
    cluster::audit(spread, options, auditor, models, observer, take);
  } else {
    auditor.run(models, take);
  }
  auditor.warn_of_unknown_labels(observer);
}

}  // namespace onnxql
