#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/run/worker.h"

namespace onnxql {

// A step at work. Rows lie in the worker's frame. Each run is `start`, any number of `push`, and `finish`.
class Stage {
 public:
  Stage(Worker& worker, Stage* next) : worker_(worker), next_(next) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  virtual void start() {
    if (next_ != nullptr) next_->start();
  }
  // Returns whether more rows are wanted.
  virtual bool push() = 0;
  virtual void finish() {
    if (next_ != nullptr) next_->finish();
  }

 protected:
  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] Stage& next() const { return *next_; }
  // Appends these slots of the frame, and puts them back.
  void save(std::span<const Slot> slots, List& out) const {
    for (const Slot slot : slots) out.push_back(worker_[slot]);
  }
  void restore(std::span<const Slot> slots, std::span<const Value> row) const {
    for (std::size_t i = 0; i < slots.size(); ++i) worker_[slots[i]] = row[i];
  }

 private:
  Worker& worker_;
  Stage* next_;
};

using StagePointer = std::unique_ptr<Stage>;

// For kCompute, kDescribe, kFilter, kUnwind, kSkip and kLimit.
[[nodiscard]] StagePointer make_row_stage(Worker& worker, const Step& step, Stage& next);
[[nodiscard]] StagePointer make_limit(Worker& worker, std::uint64_t count, Stage& next);
[[nodiscard]] StagePointer make_distinct(Worker& worker, std::span<const Slot> slots, Stage& next);
// Only the first `count` rows are wanted.
[[nodiscard]] StagePointer make_sort(Worker& worker, const Step& step, std::uint64_t count, Stage& next);

// An aggregate over many models is split: each thread's part gives what it has seen as rows, which the rest merges.
enum class AggregatePart : std::uint8_t { kWhole, kFirst, kRest };
[[nodiscard]] StagePointer make_aggregate(Worker& worker, const Step& step, AggregatePart part, Stage& next);

// For a step with a `search`. With `at_home`, it matches in the worker's model whatever the row says.
[[nodiscard]] StagePointer make_match(Worker& worker, const Step& step, bool at_home, Stage& next);
// For kWhy without one.
[[nodiscard]] StagePointer make_why_filter(Worker& worker, const Step& step, Stage& next);
[[nodiscard]] StagePointer make_edit(Worker& worker, const Step& step, Stage& next);

}  // namespace onnxql
