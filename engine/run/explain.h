#pragma once

#include <vector>

#include "engine/run/run.h"

namespace onnxql {

// The plan in words: a step and its detail in each row, and with the run's profile also rows and milliseconds.
[[nodiscard]] Table explain(const Statement& statement, Run& run);

}  // namespace onnxql
