#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

namespace onnxql {

// What may stop a piece of work. Long loops call `watch::tick`, which throws Error::Stage::kStopped.
struct Watch {
  const std::atomic<bool>* cancelled = nullptr;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::uint64_t memory_bytes = 0;                    // The most that the process may hold; 0 for no limit.
  const std::function<void()>* heartbeat = nullptr;  // See Options. Threads under this watch do not inherit it.
  const Watch* outer = nullptr;                      // Set by watch::Scope. It applies too.
};

namespace watch {

// The longest that a wait goes without `poll` or `beat`.
inline constexpr std::chrono::milliseconds kPollInterval{50};

// Puts the calling thread under a watch, on top of `outer`, while it lives.
class Scope {
 public:
  explicit Scope(Watch watch, const Watch* outer);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Watch watch_;
  const Watch* previous_;
};

// The calling thread's watch, or null.
[[nodiscard]] const Watch* current();
// Checks now.
void poll();
// Only gives the heartbeat, if it is due: for a wait on threads that poll.
void beat();
// Fails if allocating `bytes` more would pass the memory budget.
void reserve(std::uint64_t bytes);

// Checks after every few thousand units of work, each of some tens of nanoseconds.
inline void tick(std::size_t work = 1) {
  constexpr std::size_t kInterval = 8192;
  constinit thread_local std::size_t done = 0;
  done += work;
  if (done >= kInterval) [[unlikely]] {
    done = 0;
    poll();
  }
}

}  // namespace watch
}  // namespace onnxql
