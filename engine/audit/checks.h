#pragma once

#include <vector>

#include "engine/database_state.h"
#include "onnxql/audit.h"

namespace onnxql {

// The CHECK statements of the options' scripts that are selected and not ignored. Their names differ.
[[nodiscard]] std::vector<Statement> compile_checks(const Database::State& database, const AuditOptions& options);
[[nodiscard]] Severity severity_of(const Statement& check);

}  // namespace onnxql
