#include "engine/run/fan_out.h"

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "base/watch.h"
#include "engine/run/pipeline.h"

namespace onnxql {
namespace {

using Kind = Step::Kind;

// The rows that wait for the match. One whose variables tell its model goes to that model only.
struct Inputs {
  std::span<const Slot> slots;
  List values;
  std::vector<std::size_t> for_all;
  std::map<std::uint32_t, std::vector<std::size_t>> by_model;
};

// The steps per model, on one thread.
class Segment {
 public:
  Segment(Run& run, std::span<const Step> own, std::span<const Step> later, std::span<const Slot> carried,
          bool profiled)
      : worker_(run), carried_(carried), pipeline_(worker_, [this] { return take(); }, profiled) {
    // What the next step would drop anyway need not leave the thread.
    if (const Step* step = later.empty() ? nullptr : later.data(); step != nullptr && step->kind == Kind::kAggregate) {
      pipeline_.prepend_part(*step, make_aggregate(worker_, *step, AggregatePart::kFirst, pipeline_.first()));
    } else if (step != nullptr && step->kind == Kind::kDistinct) {
      pipeline_.prepend_part(*step, make_distinct(worker_, step->slots, pipeline_.first()));
    } else if (const std::uint64_t count = rows_wanted(later); count != UINT64_MAX) {
      pipeline_.prepend_part(*step, step->kind == Kind::kSort ? make_sort(worker_, *step, count, pipeline_.first())
                                                              : make_limit(worker_, count, pipeline_.first()));
    }
    pipeline_.prepend_at_home(own);
  }

  // A model that fails gives no rows at all. `last` is set to the last model that was open.
  Batch run(std::span<const std::uint32_t> models, const Inputs& inputs, NumberedModel& last) {
    std::vector<Batch::Failure> failures;
    std::vector<std::uint32_t> left;
    while (true) {
      batch_ = {};
      try {
        feed(models, inputs, last);
        batch_.failures = std::move(failures);
        return std::move(batch_);
      } catch (const Error& error) {
        if (error.stage != Error::Stage::kModel) throw;
        failures.push_back({current_, error});
        left = std::vector(models.begin(), models.end());
        std::erase(left, current_);
        models = left;
      }
    }
  }

 private:
  void feed(std::span<const std::uint32_t> models, const Inputs& inputs, NumberedModel& open) {
    Stage& first = pipeline_.first();
    const Worker::Visit visit(worker_, open);
    const auto push = [&](std::size_t row) {
      for (std::size_t i = 0; i < inputs.slots.size(); ++i)
        worker_[inputs.slots[i]] = inputs.values[(row * inputs.slots.size()) + i];
      return first.push();
    };
    if (models.empty()) return;
    first.start();
    for (const std::uint32_t number : models) {
      watch::tick();
      current_ = number;
      open = worker_.open_own(number);
      worker_.seed(std::uint64_t{number} << 32U);
      const auto own = inputs.by_model.find(number);
      if (std::ranges::all_of(inputs.for_all, push) && own != inputs.by_model.end())
        std::ignore = std::ranges::all_of(own->second, push);
    }
    first.finish();
  }

  bool take() {
    ++batch_.rows;
    if (batch_.values.size() + carried_.size() > batch_.values.capacity())
      watch::reserve(batch_.values.size() * sizeof(Value));
    for (const Slot slot : carried_) batch_.values.push_back(worker_[slot]);
    return true;
  }

  Worker worker_;
  std::span<const Slot> carried_;
  Pipeline pipeline_;
  Batch batch_;
  std::uint32_t current_ = 0;
};

bool may_point_into_model(const Value& value) {
  return value.kind() >= Value::Kind::kList && !has_role(value, Map::Role::kDescription);
}

class FanOut final : public Stage {
 public:
  FanOut(Worker& worker, std::span<const Step> steps, std::span<const Slot> results, bool profiled, Stage& next)
      : Stage(worker, &next),
        own_(steps.first(steps_per_model(steps))),
        later_(steps.subspan(own_.size())),
        profiled_(profiled) {
    carried_.append_range(later_.empty() ? results : merges() ? later_[0].slots : later_[0].needed);
    for (std::size_t i = 0; merges() && i < later_[0].aggregations.size(); ++i)
      carried_.push_back(later_[0].aggregations[i].target);
    // A model is for one thread at a time.
    const auto waits_for_all = [](const Step& step) {
      return step.kind == Kind::kAggregate || step.kind == Kind::kSort || fans_out(step);
    };
    reaches_out_ =
        std::ranges::any_of(own_, looks_at_all_models) ||
        std::ranges::any_of(later_.begin(), std::ranges::find_if(later_, waits_for_all), looks_at_all_models);
  }

  void start() override {
    inputs_ = {.slots = own_[0].needed};
    input_rows_ = 0;
    crosses_models_ = false;
    Stage::start();
  }

  bool push() override {
    const auto model = worker().anchored_model(own_[0]);
    (model ? inputs_.by_model[*model] : inputs_.for_all).push_back(input_rows_++);
    save(inputs_.slots, inputs_.values);
    for (const Slot slot : inputs_.slots) {
      if (!crosses_models_)
        for_each_handle(worker()[slot], [&](const Value& handle) { crosses_models_ |= handle.model() != model; });
    }
    return true;
  }

  void finish() override {
    Run& run = worker().run();
    const bool is_first = own_.data() == run.plan.branches[0].data();
    if (is_first && run.take_batch) {
      for (auto batch = run.take_batch(); batch && pass_on(*batch);) batch = run.take_batch();
    } else if (input_rows_ > 0) {
      match_all();
    }
    if (!run.give_batch) Stage::finish();
  }

 private:
  [[nodiscard]] bool merges() const { return !later_.empty() && later_[0].kind == Kind::kAggregate; }

  // Where each batch starts, and the end. Among very many models, an aggregate takes several at once, which leaves less
  // to merge. The cuts go by the models' numbers, so that sums round alike whatever was skipped.
  [[nodiscard]] std::vector<std::size_t> cut(std::span<const std::uint32_t> models) const {
    constexpr std::size_t kFewestBatches = 256;
    constexpr std::size_t kLargestBatch = 64;
    const Run& run = worker().run();
    const auto counts = [](const Aggregation& aggregation) { return aggregation.function == Builtin::kCount; };
    std::size_t size = merges() ? std::clamp<std::size_t>(run.sources->size() / kFewestBatches, 1, kLargestBatch) : 1;
    // Counts do not round, and one thread has no work to share out.
    if (merges() && run.threads == 1 && run.keeps_models && std::ranges::all_of(later_[0].aggregations, counts))
      size = kLargestBatch;
    std::vector<std::size_t> starts;
    for (std::size_t i = 0; i < models.size(); ++i) {
      if (i == 0 || models[i] / size != models[i - 1] / size) starts.push_back(i);
    }
    starts.push_back(models.size());
    return starts;
  }

  void match_all() {
    Run& run = worker().run();
    std::vector<std::uint32_t> models = run.candidates(own_[0].search->needs);
    if (inputs_.for_all.empty())
      std::erase_if(models, [&](std::uint32_t model) { return !inputs_.by_model.contains(model); });
    const std::vector<std::size_t> starts = cut(models);
    const int threads =
        reaches_out_ || crosses_models_ ? 1 : std::min<int>(run.threads, static_cast<int>(starts.size()));
    segments_.resize(std::max<std::size_t>(segments_.size(), threads));
    for_each_in_order(starts.size() - 1, threads, [&](std::size_t index, int thread) -> Continuation {
      std::unique_ptr<Segment>& segment = segments_[thread];
      if (!segment) segment = std::make_unique<Segment>(run, own_, later_, carried_, profiled_);
      NumberedModel last;
      Batch batch =
          segment->run(std::span(models).subspan(starts[index], starts[index + 1] - starts[index]), inputs_, last);
      if (std::ranges::none_of(batch.values, may_point_into_model)) last.owner = nullptr;
      return [&, index, batch = std::move(batch), number = last.number, model = std::move(last.owner)]() mutable {
        if (model) worker().remember(number, std::move(model));
        const bool wanted = pass_on(batch);
        run.observer->progress(starts[index + 1], models.size());
        return wanted;
      };
    });
  }

  bool pass_on(Batch& batch) {
    Run& run = worker().run();
    if (run.give_batch) {
      run.give_batch(std::move(batch));
      return true;
    }
    for (const auto& [model, error] : batch.failures) run.fail(model, *error);
    auto value = batch.values.begin();
    for (std::uint64_t row = 0; row < batch.rows; ++row) {
      watch::tick();
      for (const Slot slot : carried_) worker()[slot] = std::move(*value++);
      if (next().push()) continue;
      run.stopped_early = true;
      return false;
    }
    return true;
  }

  std::span<const Step> own_;
  std::span<const Step> later_;
  bool profiled_;
  std::vector<Slot> carried_;
  bool reaches_out_ = false;
  bool crosses_models_ = false;
  Inputs inputs_;
  std::size_t input_rows_ = 0;
  std::vector<std::unique_ptr<Segment>> segments_;  // By thread.
};

}  // namespace

std::size_t steps_per_model(std::span<const Step> steps) {
  const auto sees_one_model = [](const Step& step) {
    if (step.search || step.kind == Kind::kAggregate || step.kind == Kind::kDistinct) return step.in_model;
    return step.kind != Kind::kSort && step.kind != Kind::kSkip && step.kind != Kind::kLimit;
  };
  return std::ranges::find_if_not(steps.subspan(1), sees_one_model) - steps.begin();
}

bool looks_at_all_models(const Step& step) {
  const auto ranges = [](const Expression& expression) {
    return expression.contains([](const Expression& part) { return part.subquery && !part.subquery->in_model; });
  };
  return (step.search && step.optional && !step.in_model) || std::ranges::any_of(step.expressions, ranges) ||
         std::ranges::any_of(step.aggregations, [&](const Aggregation& aggregation) {
           return std::ranges::any_of(aggregation.args, ranges);
         });
}

StagePointer make_fan_out(Worker& worker, std::span<const Step> steps, std::span<const Slot> results, bool profiled,
                          Stage& next) {
  return std::make_unique<FanOut>(worker, steps, results, profiled, next);
}

}  // namespace onnxql
