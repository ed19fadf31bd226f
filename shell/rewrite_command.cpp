#include <algorithm>

#include "base/text.h"
#include "onnxql/rewrite.h"
#include "shell/commands.h"
#include "shell/reporter.h"
#include "shell/rewrite_report.h"

namespace onnxql::shell {
namespace {

// One row for each model.
void write_rows(std::span<const ModelReport> reports, std::string_view format) {
  Table table;
  const Value blank = ModelReport().to_value();
  for (const auto& [key, value] : blank.as_map().entries) table.columns.push_back(key);
  for (const ModelReport& report : reports) {
    const Value fields = report.to_value();
    List& row = table.rows.emplace_back();
    for (const auto& [key, value] : fields.as_map().entries) row.push_back(value);
  }
  write_table(table, format, standard_output());
}

class RewriteCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"rewrite", "Run a script that changes models, and save the results",
            "onnxql rewrite model.onnx -f std:simplify -f std:fuse -o small.onnx --verify\n"
            "onnxql rewrite zoo/ -e 'MATCH y = Identity(x) REPLACE y WITH x' --dry-run\n"
            "onnxql rewrite zoo.db -f rules.oql --in-place --verify --dim sequence=128 --format json\n"
            "onnxql rewrite model.onnx --weights external -o split/model.onnx"};
  }

  std::vector<Option> options() override {
    std::vector<Option> options{
        common_.source_option(),
        common_.expression_option(),
        common_.file_option(),
        common_.parameter_option(),
        {"-o,--output", "FILE_OR_DIR", "Write every model here, changed or not",
         [this](const std::string& path) { output_ = Destination::at(path); }},
        flag("--in-place", "Replace the models that change", in_place_),
        flag("--dry-run", "Show what would change, and write nothing", dry_run_),
        choice_option("--weights", "Where to keep large tensors (default: keep)", {"keep", "embed", "external"},
                      weights_),
        choice_option("--format", "How to print the summary (default: text)", {"text", "json", "jsonl"}, format_),
        flag("--verify", "Run the original and the result in ONNX Runtime, and write only what agrees", verify_)};
    options.append_range(verify_options(verification_, verify_));
    options.append_range(std::vector{common_.threads_option(), common_.timeout_option(), common_.memory_option(),
                                     common_.scheduler_option()});
    return options;
  }

  Status run() override {
    RewriteOptions options{.destination = destination()};
    // Copying alone is of use to move weights.
    if (weights_.empty()) common_.require_script();
    if (verify_) options.verify = verification_;
    options.on_report = [this](const ModelReport& report) { note(report); };
    Database database = common_.open();
    Reporter reporter;
    try {
      rewrite(database, common_.scripts, options, reporter);
    } catch (const Error&) {
      if (!reports_.empty()) summarize(database.size());
      throw;
    }
    summarize(reports_.size());
    return reporter.status();
  }

 private:
  void note(const ModelReport& report) {
    reports_.push_back(report);
    if (format_ != "text" || output_fault_) return;
    try {
      write_report(report, standard_output());
    } catch (...) {
      // The models are the result: that no one reads the summary is no reason to leave a zoo half rewritten.
      output_fault_ = std::current_exception();
    }
  }

  void summarize(std::size_t models) const {
    if (output_fault_) std::rethrow_exception(output_fault_);
    if (format_ == "text") {
      standard_output().write(concat(totals_text(reports_, models), ". ", written_text(reports_), '\n'));
    } else {
      write_rows(reports_, format_);
    }
  }

  [[nodiscard]] Destination destination() const {
    if (output_ && in_place_) fail_usage("-o and --in-place exclude each other");
    if (!output_ && !in_place_ && !dry_run_)
      fail_usage("say where the results go: -o FILE_OR_DIR, --in-place or --dry-run");
    Destination destination;
    if (!dry_run_) destination = output_.value_or(Destination::in_place());
    destination.weights = weights_named(weights_);
    return destination;
  }

  [[nodiscard]] std::string written_text(std::span<const ModelReport> reports) const {
    const auto count = std::ranges::count_if(reports, [](const ModelReport& report) { return !report.output.empty(); });
    if (dry_run_) return "Dry run: nothing was written.";
    if (count == 0) return "Nothing was written.";
    return concat("Wrote ", counted(count, "model"), output_ ? " to " + printable(output_->path) : " in place", '.');
  }

  CommonOptions common_;
  std::optional<Destination> output_;
  bool in_place_ = false;
  bool dry_run_ = false;
  bool verify_ = false;
  VerifyOptions verification_;
  std::string weights_;
  std::string format_ = "text";
  std::vector<ModelReport> reports_;
  std::exception_ptr output_fault_;
};

}  // namespace

std::unique_ptr<Command> rewrite_command() { return std::make_unique<RewriteCommand>(); }

}  // namespace onnxql::shell
