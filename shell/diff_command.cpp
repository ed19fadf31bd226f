#include "base/text.h"
#include "shell/commands.h"
#include "shell/diff_report.h"
#include "shell/reporter.h"

namespace onnxql::shell {
namespace {

class DiffCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"diff", "Compare two models by structure, whatever their names and node order",
            "onnxql diff before.onnx after.onnx\n"
            "onnxql diff base.onnx tuned.onnx --no-weights\n"
            "onnxql diff before.onnx after.onnx --format json"};
  }

  std::vector<Option> options() override {
    Option before = text_option("A", "FILE", "A model", before_);
    Option after = text_option("B", "FILE", "The model to compare it with", after_);
    before.required = after.required = true;
    return {before,
            after,
            flag("--no-weights", "Compare constants of more than 1 KiB by type and shape alone", no_weights_),
            choice_option("--format", "How to print the differences (default: text)", {"text", "json"}, format_),
            common_.timeout_option(),
            common_.memory_option()};
  }

  Status run() override {
    Database before = open(before_);
    Database after = open(after_);
    const Diff found = [&] {
      const Reporter progress;
      return diff(before, 0, after, 0, {.weights = !no_weights_});
    }();
    Output& output = standard_output();
    if (format_ == "json") {
      std::string json;
      append_json(json, found.to_value());
      output.write(json + '\n');
    } else {
      for (const std::string& line : diff_lines(found, output)) output.write(line + '\n');
      output.write(diff_totals(found) + '\n');
    }
    return found.entries.empty() ? Status::kDone : Status::kFindings;
  }

 private:
  [[nodiscard]] Database open(const std::string& source) const {
    Database database = common_.open();
    database.add(source);
    if (database.size() != 1) {
      fail_usage("diff compares one model with one, but ", in_quotes(source), " holds ",
                 counted(database.size(), "model"));
    }
    return database;
  }

  CommonOptions common_;
  std::string before_;
  std::string after_;
  bool no_weights_ = false;
  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace onnxql::shell
