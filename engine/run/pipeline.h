#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/run/stage.h"

namespace onnxql {

// Stages, built from the last to the first.
class Pipeline {
 public:
  // `take` gets the rows that come out, and returns whether more are wanted.
  Pipeline(Worker& worker, std::function<bool()> take, bool profiled);

  [[nodiscard]] Stage& first() const { return *stages_.back(); }
  void prepend(StagePointer stage) { stages_.push_back(std::move(stage)); }
  // Each in its own way. Matches over all models fan out; `results` are what the last step's rows hold.
  void prepend(std::span<const Step> steps, std::span<const Slot> results);
  // Steps that see one model at a time, the first of which is a match in the worker's model.
  void prepend_at_home(std::span<const Step> steps);
  // A stage that does part of a step's work, and so counts for its time.
  void prepend_part(const Step& step, StagePointer stage);

 private:
  // `steps` are this one and all after it.
  void prepend_step(std::span<const Step> steps, bool at_home, AggregatePart part);

  Worker& worker_;
  Profile* profile_;
  std::vector<StagePointer> stages_;
};

// Runs a plan, again and again, from the row that is in the frame.
class PlanRunner {
 public:
  PlanRunner(Worker& worker, const Plan& plan, std::function<bool()> take);

  void run();

 private:
  Pipeline merged_;  // What the branches of a UNION feed.
  std::vector<Pipeline> branches_;
  bool wanted_ = true;
};

// Gives the rows of the worker's statement until `each` returns false.
void run_plan(Worker& worker, const std::function<bool(std::span<const Value>)>& each);

// How many rows of the sort, SKIP or LIMIT at the front of `steps` can matter; UINT64_MAX if all.
[[nodiscard]] std::uint64_t rows_wanted(std::span<const Step> steps);

}  // namespace onnxql
