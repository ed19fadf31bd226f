#pragma once

#include <span>

#include "engine/run/stage.h"

// A match over all models runs on all threads, with as many of the steps after it as see one model at a time.
namespace onnxql {

[[nodiscard]] inline bool fans_out(const Step& step) { return step.search && !step.in_model && !step.optional; }
// Of `steps`, whose first `fans_out`.
[[nodiscard]] std::size_t steps_per_model(std::span<const Step> steps);
// Whether the step can open models other than the row's.
[[nodiscard]] bool looks_at_all_models(const Step& step);

// `steps` go from the match to the end of its plan, and `next` is the stage for those that are not per model. If the
// first of them is an aggregate, it is the rest of one.
[[nodiscard]] StagePointer make_fan_out(Worker& worker, std::span<const Step> steps, std::span<const Slot> results,
                                        bool profiled, Stage& next);

}  // namespace onnxql
