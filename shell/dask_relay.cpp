// python/onnxql/_relay.py is the other end, and describes the messages.

#include "shell/dask_relay.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "base/pack.h"
#include "base/text.h"
#include "base/watch.h"

namespace onnxql::shell {
namespace {

[[noreturn]] void fail_relay(std::string_view cause) {
  throw Error(Error::Stage::kUsage, concat("cannot reach Dask: ", cause), {},
              "--scheduler needs python3 with this package: pip install 'onnxql[cluster]'");
}

std::string python_program() {
  std::error_code error;
  const auto beside = std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("python3");
  return std::filesystem::exists(beside, error) ? beside.string() : "python3";
}

// A running relay.
class Line {
 public:
  explicit Line(const std::string& address) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail_relay(std::generic_category().message(errno));
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    // -P keeps modules in the current folder, which may be a downloaded zoo, from being imported.
    std::vector<std::string> words{python_program(), "-P", "-m", "onnxql._relay", address};
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    const int fault = posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (fault == 0) return;
    close(socket_);
    fail_relay("python3: " + std::generic_category().message(fault));
  }
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  // The scheduler gives up the tasks of a client that is gone.
  ~Line() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
    close(socket_);
  }

  void send(std::string_view message) const {
    const std::string whole = pack(message);
    for (std::string_view rest = whole; !rest.empty();) {
      await(POLLOUT);
      rest.remove_prefix(moved(::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
    }
  }
  [[nodiscard]] std::string receive() const { return read(unpack<std::size_t>(read(sizeof(std::size_t)))); }

 private:
  void await(short event) const {
    for (pollfd wanted{socket_, event, 0}; poll(&wanted, 1, watch::kPollInterval.count()) <= 0;) watch::poll();
  }
  static std::size_t moved(ssize_t bytes) {
    if (bytes > 0) return static_cast<std::size_t>(bytes);
    watch::poll();
    fail_relay("its Python process has ended");
  }
  [[nodiscard]] std::string read(std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t done = 0; done < size; done += moved(recv(socket_, &bytes[done], size - done, MSG_DONTWAIT)))
      await(POLLIN);
    return bytes;
  }

  int socket_ = -1;
  pid_t process_ = 0;
};

class DaskRelay final : public Cluster {
 public:
  explicit DaskRelay(std::string address) : address_(std::move(address)) {}

  std::size_t slots() override { return std::stoull(*ask("slots")); }
  void start(std::vector<std::string> tasks) override {
    tasks.insert(tasks.begin(), std::to_string(tasks.size()));
    ask("start", tasks);
  }
  std::optional<std::string> next() override { return ask("next"); }
  void stop() noexcept override {
    try {
      if (line_) ask("stop");
    } catch (const std::exception&) {
      line_.reset();
    }
  }

 private:
  std::optional<std::string> ask(std::string_view method, std::span<const std::string> arguments = {}) {
    // Whatever fails, the line is dropped.
    std::unique_ptr<Line> line = line_ ? std::move(line_) : std::make_unique<Line>(address_);
    line->send(method);
    for (const std::string& argument : arguments) line->send(argument);
    std::string answer = line->receive();
    if (answer.starts_with('!')) throw Error(Error::Stage::kStopped, answer.substr(1));
    line_ = std::move(line);
    return answer.starts_with('+') ? std::optional(std::move(answer.erase(0, 1))) : std::nullopt;
  }

  std::string address_;
  std::unique_ptr<Line> line_;
};

}  // namespace

std::shared_ptr<Cluster> dask_relay(std::string address) { return std::make_shared<DaskRelay>(std::move(address)); }

}  // namespace onnxql::shell
