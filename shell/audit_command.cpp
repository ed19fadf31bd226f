#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "onnxql/audit.h"
#include "shell/audit_table.h"
#include "shell/commands.h"
#include "shell/reporter.h"

namespace onnxql::shell {
namespace {

Option names_option(std::string name, std::string help, std::vector<std::string>& target) {
  return {std::move(name), "NAME,...", std::move(help), [&target](const std::string& names) {
            for (const auto name : std::views::split(names, ',')) target.emplace_back(std::string_view(name));
          }};
}

class AuditCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"audit", "Run checks on models, and report what they find",
            "onnxql audit zoo/                                # std:lint\n"
            "onnxql audit zoo.db -f std:security -f std:weights --format html -o report.html\n"
            "onnxql audit zoo/ -f team.oql --baseline accepted.json --fail-on warning --format sarif\n"
            "onnxql audit --list\n"
            "onnxql audit --explain trigger"};
  }

  std::vector<Option> options() override {
    Option sources = common_.source_option();
    sources.required = false;
    Option file = common_.file_option();
    file.help = "Checks: a file, std:NAME, or - for standard input (default: std:lint)";
    return {sources,
            file,
            common_.expression_option(),
            common_.parameter_option(),
            names_option("--select", "Run only these checks; * stands for any text", audit_.select),
            names_option("--ignore", "Leave these checks out", audit_.ignore),
            flag("--list", "List the checks: all that ship, unless -f is given", list_),
            names_option("--explain", "Say what these checks look for, and how", explain_),
            choice_option("--format", "How to print findings (default: table)", {"table", "json", "sarif", "html"},
                          format_),
            text_option("-o,--output", "FILE", "Write the report here", output_),
            choice_option("--fail-on", "Exit with 1 for findings this grave or graver (default: error)",
                          {"error", "warning", "note", "never"}, fail_on_),
            text_option("--baseline", "FILE", "Leave out the findings that this file accepts", baseline_),
            text_option("--write-baseline", "FILE", "Accept every finding, and record it in this file", new_baseline_),
            common_.threads_option(),
            common_.timeout_option(),
            common_.memory_option(),
            common_.scheduler_option()};
  }

  Status run() override {
    audit_.scripts = common_.scripts;
    const bool describes = list_ || !explain_.empty();
    if (!describes && common_.sources.empty())
      fail_usage("name a SOURCE to audit: a model, a folder of models, or a catalog");
    if (!baseline_.empty() && !new_baseline_.empty()) fail_usage("--baseline and --write-baseline exclude each other");
    for (const std::string& path : {output_, new_baseline_}) common_.check_text_target(path);
    if (const std::string baseline = baseline_ + new_baseline_;
        !output_.empty() && (output_ == baseline || is_same_file(output_, baseline))) {
      fail_usage("-o names the report, and ", in_quotes(output_), " is the baseline");
    }
    Status status = Status::kDone;
    const auto write = [&](Output& output) { status = describes ? describe_checks(output) : audit_into(output); };
    output_.empty() ? write(standard_output()) : write_file(output_, write);
    return status;
  }

 private:
  Status audit_into(Output& output) {
    Baseline baseline = baseline_.empty() ? Baseline(new_baseline_) : Baseline::read(baseline_);
    Database database = common_.open();
    if (format_ == "html") audit_.prepare_html(database.size());
    const std::vector<Check> checks = checks_of(database, audit_);

    const auto report = format_ == "table"
                            ? make_audit_table(checks, output)
                            : ReportWriter::make(format_, checks, [&](std::string_view text) { output.write(text); });
    std::size_t accepted = 0;
    bool found = false;
    Reporter reporter;
    audit(database, audit_, reporter, [&](ModelAudit model) {
      if (new_baseline_.empty()) {
        accepted += baseline.filter(model);
        found |= std::ranges::any_of(model.findings, [&](const Finding& finding) { return fails(finding.severity); });
      } else {
        accepted += model.findings.size();
        baseline.add(model);
      }
      report->add(model);
    });
    report->finish();
    output.flush();
    if (!new_baseline_.empty()) baseline.save();
    if (!new_baseline_.empty() || accepted > 0)
      print_note(concat(printable(baseline_ + new_baseline_), " accepts ", counted(accepted, "finding")));
    return found && reporter.failures() == 0 ? Status::kFindings : reporter.status();
  }

  [[nodiscard]] bool fails(Severity severity) const {
    return std::ranges::any_of(std::array{Severity::kError, Severity::kWarning, Severity::kNote},
                               [&](Severity least) { return name_of(least) == fail_on_ && severity <= least; });
  }

  Status describe_checks(Output& output) {
    audit_.select.append_range(explain_);
    if (audit_.select.empty()) audit_.select = {"*"};
    Database database = common_.open();
    const std::vector<Check> checks = checks_of(database, audit_);
    if (format_ != "table" && format_ != "json") fail_usage("checks are listed as a table or as json");
    if (explain_.empty() || format_ == "json") {
      write_check_list(checks, format_, output);
    } else {
      write_explanations(checks, output);
    }
    return Status::kDone;
  }

  CommonOptions common_;
  AuditOptions audit_;
  bool list_ = false;
  std::vector<std::string> explain_;
  std::string format_ = "table";
  std::string output_;
  std::string fail_on_ = "error";
  std::string baseline_;
  std::string new_baseline_;
};

}  // namespace

std::unique_ptr<Command> audit_command() { return std::make_unique<AuditCommand>(); }

}  // namespace onnxql::shell
