#include "shell/commands.h"
#include "shell/reporter.h"

namespace onnxql::shell {
namespace {

class QueryCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"query", "Run statements that read models, and print their rows",
            "onnxql query zoo/ -e 'MATCH (n:Op) RETURN n.op, count(*) AS uses ORDER BY uses DESC'\n"
            "onnxql query model.onnx -e 'MATCH m:Mul(x, Sigmoid(x)) RETURN m, x' --format json\n"
            "onnxql query zoo.db -f wide_convs.oql --param channels=512 --format csv"};
  }

  std::vector<Option> options() override {
    return {common_.source_option(),
            common_.expression_option(),
            common_.file_option(),
            common_.parameter_option(),
            choice_option("--format", "How to print rows (default: table)", row_formats(), format_),
            common_.threads_option(),
            common_.timeout_option(),
            common_.memory_option()};
  }

  Status run() override {
    common_.require_script();
    Database database = common_.open();
    const auto rows = make_row_writer(format_, standard_output());
    Reporter reporter(rows.get());
    for (const Script& script : common_.scripts) database.query(script, reporter);
    rows->finish();
    return reporter.status();
  }

 private:
  CommonOptions common_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> query_command() { return std::make_unique<QueryCommand>(); }

}  // namespace onnxql::shell
