#include "shell/audit_table.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

List cells_of(std::initializer_list<std::string_view> texts) {
  return texts | std::views::transform(Value::string) | std::ranges::to<List>();
}

class AuditTable final : public ReportWriter {
 public:
  AuditTable(std::vector<Check> checks, Output& output)
      : checks_(std::move(checks)), output_(output), rows_(make_row_writer("table", output)) {}

  void add(const ModelAudit& model) override {
    ++models_;
    if (!model.failures.empty()) ++failed_;
    for (const Finding& finding : model.findings) {
      if (tallies_.empty()) rows_->begin(std::vector<std::string>{"severity", "check", "model", "graph", "evidence"});
      rows_->row(
          cells_of({name_of(finding.severity), finding.check, model.path, finding.graph, finding.evidence_text}));
      Tally& tally = tallies_[finding.check];
      ++tally.findings;
      if (std::exchange(tally.last_model, models_) != models_) ++tally.models;
    }
  }

  void finish() override {
    std::ranges::stable_sort(checks_, {}, &Check::severity);
    Table summary{.columns = {"severity", "check", "message", "findings", "models"}};
    std::map<Severity, std::size_t> totals;
    for (const Check& check : checks_) {
      const auto tally = tallies_.find(check.name);
      if (tally == tallies_.end()) continue;
      totals[check.severity] += tally->second.findings;
      List& row = summary.rows.emplace_back(cells_of({name_of(check.severity), check.name, check.message}));
      for (const std::size_t count : {tally->second.findings, tally->second.models})
        row.push_back(Value::integer(static_cast<std::int64_t>(count)));
    }
    if (!tallies_.empty()) {
      rows_->end();
      write_table(summary, "table", output_);
    }
    std::vector<std::string> parts;
    for (const auto& [severity, count] : totals) parts.push_back(amount(count, name_of(severity)));
    output_.write(concat(amount(checks_.size(), "check"), " on ", amount(models_, "model"), ": ",
                         parts.empty() ? "no findings" : join(parts, ", "),
                         failed_ == 0 ? "" : concat("; ", amount(failed_, "model"), " not fully audited"), '\n'));
  }

 private:
  struct Tally {
    std::size_t findings = 0;
    std::size_t models = 0;
    std::size_t last_model = 0;
  };

  std::vector<Check> checks_;
  Output& output_;
  std::unique_ptr<RowWriter> rows_;
  std::map<std::string, Tally> tallies_;
  std::size_t models_ = 0;
  std::size_t failed_ = 0;
};

std::string printable_lines(std::string_view text) {
  std::string out;
  for (const auto piece : std::views::split(text, '\n')) {
    std::string_view line(piece);
    if (line.ends_with('\r')) line.remove_suffix(1);
    out += printable(line) + '\n';
  }
  return out;
}

}  // namespace

std::unique_ptr<ReportWriter> make_audit_table(std::vector<Check> checks, Output& output) {
  return std::make_unique<AuditTable>(std::move(checks), output);
}

void write_check_list(std::span<const Check> checks, std::string_view format, Output& output) {
  Table table{.columns = {"check", "severity", "script", "message"}};
  if (format != "table") table.columns.append_range(std::array{"explanation", "source"});
  for (const Check& check : checks) {
    table.rows.push_back(
        cells_of({check.name, name_of(check.severity), check.script, check.message, check.explanation, check.source}));
    table.rows.back().resize(table.columns.size());
  }
  write_table(table, format, output);
}

void write_explanations(std::span<const Check> checks, Output& output) {
  for (const Check& check : checks) {
    output.write(concat(&check == checks.data() ? "" : "\n", output.styled(Style::kBold, printable(check.name)), " (",
                        name_of(check.severity), check.script.empty() ? "" : ", ", printable(check.script),
                        "): ", printable(check.message), "\n\n", printable_lines(check.explanation),
                        check.explanation.empty() ? "" : "\n", printable_lines(check.source + ';')));
  }
}

}  // namespace onnxql::shell
