#include "engine/run/pipeline.h"

#include "engine/run/fan_out.h"

namespace onnxql {
namespace {

using Kind = Step::Kind;

class Sink final : public Stage {
 public:
  Sink(Worker& worker, std::function<bool()> take) : Stage(worker, nullptr), take_(std::move(take)) {}

  bool push() override { return take_(); }

 private:
  std::function<bool()> take_;
};

// Stands before a step to time it, or after it to count its rows.
class Probe final : public Stage {
 public:
  Probe(Worker& worker, const Step& step, bool counts, Stage& next)
      : Stage(worker, &next), step_(step), counts_(counts) {}

  bool push() override {
    if (counts_) ++worker().run().profile->of(&step_).rows;
    const Profile::Timer timer(counts_ ? nullptr : worker().run().profile, &step_);
    return next().push();
  }
  void finish() override {
    const Profile::Timer timer(counts_ ? nullptr : worker().run().profile, &step_);
    Stage::finish();
  }

 private:
  const Step& step_;
  bool counts_;
};

}  // namespace

std::uint64_t rows_wanted(std::span<const Step> steps) {
  std::uint64_t skipped = 0;
  if (!steps.empty() && steps[0].kind == Kind::kSort) steps = steps.subspan(1);
  if (!steps.empty() && steps[0].kind == Kind::kSkip) skipped = std::exchange(steps, steps.subspan(1))[0].count;
  return !steps.empty() && steps[0].kind == Kind::kLimit ? skipped + steps[0].count : UINT64_MAX;
}

Pipeline::Pipeline(Worker& worker, std::function<bool()> take, bool profiled)
    : worker_(worker), profile_(profiled ? worker.run().profile : nullptr) {
  prepend(std::make_unique<Sink>(worker, std::move(take)));
}

void Pipeline::prepend_part(const Step& step, StagePointer stage) {
  prepend(std::move(stage));
  if (profile_ != nullptr) prepend(std::make_unique<Probe>(worker_, step, false, first()));
}

void Pipeline::prepend_step(std::span<const Step> steps, bool at_home, AggregatePart part) {
  const Step& step = steps[0];
  if (profile_ != nullptr) prepend(std::make_unique<Probe>(worker_, step, true, first()));
  switch (step.kind) {
    case Kind::kMatch:
    case Kind::kWhy:
      prepend_part(step,
                   step.search ? make_match(worker_, step, at_home, first()) : make_why_filter(worker_, step, first()));
      break;
    case Kind::kAggregate:
      prepend_part(step, make_aggregate(worker_, step, part, first()));
      break;
    case Kind::kDistinct:
      prepend_part(step, make_distinct(worker_, step.slots, first()));
      break;
    case Kind::kSort:
      prepend_part(step, make_sort(worker_, step, rows_wanted(steps), first()));
      break;
    case Kind::kEdit:
      prepend_part(step, make_edit(worker_, step, first()));
      break;
    default:
      prepend_part(step, make_row_stage(worker_, step, first()));
  }
}

void Pipeline::prepend_at_home(std::span<const Step> steps) {
  for (std::size_t i = steps.size(); i-- > 0;) prepend_step(steps.subspan(i), i == 0, AggregatePart::kWhole);
}

void Pipeline::prepend(std::span<const Step> steps, std::span<const Slot> results) {
  const Run& run = worker_.run();
  const bool has_many = run.sources != nullptr && (run.model_count() > 1 || run.give_batch || run.take_batch);
  std::vector<std::pair<std::size_t, std::size_t>> fans;
  for (std::size_t i = 0; has_many && i < steps.size(); ++i) {
    if (fans_out(steps[i])) i = fans.emplace_back(i, i + steps_per_model(steps.subspan(i))).second - 1;
  }
  for (std::size_t end = steps.size(); end > 0;) {
    if (!fans.empty() && fans.back().second == end) {
      const std::size_t begin = fans.back().first;
      prepend(make_fan_out(worker_, steps.subspan(begin), results, profile_ != nullptr, first()));
      fans.pop_back();
      end = begin;
      continue;
    }
    --end;
    const bool follows_fan = !fans.empty() && fans.back().second == end;
    prepend_step(steps.subspan(end), false, follows_fan ? AggregatePart::kRest : AggregatePart::kWhole);
  }
}

PlanRunner::PlanRunner(Worker& worker, const Plan& plan, std::function<bool()> take)
    : merged_(worker, std::move(take), false) {
  if (plan.distinct) merged_.prepend(make_distinct(worker, plan.results, merged_.first()));
  for (const std::vector<Step>& steps : plan.branches) {
    branches_
        .emplace_back(
            worker, [this] { return wanted_ = wanted_ && merged_.first().push(); }, &plan == &worker.run().plan)
        .prepend(steps, plan.results);
  }
}

void run_plan(Worker& worker, const std::function<bool(std::span<const Value>)>& each) {
  const Plan& plan = worker.run().plan;
  List row(plan.results.size());
  PlanRunner(worker, plan, [&] {
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = worker[plan.results[i]];
    return each(row);
  }).run();
}

void PlanRunner::run() {
  wanted_ = true;
  merged_.first().start();
  for (const Pipeline& branch : branches_) {
    if (!wanted_) return;
    branch.first().start();
    branch.first().push();
    branch.first().finish();
  }
}

}  // namespace onnxql
