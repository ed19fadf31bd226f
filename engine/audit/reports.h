#pragma once

#include "onnxql/audit.h"

namespace onnxql {

[[nodiscard]] std::unique_ptr<ReportWriter> make_sarif_report(std::vector<Check> checks, ReportWriter::Sink sink);
[[nodiscard]] std::unique_ptr<ReportWriter> make_html_report(std::vector<Check> checks, ReportWriter::Sink sink);

// The place of a finding's check. Fails (kUsage) if it is not among them.
[[nodiscard]] std::size_t index_of_check(std::span<const Check> checks, const Finding& finding);

}  // namespace onnxql
