// The stages that pass each row on as it comes.

#include "base/key_set.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

class StepStage : public Stage {
 public:
  StepStage(Worker& worker, const Step& step, Stage& next) : Stage(worker, &next), step_(step) {}

 protected:
  [[nodiscard]] const Step& step() const { return step_; }

 private:
  const Step& step_;
};

class Compute final : public StepStage {
 public:
  using StepStage::StepStage;

  bool push() override {
    for (std::size_t i = 0; i < step().slots.size(); ++i) {
      Value value = worker().evaluate(step().expressions[i]);
      worker()[step().slots[i]] = step().kind == Step::Kind::kDescribe ? worker().describe(value) : std::move(value);
    }
    return next().push();
  }
};

class Filter final : public StepStage {
 public:
  using StepStage::StepStage;

  bool push() override { return !worker().holds(step().expressions[0]) || next().push(); }
};

class Unwind final : public StepStage {
 public:
  using StepStage::StepStage;

  bool push() override {
    const Value value = worker().evaluate(step().expressions[0]);
    if (value.is_null()) return true;
    return std::ranges::all_of(value.is(Value::Kind::kList) ? std::span(value.as_list()) : std::span(&value, 1),
                               [&](const Value& item) {
                                 watch::tick();
                                 worker()[step().slots[0]] = item;
                                 return next().push();
                               });
  }
};

// Passes on the rows from number `first` up to `end`.
class Window final : public Stage {
 public:
  Window(Worker& worker, std::uint64_t first, std::uint64_t end, Stage& next)
      : Stage(worker, &next), first_(first), end_(end) {}

  void start() override {
    seen_ = 0;
    Stage::start();
  }
  bool push() override { return seen_ < end_ && (seen_++ < first_ || next().push()) && seen_ < end_; }

 private:
  std::uint64_t first_;
  std::uint64_t end_;
  std::uint64_t seen_ = 0;
};

class Distinct final : public Stage {
 public:
  Distinct(Worker& worker, std::span<const Slot> slots, Stage& next) : Stage(worker, &next), slots_(slots) {}

  void start() override {
    seen_.clear();
    Stage::start();
  }
  bool push() override {
    key_.clear();
    save(slots_, key_);
    return !seen_.insert(key_).second || next().push();
  }

 private:
  std::span<const Slot> slots_;
  List key_;
  KeySet<Value, ValueKeys> seen_;
};

}  // namespace

StagePointer make_row_stage(Worker& worker, const Step& step, Stage& next) {
  switch (step.kind) {
    case Step::Kind::kFilter:
      return std::make_unique<Filter>(worker, step, next);
    case Step::Kind::kUnwind:
      return std::make_unique<Unwind>(worker, step, next);
    case Step::Kind::kSkip:
      return std::make_unique<Window>(worker, step.count, UINT64_MAX, next);
    case Step::Kind::kLimit:
      return make_limit(worker, step.count, next);
    default:
      return std::make_unique<Compute>(worker, step, next);
  }
}

StagePointer make_limit(Worker& worker, std::uint64_t count, Stage& next) {
  return std::make_unique<Window>(worker, 0, count, next);
}

StagePointer make_distinct(Worker& worker, std::span<const Slot> slots, Stage& next) {
  return std::make_unique<Distinct>(worker, slots, next);
}

}  // namespace onnxql
