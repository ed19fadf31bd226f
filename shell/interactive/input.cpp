#include "shell/interactive/input.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/text.h"
#include "shell/interactive/entry.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

std::array<char, 4096> buffer;
std::string_view waiting;

std::optional<std::string> ask(std::string_view prompt) {
  standard_output().write(prompt);
  std::optional<std::string> line = read_line();
  if (!line) standard_output().write("\n");
  return line;
}

}  // namespace

std::optional<char> read_byte() {
  while (waiting.empty()) {
    if (interrupted()) return std::nullopt;
    // Unlike `read`, this returns when a signal comes.
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, -1) < 0 && errno == EINTR) continue;
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size <= 0) return std::nullopt;
    waiting = {buffer.data(), static_cast<std::size_t>(size)};
  }
  const char byte = waiting.front();
  waiting.remove_prefix(1);
  return byte;
}

bool input_is_waiting() { return !waiting.empty(); }

std::optional<std::string> read_line() {
  std::string line;
  while (const auto byte = read_byte()) {
    if (*byte == '\n') return line;
    line += *byte;
  }
  return line.empty() || interrupted() ? std::nullopt : std::optional(line);
}

std::optional<std::string> PlainTypist::read(const std::string& prompt) {
  std::string entry;
  while (const auto line = ask(entry.empty() ? prompt : continuation_prompt(prompt))) {
    entry += *line + '\n';
    if (is_whole_entry(entry)) return entry;
  }
  return interrupted() ? std::optional<std::string>("") : std::nullopt;
}

bool PlainTypist::confirm(const std::string& question) {
  const auto answer = ask(question + " [y/N] ");
  return answer ? says_yes(*answer) : !interrupted();
}

bool says_yes(std::string_view answer) {
  return equal_ignoring_case(answer, "y") || equal_ignoring_case(answer, "yes");
}

}  // namespace onnxql::shell
