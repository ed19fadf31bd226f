#pragma once

#include <span>

#include "onnxql/audit.h"
#include "shell/terminal.h"

// Audits and their checks, as a terminal shows them.
namespace onnxql::shell {

// A row for each finding, then one for each check that found something. `output` must outlive the writer.
[[nodiscard]] std::unique_ptr<ReportWriter> make_audit_table(std::vector<Check> checks, Output& output);
// `format` is one of `row_formats`.
void write_check_list(std::span<const Check> checks, std::string_view format, Output& output);
void write_explanations(std::span<const Check> checks, Output& output);

}  // namespace onnxql::shell
