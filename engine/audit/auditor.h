#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "engine/database_state.h"
#include "onnxql/audit.h"

namespace onnxql {

// The checks of one audit, compiled. The database and the options must outlive it.
class Auditor {
 public:
  Auditor(Database::State& database, const AuditOptions& options);

  // Audits the models in parallel, and gives each in turn on the calling thread.
  void run(std::span<const std::uint32_t> models, const std::function<void(ModelAudit)>& each);
  // Of labels that neither ONNX nor any model so far knows.
  void warn_of_unknown_labels(Observer& observer) const;
  // Those of the models so far.
  [[nodiscard]] std::set<OpId>& op_types() { return op_types_; }

 private:
  void examine(const Model& model, std::uint32_t number, ModelAudit& audit) const;
  void run_check(const Statement& check, const Model& model, std::uint32_t number, ModelAudit& audit) const;

  Database::State& database_;
  const AuditOptions& options_;
  std::vector<Statement> checks_;
  std::set<OpId> op_types_;
};

}  // namespace onnxql
