#pragma once

#include <cstddef>
#include <utility>

#include "base/watch.h"

namespace onnxql {

// Passes the steps of a search on to `watch::tick` in batches: in a shared library, its thread-local costs a call.
class StepCounter {
 public:
  static constexpr std::size_t kBatch = 256;

  void add(std::size_t steps = 1) {
    steps_ += steps;
    if (steps_ >= kBatch) [[unlikely]]
      watch::tick(std::exchange(steps_, 0));
  }

 private:
  std::size_t steps_ = 0;
};

}  // namespace onnxql
