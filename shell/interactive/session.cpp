#include "shell/interactive/session.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "base/text.h"
#include "onnxql/inspect.h"
#include "onnxql/syntax.h"
#include "shell/interactive/entry.h"
#include "shell/layout.h"
#include "shell/picture_report.h"
#include "shell/rewrite_report.h"

namespace onnxql::shell {
namespace {

namespace fs = std::filesystem;

class Stopwatch {
 public:
  // The time since the last call.
  std::string lap() {
    const auto start = std::exchange(start_, std::chrono::steady_clock::now());
    const double ms = std::chrono::duration<double, std::milli>(start_ - start).count();
    return ms < 10     ? std::format("{:.1f} ms", ms)
           : ms < 1000 ? std::format("{:.0f} ms", ms)
                       : std::format("{:.1f} s", ms / 1000);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Streams rows, or shows the first page of a table once it has the count.
class ResultPrinter final : public RowKeeper {
 public:
  ResultPrinter(Screen& screen, RowWriter* stream) : RowKeeper(stream), screen_(screen), stream_(stream) {}

  void begin(std::span<const std::string> columns) override {
    RowKeeper::begin(columns);
    is_open = has_result = true;
  }

  void end() override {
    RowKeeper::end();
    show(concat(amount(row_count, "row"), ", ", clock.lap()));
  }

  void show(std::string_view summary) {
    is_open = false;
    if (stream_ == nullptr) screen_.page(kept, kept.rows.size() > 1 && model_of(kept.rows[0]).has_value());
    const bool is_cut = stream_ == nullptr && row_count > kept.rows.size();
    screen_.remark(concat(summary, is_cut ? concat("; the first ", with_commas(kMostRows), " are kept") : ""));
  }

  Stopwatch clock;
  bool is_open = false;
  bool has_result = false;

 private:
  Screen& screen_;
  RowWriter* stream_;
};

// Hands warnings and failures on.
class OpTypeCounter final : public Observer {
 public:
  explicit OpTypeCounter(Observer& outer) : outer_(outer) {}

  bool row(std::span<const Value> values) override {
    const std::string& domain = values[0].as_string();
    counts.emplace_back(concat(domain, domain.empty() ? "" : ".", values[1].as_string()), values[2].as_int());
    return true;
  }
  void warning(const Error& warning) override { outer_.warning(warning); }
  void failure(const std::string& path, const Error& error) override { outer_.failure(path, error); }
  void progress(std::size_t done, std::size_t total) override { outer_.progress(done, total); }

  std::vector<std::pair<std::string, std::uint64_t>> counts;

 private:
  Observer& outer_;
};

}  // namespace

Session::Session(CommonOptions options) : options_(std::move(options)) {
  options_.engine.keep_models = true;
  database_ = std::make_unique<Database>(options_.open());
  workspace_ = std::make_unique<Workspace>(*database_);
  for (const auto& [name, value] : options_.parameters) parameters_.set(name, value);
}

void Session::open(const std::string& source) {
  database_->add(source);
  options_.sources.push_back(source);
  use(std::nullopt);
}

void Session::close() {
  options_.sources.clear();
  options_.parameters = parameters_.entries;
  workspace_.reset();
  *database_ = options_.open();
  workspace_ = std::make_unique<Workspace>(*database_);
  use(std::nullopt);
  outdate_result();
  Observer silent;
  const std::vector<Script> definitions = journal_.definitions();
  journal_.forget_edits();
  for (const Script& script : definitions) workspace_->run(script, silent);
}

void Session::use(std::optional<std::size_t> model) {
  in_use_ = model;
  database_->focus(model);
  ++revision_;
}

void Session::set_parameter(const std::string& name, const Value& value) {
  database_->set_parameter(name, value);
  parameters_.set(name, value);
}

void Session::run(const Script& script) {
  const auto stream =
      screen.is_paging() && screen.mode == "table" ? nullptr : make_row_writer(screen.mode, screen.output());
  const std::size_t steps = workspace_->history().size();
  std::vector<ModelReport> reports;
  std::string time;
  bool has_result = false;
  {
    ResultPrinter printer(screen, stream.get());
    const auto keep = [&] {
      note_failures(printer.failures());
      if (has_result = printer.has_result; !has_result) return;
      if (stream) stream->finish();
      result_ = std::move(printer.kept);
      result_is_outdated_ = false;
    };
    try {
      reports = workspace_->run(script, printer, in_use_);
    } catch (const Error&) {
      if (printer.is_open && printer.row_count > 0)
        printer.show(concat(with_commas(printer.row_count), " rows so far"));
      keep();
      throw;
    }
    keep();
    time = printer.clock.lap();
  }
  const bool edited = workspace_->history().size() > steps;
  journal_.add(script, edited, parameters_, in_use_ && database_->size() > 1 ? database_->path(*in_use_) : "");
  if (script.name.empty() || script.name == kStandardInput) keep_defaults(script);
  if (edited) outdate_result();
  if (!reports.empty() || (!has_result && changes_models(script.text))) report_edits(std::move(reports), time);
  if (!edited && !has_result && script.name.starts_with("std:")) screen.remark("No model changed.");
  if (database_->size() == 0 && has_result && result_->rows.empty())
    screen.remark("No model is open: .open takes a file, a folder or a catalog.");
}

// A DEFAULT holds for the rest of its script, and what is typed or piped comes in many pieces.
void Session::keep_defaults(const Script& script) {
  for (const auto& [first_word, parameter, text] : statements_of(script.text)) {
    if (first_word != "default") continue;
    set_parameter(parameter.substr(1), database_->query(concat(text, " RETURN ", parameter)).rows[0][0]);
  }
}

void Session::report_edits(std::vector<ModelReport> reports, std::string_view time) {
  const std::string totals = totals_text(reports, in_use_ ? 1 : database_->size());
  const std::size_t count = reports.size();
  const std::size_t lines = count == 0 ? 1 : 1 + reports[0].rules.size();
  screen.page(
      count, "model",
      [this, reports = std::move(reports)](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) write_report(reports[i], screen.report_output());
      },
      lines);
  screen.report_output().write(concat(totals, screen.interactive ? concat(", ", time) : "", '\n'));
}

std::optional<Script> Session::undo() {
  std::optional<Script> script = workspace_->undo();
  if (script) {
    journal_.undo();
    outdate_result();
  }
  return script;
}

std::optional<std::size_t> Session::sole_model() const { return database_->size() == 1 ? 0 : in_use_; }

std::size_t Session::model() const {
  if (const auto sole = sole_model()) return *sole;
  if (database_->size() == 0)
    throw Error(Error::Stage::kUsage, "no model is open", {}, ".open takes a file, a folder or a catalog");
  throw Error(Error::Stage::kUsage, concat(with_commas(database_->size()), " models are open"), {},
              "choose one with .use; .models lists them");
}

std::size_t Session::model_named(std::string_view name) const {
  std::vector<std::string> names;
  std::vector<std::size_t> exact;
  std::vector<std::size_t> partial;
  for (std::size_t model = 0; model < database_->size(); ++model) {
    const std::string& path = database_->path(model);
    if (name == concat(model + 1) || name == path) return model;
    names.push_back(name_of(model));
    if (name == names.back() || path.ends_with(concat('/', name))) exact.push_back(model);
    if (path.contains(name)) partial.push_back(model);
  }
  const std::vector<std::size_t>& found = exact.empty() ? partial : exact;
  if (found.size() == 1) return found[0];
  if (found.empty())
    throw Error(Error::Stage::kUsage, concat("no open model is named ", in_quotes(name)), {}, suggest(name, names));
  throw Error(Error::Stage::kUsage, concat(in_quotes(name), " fits ", found.size(), " models"), {},
              concat(".models ", name, " lists them, with their numbers"));
}

std::string Session::name_of(std::size_t model) const { return fs::path(database_->path(model)).stem().string(); }

std::vector<std::pair<std::string, std::uint64_t>> Session::op_types(Observer& observer,
                                                                     std::chrono::milliseconds limit) {
  OpTypeCounter counter(observer);
  const bool is_limited = limit.count() > 0;
  if (is_limited) database_->options().timeout = limit;
  try {
    database_->query({"MATCH (n:Op) RETURN n.domain, n.op, count(*) AS uses ORDER BY uses DESC, n.op"}, counter);
  } catch (const Error&) {
    if (!is_limited) throw;
  }
  database_->options().timeout = options_.engine.timeout;
  return std::move(counter.counts);
}

const Table& Session::result() const {
  if (result_is_outdated_)
    throw Error(Error::Stage::kUsage, "the models have changed since the last result", {}, "run its statement again");
  if (!result_) throw Error(Error::Stage::kUsage, "there is no result yet", {}, "run a MATCH first, or name tensors");
  if (result_->rows.empty()) fail_usage("the last result has no rows");
  return *result_;
}

void Session::outdate_result() {
  result_is_outdated_ = result_.has_value();
  ++revision_;
}

bool Session::may_drop_edits(std::string_view verb) {
  const std::vector<std::size_t> unsaved = workspace_->unsaved();
  if (unsaved.empty()) return true;
  const std::string what = unsaved.size() == 1 ? name_of(unsaved[0]) : counted(unsaved.size(), "model");
  if (typist != nullptr && !told_to_end())
    return typist->confirm(concat("The edits to ", printable(what), " are not saved. ", verb, " anyway?"));
  print_warning(Error(Error::Stage::kUsage, concat("the edits to ", what, " were not saved")));
  return true;
}

void Session::note_failures(std::size_t count) {
  if (count > 0) status = Status::kIncomplete;
}

}  // namespace onnxql::shell
