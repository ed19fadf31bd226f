#include <gtest/gtest.h>

#include <thread>

#include "base/child_process.h"
#include "base/parallel.h"
#include "base/watch.h"
#include "onnxql/onnxql.h"

namespace onnxql {
namespace {

using namespace std::chrono_literals;

TEST(Heartbeat, StopsAQuery) {
  std::atomic<bool> cancelled = false;
  Database database({.timeout = 60s, .cancelled = &cancelled, .heartbeat = [&] { cancelled = true; }});
  try {
    std::ignore = database.query("UNWIND range(1, 100000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a * b % 7)");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.message, "cancelled");
  }
}

TEST(Heartbeat, GoesOnWhileTheCallerWaitsForOtherThreads) {
  std::atomic<bool> cancelled = false;
  std::atomic<bool> other_is_busy = false;
  int beats = 0;
  const std::function<void()> heartbeat = [&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    cancelled = ++beats == 2;
  };
  const auto work = [&](std::size_t /*item*/, int worker) -> Continuation {
    if (worker != 0) {
      other_is_busy = true;
      while (true) watch::poll();
    }
    while (!other_is_busy) std::this_thread::yield();
    return [] { return true; };
  };
  const watch::Scope scope(
      {.cancelled = &cancelled, .deadline = std::chrono::steady_clock::now() + 60s, .heartbeat = &heartbeat}, nullptr);
  EXPECT_THROW(for_each_in_order(2, 2, work), Error);
  EXPECT_EQ(beats, 2);
}

TEST(Heartbeat, GoesOnUnderAnInnerWatch) {
  int beats = 0;
  const std::function<void()> heartbeat = [&] { ++beats; };
  const watch::Scope outer({.heartbeat = &heartbeat}, nullptr);
  const watch::Scope inner({}, watch::current());
  std::this_thread::sleep_for(150ms);
  watch::poll();
  EXPECT_EQ(beats, 1);
}

// There, the host's locks may be held by threads that do not exist.
TEST(Heartbeat, StaysOutOfAChildProcess) {
  int beats = 0;
  const std::function<void()> heartbeat = [&] { ++beats; };
  const watch::Scope scope({.heartbeat = &heartbeat}, nullptr);
  std::shared_timed_mutex quiet;
  const auto beats_in_child = [&] {
    std::this_thread::sleep_for(300ms);
    watch::poll();
    return std::to_string(beats);
  };
  EXPECT_EQ(in_child_process(quiet, beats_in_child), "0");
  EXPECT_GT(beats, 0);
}

}  // namespace
}  // namespace onnxql
