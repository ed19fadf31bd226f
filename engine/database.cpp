#include <unistd.h>

#include "base/parallel.h"
#include "base/text.h"
#include "engine/cluster/jobs.h"
#include "engine/database_state.h"
#include "engine/run/worker.h"
#include "engine/scripts.h"
#include "query/compiler.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

// Leaves room for the rest of the machine.
constexpr double kShareOfMemory = 0.8;

Value evaluate_constant(const Expression& expression, std::uint32_t slot_count) {
  if (expression.kind == Expression::Kind::kLiteral) return expression.value;
  const Plan plan{.slot_count = slot_count};
  Run run{plan};
  return Worker(run).evaluate(expression);
}

// Keeps the rows of the last statement.
class Collector final : public Observer {
 public:
  void begin(std::span<const std::string> columns) override { table_ = {{columns.begin(), columns.end()}}; }
  bool row(std::span<const Value> values) override {
    table_.rows.emplace_back(values.begin(), values.end());
    return true;
  }
  void failure(const std::string& path, const Error& error) override {
    if (!failure_) failure_.emplace(error.stage, concat(path, ": ", error.message), error.span, error.hint);
  }

  Table take() && {
    if (failure_) throw Error(*failure_);
    return std::move(table_);
  }

 private:
  Table table_;
  std::optional<Error> failure_;
};

}  // namespace

Database::State::State(Options options)
    : options(std::move(options)),
      compiler(std::make_unique<Compiler>(
          Environment{.schemas = onnx_schemas, .include = included_script, .evaluate = evaluate_constant})) {}

Database::State::~State() = default;

std::vector<Statement> Database::State::compile(const Script& script) const { return compiler->compile(script); }

Watch Database::State::watch() const {
  static const auto machine_bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  Watch watch{.cancelled = options.cancelled, .memory_bytes = options.memory_bytes};
  if (watch.memory_bytes == 0) watch.memory_bytes = static_cast<std::uint64_t>(machine_bytes * kShareOfMemory);
  if (options.heartbeat) watch.heartbeat = &options.heartbeat;
  if (options.timeout.count() > 0) watch.deadline = std::chrono::steady_clock::now() + options.timeout;
  return watch;
}

int Database::State::threads() const { return options.threads > 0 ? options.threads : available_cores(); }

std::shared_ptr<const Model> Database::State::model_of(const Value& description) {
  if (!has_role(description, Map::Role::kDescription))
    fail_usage("expected a piece of a model, found ", kind_name(description));
  const Value& handle = description.as_map().subject;
  if (Evaluator* evaluator = Evaluator::calling())
    return {std::shared_ptr<const Model>(), &evaluator->model_of(handle)};
  std::shared_ptr<const Model> model =
      handle.model() < sources.size() ? sources.open(handle.model(), options.keep_models) : nullptr;
  if (!model || handle.id() >= model->topology().size())
    fail_usage(to_text(description), " is not of these models as they are now");
  return model;
}

Database::Database(Options options) : state_(std::make_unique<State>(std::move(options))) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

void Database::add(const std::string& source) {
  const watch::Scope scope(state_->watch(), watch::current());
  state_->sources.add(source);
}
void Database::add_bytes(const std::string& path, std::string bytes) {
  state_->sources.add_bytes(path, std::move(bytes));
}
std::size_t Database::size() const { return state_->sources.size(); }
const std::string& Database::path(std::size_t model) const {
  return state_->sources.path(static_cast<std::uint32_t>(model));
}
Options& Database::options() { return state_->options; }

void Database::set_parameter(std::string_view name, Value value) {
  state_->compiler->environment().parameters.set(name, std::move(value));
}
void Database::clear_parameters() { state_->compiler->environment().parameters = {}; }

void Database::add_function(std::string_view name, Function function) {
  state_->compiler->environment().functions[std::string(name)] =
      std::make_shared<const HostFunction>(std::move(function));
}

void Database::focus(std::optional<std::size_t> model) {
  if (model >= size()) fail_usage("there is no model number ", *model);
  state_->focus = model;
}

void Database::query(const Script& script, Observer& observer) {
  const watch::Scope scope(state_->watch(), watch::current());
  const cluster::Spread spread(*state_);
  const std::vector<Statement> statements = state_->compile(script);
  for (const Statement& statement : statements) {
    if (statement.kind == Statement::Kind::kRewrite || statement.kind == Statement::Kind::kRepeat) {
      throw Error(Error::Stage::kBind, "a query cannot change a model", statement.span, "run this with onnxql rewrite");
    }
  }
  for (const auto& [place, statement] : std::views::enumerate(statements)) {
    if (spread.has_cluster() && State::splits(statement)) {
      cluster::read(spread, script, place, statement, observer);
    } else {
      state_->read(statement, observer);
    }
  }
  state_->sources.warn(observer);
}

Table Database::query(std::string_view text) {
  Collector collector;
  query({std::string(text)}, collector);
  return std::move(collector).take();
}

Value Database::property(const Value& description, std::string_view name) {
  const std::shared_ptr<const Model> model = state_->model_of(description);
  return described(*model, property_of(*model, description.as_map().subject, name));
}

Value parse_parameter(std::string_view text) { return parse_literal(text).value_or(Value::string(text)); }

}  // namespace onnxql
