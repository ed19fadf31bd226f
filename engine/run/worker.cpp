#include "engine/run/worker.h"

#include <algorithm>

#include "engine/eval/arithmetic.h"
#include "engine/run/pipeline.h"

namespace onnxql {

// A subquery, ready to run for each row.
class Worker::Inner {
 public:
  Inner(Worker& worker, const Expression& expression)
      : worker_(worker),
        subquery_(*expression.subquery),
        op_(expression.op),
        rows_(worker, subquery_.plan, [this] { return take(); }) {}

  Value evaluate() {
    const auto scope = subquery_.correlated ? std::nullopt : scope_of_result();
    if (scope && scope == cached_scope_) return cached_;
    count_ = 0;
    items_.clear();
    rows_.run();
    Value result = op_ == Operator::kExists  ? Value::boolean(count_ > 0)
                   : op_ == Operator::kCount ? Value::integer(count_)
                                             : Value::list(std::move(items_));
    if (scope) std::tie(cached_scope_, cached_) = std::pair(scope, result);
    return result;
  }

 private:
  static constexpr std::uint32_t kAllModels = UINT32_MAX;

  // The models that the result depends on.
  std::optional<std::uint32_t> scope_of_result() {
    const Step& first = subquery_.plan.branches[0][0];
    if (first.kind != Step::Kind::kMatch || subquery_.plan.branches.size() > 1) return std::nullopt;
    if (const auto model = worker_.anchored_model(first)) return model;
    return first.in_model && worker_.home() != nullptr ? worker_.home()->number : kAllModels;
  }

  bool take() {
    ++count_;
    if (op_ == Operator::kCollect) items_.push_back(worker_[subquery_.plan.results[0]]);
    return op_ != Operator::kExists;
  }

  Worker& worker_;
  const Subquery& subquery_;
  Operator op_;
  PlanRunner rows_;
  std::int64_t count_ = 0;
  List items_;
  std::optional<std::uint32_t> cached_scope_;
  Value cached_;
};

Worker::Worker(Run& run) : Evaluator(run.plan.slot_count), run_(run), subqueries_(run.plan.subquery_count) {}
Worker::~Worker() = default;

Value Worker::subquery(const Expression& expression) {
  std::unique_ptr<Inner>& inner = subqueries_[expression.subquery->number];
  if (!inner) inner = std::make_unique<Inner>(*this, expression);
  return inner->evaluate();
}

NumberedModel Worker::numbered(std::uint32_t number, std::shared_ptr<const Model> model) {
  const Model* address = model.get();
  return {address, number, std::move(model), ++serial_};
}

std::shared_ptr<const NumberedModel> Worker::hold(std::uint32_t number) {
  last_model_ = number;
  const auto found = std::ranges::find(recent_, number, [](const Recent& recent) { return recent.open->number; });
  if (found == recent_.end()) {
    remember(number, run_.open(number));
  } else {
    recent_.splice(recent_.begin(), recent_, found);
  }
  return recent_.front().open;
}

void Worker::remember(std::uint32_t number, std::shared_ptr<const Model> model) {
  // Each may hold a file open.
  constexpr std::size_t kMostModels = 200;
  constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
  const std::size_t bytes = model->footprint();
  recent_.push_front({std::make_shared<const NumberedModel>(numbered(number, std::move(model))), bytes});
  recent_bytes_ += bytes;
  while (recent_.size() > kMostModels || (recent_.size() > 2 && recent_bytes_ > kMostBytes)) {
    recent_bytes_ -= recent_.back().bytes;
    recent_.pop_back();
  }
}

std::optional<std::uint32_t> Worker::anchored_model(const Step& match) {
  for (const Slot slot : match.anchors) {
    const Value& value = result_of((*this)[slot]);
    if (value.is_handle()) return value.model();
    if (!value.is(Value::Kind::kPath) && !(match.in_model && value.is(Value::Kind::kList))) continue;
    const auto items = std::span(value.as_list());
    const auto first = std::ranges::find_if(items, [](const Value& item) { return !item.is_null(); });
    if (first != items.end() && first->is_handle()) return first->model();
  }
  return std::nullopt;
}

}  // namespace onnxql
