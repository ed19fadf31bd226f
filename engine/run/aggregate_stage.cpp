#include <array>

#include "base/key_set.h"
#include "engine/eval/accumulator.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

class Aggregate final : public Stage {
 public:
  Aggregate(Worker& worker, const Step& step, AggregatePart part, Stage& next)
      : Stage(worker, &next), step_(step), part_(part) {}

  void start() override {
    groups_.clear();
    distinct_.clear();
    accumulators_.clear();
    if (step_.slots.empty()) accumulators_.resize(width());
    has_rows_ = false;
    Stage::start();
  }

  bool push() override {
    has_rows_ = true;
    std::size_t index = step_.slots.empty() ? 0 : find_group() * width();
    for (const Aggregation& aggregation : step_.aggregations) {
      if (aggregation.args.empty() && part_ != AggregatePart::kRest) {
        accumulators_[index++].add_count(weight());
        continue;
      }
      try {
        part_ == AggregatePart::kRest ? merge(aggregation, index++) : add(aggregation, index++);
      } catch (Error& error) {
        place_error(error, aggregation.span);
        throw;
      }
    }
    return true;
  }

  void finish() override {
    const bool gives_empty_group = has_rows_ || part_ != AggregatePart::kFirst;
    const std::size_t groups = step_.slots.empty() ? (gives_empty_group ? 1 : 0) : groups_.size();
    for (std::size_t group = 0; group < groups; ++group) {
      watch::tick();
      if (!step_.slots.empty()) restore(step_.slots, groups_[group]);
      std::size_t index = group * width();
      for (const Aggregation& aggregation : step_.aggregations) {
        Accumulator& accumulator = accumulators_[index++];
        worker()[aggregation.target] = part_ == AggregatePart::kFirst
                                           ? std::move(accumulator).partial(function_of(aggregation))
                                           : std::move(accumulator).result(aggregation.function);
      }
      if (!next().push()) break;
    }
    Stage::finish();
  }

 private:
  [[nodiscard]] std::size_t width() const { return step_.aggregations.size(); }
  [[nodiscard]] std::int64_t weight() const { return step_.weight == kNoSlot ? 1 : worker()[step_.weight].as_int(); }

  // Only the values themselves tell the rest which of them it has had from another part.
  [[nodiscard]] Builtin function_of(const Aggregation& aggregation) const {
    return aggregation.distinct && part_ == AggregatePart::kFirst ? std::max(aggregation.function, Builtin::kCollect)
                                                                  : aggregation.function;
  }

  std::size_t find_group() {
    key_.clear();
    save(step_.slots, key_);
    const auto [group, added] = groups_.insert(key_);
    if (added) accumulators_.resize(accumulators_.size() + width());
    return group;
  }

  void add(const Aggregation& aggregation, std::size_t index) {
    const Value value = worker().evaluate(aggregation.args[0]);
    if (value.is_null()) return;
    if (step_.weight != kNoSlot) {
      accumulators_[index].add_count(weight());
    } else {
      add(aggregation, index, value, aggregation.args.size() > 1 ? worker().evaluate(aggregation.args[1]) : Value());
    }
  }

  void add(const Aggregation& aggregation, std::size_t index, const Value& value, const Value& fraction) {
    if (aggregation.distinct &&
        !distinct_.insert(std::array{Value::integer(static_cast<std::int64_t>(index)), value}).second)
      return;
    accumulators_[index].add(function_of(aggregation), value, fraction);
  }

  void merge(const Aggregation& aggregation, std::size_t index) {
    const Value& partial = worker()[aggregation.target];
    if (!aggregation.distinct) {
      accumulators_[index].merge(aggregation.function, partial);
      return;
    }
    for (const Value& value : Accumulator::items_of(partial))
      add(aggregation, index, value, Accumulator::fraction_of(partial));
  }

  const Step& step_;
  AggregatePart part_;
  KeySet<Value, ValueKeys> groups_;
  KeySet<Value, ValueKeys> distinct_;      // An accumulator's index, and a value that it has had.
  std::vector<Accumulator> accumulators_;  // Group after group.
  List key_;
  bool has_rows_ = false;
};

}  // namespace

StagePointer make_aggregate(Worker& worker, const Step& step, AggregatePart part, Stage& next) {
  return std::make_unique<Aggregate>(worker, step, part, next);
}

}  // namespace onnxql
