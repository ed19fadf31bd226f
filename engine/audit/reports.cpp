#include "engine/audit/reports.h"

#include <algorithm>

#include "base/text.h"
#include "engine/plain_values.h"

namespace onnxql {
namespace {

// One array, with a line for each finding.
class JsonReport final : public ReportWriter {
 public:
  explicit JsonReport(Sink sink) : sink_(std::move(sink)) {}

  void add(const ModelAudit& model) override {
    for (const Finding& finding : model.findings)
      sink_(concat(std::exchange(empty_, false) ? "[" : ",\n ", plain::json(finding.to_value(model.path))));
  }

  void finish() override { sink_(empty_ ? "[]\n" : "]\n"); }

 private:
  Sink sink_;
  bool empty_ = true;
};

}  // namespace

std::unique_ptr<ReportWriter> ReportWriter::make(std::string_view format, std::vector<Check> checks, Sink sink) {
  if (format == "json") return std::make_unique<JsonReport>(std::move(sink));
  if (format == "sarif") return make_sarif_report(std::move(checks), std::move(sink));
  if (format == "html") return make_html_report(std::move(checks), std::move(sink));
  fail_usage("a report is json, sarif or html, not ", in_quotes(format));
}

std::size_t index_of_check(std::span<const Check> checks, const Finding& finding) {
  const auto check = std::ranges::find(checks, finding.check, &Check::name);
  if (check == checks.end()) fail_usage("the report was not made for the check ", in_quotes(finding.check));
  return check - checks.begin();
}

}  // namespace onnxql
