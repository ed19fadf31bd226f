#pragma once

#include <cstddef>
#include <functional>

namespace onnxql {

// What is left to do for one item once its turn has come. Returns whether later items are still wanted.
using Continuation = std::move_only_function<bool()>;

// The cores that this process may use.
[[nodiscard]] int available_cores();

// Calls `work(i, worker)` for each i below `count` on up to `threads` threads, numbered from 0, and what it returns on
// the calling thread, in the order of i. Only some items run ahead of their turn, which bounds memory.
// An exception from `work` is thrown in its item's turn. The caller's watch applies to every thread.
void for_each_in_order(std::size_t count, int threads, const std::function<Continuation(std::size_t, int)>& work);

}  // namespace onnxql
