#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/watch.h"

namespace onnxql {
namespace {

using Work = std::function<Continuation(std::size_t, int)>;

// The calling thread is worker 0: it takes an item whenever the next in turn is not ready.
class OrderedPool {
 public:
  OrderedPool(std::size_t count, int threads, const Work& work)
      : count_(count), work_(work), ready_(static_cast<std::size_t>(threads) * kItemsAheadPerThread) {
    for (int worker = 1; worker < threads; ++worker) {
      threads_.emplace_back([this, worker, outer = watch::current()] {
        const watch::Scope scope({.cancelled = &stopped_}, outer);
        std::unique_lock lock(mutex_);
        while (!stopped_ && next_ < count_) {
          if (!work_on_next(lock, worker)) changed_.wait(lock);
        }
      });
    }
  }
  OrderedPool(const OrderedPool&) = delete;
  OrderedPool& operator=(const OrderedPool&) = delete;
  ~OrderedPool() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (turn_ < count_) {
      Continuation rest = std::exchange(ready_[turn_ % ready_.size()], nullptr);
      if (!rest) {
        if (!work_on_next(lock, 0)) wait_for_others(lock);
        continue;
      }
      ++turn_;
      changed_.notify_all();
      lock.unlock();
      if (!std::exchange(rest, nullptr)()) return;
      lock.lock();
    }
  }

 private:
  static constexpr std::size_t kItemsAheadPerThread = 16;

  void wait_for_others(std::unique_lock<std::mutex>& lock) {
    changed_.wait_for(lock, watch::kPollInterval);
    lock.unlock();
    watch::beat();
    lock.lock();
  }

  bool work_on_next(std::unique_lock<std::mutex>& lock, int worker) {
    if (next_ == count_ || next_ - turn_ == ready_.size()) return false;
    const std::size_t item = next_++;
    lock.unlock();
    Continuation rest;
    try {
      rest = work_(item, worker);
    } catch (...) {
      rest = [error = std::current_exception()]() -> bool { std::rethrow_exception(error); };
    }
    lock.lock();
    ready_[item % ready_.size()] = std::move(rest);
    changed_.notify_all();
    return true;
  }

  std::size_t count_;
  const Work& work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Continuation> ready_;
  std::size_t next_ = 0;
  std::size_t turn_ = 0;
  std::atomic<bool> stopped_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? CPU_COUNT(&cores)
             : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void for_each_in_order(std::size_t count, int threads, const Work& work) {
  if (threads > 1 && count > 1) {
    OrderedPool(count, static_cast<int>(std::min<std::size_t>(threads, count)), work).run();
    return;
  }
  for (std::size_t item = 0; item < count; ++item) {
    if (!work(item, 0)()) return;
  }
}

}  // namespace onnxql
