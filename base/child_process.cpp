#include "base/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/scope/scope_exit.hpp>
#include <boost/scope/unique_fd.hpp>
#include <csignal>
#include <mutex>

#include "base/pack.h"
#include "base/text.h"
#include "base/watch.h"

namespace onnxql {
namespace {

[[noreturn]] void fail_to_start() { fail_model("cannot start a process: ", std::generic_category().message(errno)); }

// The result is followed by its size, which tells a whole one from one that a crash cut short.
[[noreturn]] void be_child(int pipe, const std::function<std::string()>& work) try {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  const std::function<void()> silent = [] {};
  const watch::Scope scope({.heartbeat = &silent}, watch::current());
  std::string result = work();
  result += pack(result.size());
  FILE* stream = fdopen(pipe, "w");
  fwrite(result.data(), 1, result.size(), stream);
  _exit(fclose(stream));
} catch (...) {
  _exit(1);
}

std::string read_all(int pipe) {
  std::string bytes;
  std::array<char, std::size_t{64} << 10U> buffer;
  while (true) {
    watch::poll();
    pollfd wanted{.fd = pipe, .events = POLLIN};
    if (poll(&wanted, 1, watch::kPollInterval.count()) <= 0) continue;
    const ssize_t count = read(pipe, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return bytes;
    if (count > 0) bytes.append(buffer.data(), count);
  }
}

}  // namespace

std::optional<std::string> in_child_process(std::shared_timed_mutex& quiet, const std::function<std::string()>& work) {
  std::unique_lock lock(quiet, std::defer_lock);
  while (!lock.try_lock_for(watch::kPollInterval)) watch::poll();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
  const boost::scope::unique_fd from_child(ends[0]);
  boost::scope::unique_fd to_parent(ends[1]);
  const pid_t child = fork();
  if (child < 0) fail_to_start();
  if (child == 0) be_child(to_parent.get(), work);
  to_parent.reset();
  lock.unlock();

  bool ended = false;
  const boost::scope::scope_exit reap([&] {
    if (!ended) kill(child, SIGKILL);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
  });
  std::string bytes = read_all(from_child.get());
  ended = true;
  const std::size_t size = bytes.size() - std::min(bytes.size(), sizeof size);
  if (std::string_view(bytes).substr(size) != pack(size)) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

}  // namespace onnxql
