#include "base/text.h"
#include "onnxql/catalog.h"
#include "shell/commands.h"
#include "shell/layout.h"
#include "shell/reporter.h"

namespace onnxql::shell {
namespace {

class IndexCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"index", "Make a catalog of models, or bring one up to date",
            "onnxql index zoo/ --db zoo.db\n"
            "onnxql index --db zoo.db             # again, with the sources that it remembers\n"
            "onnxql index --db zoo.db --status    # what is unreadable, changed, gone or new"};
  }

  std::vector<Option> options() override {
    Option sources = common_.source_option();
    sources.help = "Models and folders to add to those that the catalog remembers";
    sources.required = false;
    Option catalog = text_option("--db", "FILE", "The catalog", catalog_);
    catalog.required = true;
    return {sources,
            catalog,
            flag("--only", "Forget every source that is not named here", how_.only),
            flag("--status", "Change nothing; list the files that are unreadable, changed, gone or new", status_),
            choice_option("--format", "How to print the result (default: table)", row_formats(), format_),
            common_.threads_option(),
            common_.timeout_option(),
            common_.memory_option(),
            common_.scheduler_option()};
  }

  Status run() override {
    Options engine = common_.engine;
    engine.cancelled = &interrupted();
    if (status_) {
      if (!common_.sources.empty() || how_.only) fail_usage("--status takes no SOURCE and no --only");
      const Table table = catalog_status(catalog_, engine);
      write_table(table, format_, standard_output());
      return table.rows.empty() ? Status::kDone : Status::kFindings;
    }
    const IndexSummary summary = [&] {
      Reporter reporter;
      return index(common_.sources, catalog_, how_, engine, reporter);
    }();
    print(summary);
    return summary.failed == 0 ? Status::kDone : Status::kIncomplete;
  }

 private:
  void print(const IndexSummary& summary) const {
    Table table{.rows = {{}}};
    std::vector<std::string> parts;
    for (const auto& [name, count] : {std::pair("added", summary.added), std::pair("changed", summary.changed),
                                      std::pair("unchanged", summary.unchanged), std::pair("removed", summary.removed),
                                      std::pair("failed", summary.failed)}) {
      table.columns.emplace_back(name);
      table.rows[0].push_back(Value::integer(static_cast<std::int64_t>(count)));
      if (count > 0) parts.push_back(concat(with_commas(count), ' ', name));
    }
    if (format_ != "table") {
      write_table(table, format_, standard_output());
      return;
    }
    const std::size_t models = summary.added + summary.changed + summary.unchanged;
    standard_output().write(concat(printable(catalog_), " holds ", amount(models, "model"), parts.empty() ? "" : ": ",
                                   join(parts, ", "), '\n'));
  }

  CommonOptions common_;
  std::string catalog_;
  IndexOptions how_;
  bool status_ = false;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> index_command() { return std::make_unique<IndexCommand>(); }

}  // namespace onnxql::shell
