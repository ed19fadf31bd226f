#include "base/watch.h"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "base/text.h"

namespace onnxql::watch {
namespace {

using Clock = std::chrono::steady_clock;

thread_local const Watch* active = nullptr;

std::uint64_t resident_bytes() {
  std::uint64_t size = 0;
  std::uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

void check_memory(std::uint64_t wanted) {
  for (const Watch* watch = active; watch != nullptr; watch = watch->outer) {
    const auto fits = [&] { return watch->memory_bytes == 0 || resident_bytes() + wanted <= watch->memory_bytes; };
    if (fits()) continue;
    malloc_trim(0);  // What the allocator keeps for reuse does not count.
    if (!fits()) {
      throw Error(Error::Stage::kStopped,
                  concat("the memory budget of ", watch->memory_bytes >> 20U, " MiB is used up"), {},
                  "narrow the pattern, add a LIMIT, or raise --memory");
    }
  }
}

void beat_at(Clock::time_point now) {
  constexpr auto kBeatInterval = std::chrono::milliseconds(100);
  thread_local Clock::time_point last_beat;
  if (active == nullptr || active->heartbeat == nullptr || now - last_beat < kBeatInterval) return;
  (*active->heartbeat)();
  last_beat = Clock::now();
}

}  // namespace

Scope::Scope(Watch watch, const Watch* outer) : watch_(watch), previous_(active) {
  watch_.outer = outer;
  if (watch_.heartbeat == nullptr && previous_ != nullptr) watch_.heartbeat = previous_->heartbeat;
  active = &watch_;
}

Scope::~Scope() { active = previous_; }

const Watch* current() { return active; }

void beat() { beat_at(Clock::now()); }

void poll() {
  const auto now = Clock::now();
  beat_at(now);
  for (const Watch* watch = active; watch != nullptr; watch = watch->outer) {
    if (watch->cancelled != nullptr && watch->cancelled->load(std::memory_order_relaxed)) {
      throw Error(Error::Stage::kStopped, "cancelled");
    }
    if (now > watch->deadline) throw Error(Error::Stage::kStopped, "the time limit has passed");
  }
  constexpr auto kMemoryInterval = std::chrono::milliseconds(20);
  thread_local Clock::time_point last_look = now;
  if (now - last_look < kMemoryInterval) return;
  last_look = now;
  check_memory(0);
}

void reserve(std::uint64_t bytes) {
  constexpr std::uint64_t kWorthALook = std::uint64_t{4} << 20U;
  if (bytes >= kWorthALook) check_memory(bytes);
}

}  // namespace onnxql::watch
