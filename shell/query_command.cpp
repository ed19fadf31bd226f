#include "base/text.h"
#include "shell/commands.h"
#include "shell/picture_report.h"

namespace onnxql::shell {
namespace {

class QueryCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"query", "Run statements that read models, and print their rows",
            "onnxql query zoo/ -e 'MATCH (n:Op) RETURN n.op, count(*) AS uses ORDER BY uses DESC'\n"
            "onnxql query model.onnx -e 'MATCH m:Mul(x, Sigmoid(x)) RETURN m, x' --format json\n"
            "onnxql query zoo.db -f wide_convs.oql --param channels=512 --format csv\n"
            "onnxql query model.onnx -e 'MATCH y = Mul(x, Sigmoid(x)) RETURN x, y LIMIT 1' --picture silu.svg"};
  }

  std::vector<Option> options() override {
    std::vector<Option> options{
        common_.source_option(),
        common_.expression_option(),
        common_.file_option(),
        common_.parameter_option(),
        choice_option("--format", "How to print rows (default: table)", row_formats(), format_),
        text_option("--picture", "FILE", "Draw the last result: .svg, .html, .dot, .txt, or - in place of the rows",
                    picture_)};
    options.append_range(picture_options(drawing_));
    options.append_range(std::vector{
        text_option("--export", "FILE", "Save the first row's operators as a model of their own", export_),
        flag("--no-weights", "In that model, make constants of more than 1 KiB inputs", no_weights_),
        common_.threads_option(), common_.timeout_option(), common_.memory_option(), common_.scheduler_option()});
    return options;
  }

  Status run() override {
    common_.require_script();
    if (!picture_.empty() && picture_ != "-") check_picture_path(picture_);
    Database database = common_.open();
    const auto rows = picture_ == "-" ? nullptr : make_row_writer(format_, standard_output());
    if (picture_.empty() && export_.empty()) {
      Reporter reporter(rows.get());
      return query(database, rows.get(), reporter);
    }
    RowKeeper keeper(rows.get());
    const Status status = query(database, rows.get(), keeper);
    if (keeper.kept.rows.empty()) {
      keeper.warning(Error(Error::Stage::kUsage, "the result has no rows, so there is nothing to draw or export"));
      return status;
    }
    if (!picture_.empty()) draw(picture_of(database, keeper.kept.rows, drawing_));
    if (!export_.empty())
      export_subgraph(database, subgraph_of(database, keeper.kept.rows[0]), export_, keeper, !no_weights_);
    return status;
  }

 private:
  Status query(Database& database, RowWriter* rows, Reporter& reporter) const {
    for (const Script& script : common_.scripts) database.query(script, reporter);
    if (rows != nullptr) rows->finish();
    return reporter.status();
  }

  void draw(const Picture& picture) const {
    check_picture(picture);
    if (picture_ != "-") return save_picture(picture, picture_);
    for (const std::string& line : picture_lines(picture, standard_output())) standard_output().write(line + '\n');
  }

  CommonOptions common_;
  std::string format_ = "table";
  std::string picture_;
  PictureOptions drawing_;
  std::string export_;
  bool no_weights_ = false;
};

}  // namespace

std::unique_ptr<Command> query_command() { return std::make_unique<QueryCommand>(); }

}  // namespace onnxql::shell
