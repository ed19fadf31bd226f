#include "shell/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "base/text.h"
#include "onnxql/value.h"

namespace onnxql::shell {
namespace {

constinit std::atomic<bool> interrupt_flag{false};
constinit std::atomic<bool> end_flag{false};
// The progress bar is drawn by a thread of its own.
constinit std::mutex screen;
constinit bool status_shown = false;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Returns errno, or 0.
int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) text.remove_prefix(written);
  }
  return 0;
}

int write_over_status(int descriptor, std::string_view text, bool is_status = false) {
  const std::scoped_lock lock(screen);
  if (std::exchange(status_shown, is_status)) write_all(STDERR_FILENO, "\r\x1b[K");
  return write_all(descriptor, text);
}

int create(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_model("cannot write ", in_quotes(path), ": ", std::strerror(errno));
  return descriptor;
}

void flush_quietly(Output& output) {
  try {
    output.flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next flush fails the same way.
  }
}

extern "C" void on_interrupt(int number) {
  if (number == SIGTERM) end_flag = true;
  if (!interrupt_flag.exchange(true)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

extern "C" void on_interactive_interrupt(int /*number*/) { interrupt_flag = true; }

winsize size_of_terminal(int descriptor) {
  winsize size{};
  const bool known = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

Output::Output(int descriptor, std::string name)
    : descriptor_(descriptor),
      name_(std::move(name)),
      is_terminal_(isatty(descriptor) != 0),
      moves_cursor_(is_terminal_ && environment("TERM") != "dumb"),
      has_colour_(moves_cursor_ && environment("NO_COLOR").empty()) {}

Output::Output(const std::string& path) : Output(create(path), in_quotes(path)) {}

Output::Output(TextSink sink) : Output(-1, "") { sink_ = std::move(sink); }

Output::~Output() {
  flush_quietly(*this);
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
}

void Output::write(std::string_view text) {
  constexpr std::size_t kBufferBytes = std::size_t{64} << 10U;
  buffer_ += text;
  if (is_terminal_ || descriptor_ == STDERR_FILENO || buffer_.size() >= kBufferBytes) flush();
}

void Output::flush() {
  if (buffer_.empty()) return;
  if (sink_) return sink_(std::exchange(buffer_, {}));
  const int fault = write_over_status(descriptor_, buffer_);
  if (fault == EPIPE) throw ClosedPipe();
  if (fault != 0) throw Error(Error::Stage::kStopped, concat("cannot write ", name_, ": ", std::strerror(fault)));
  buffer_.clear();
}

std::size_t Output::width() const { return is_terminal_ ? size_of_terminal(descriptor_).ws_col : 0; }

std::size_t Output::height() const { return is_terminal_ ? size_of_terminal(descriptor_).ws_row : 0; }

std::string Output::styled(Style style, std::string_view text) const {
  constexpr std::array kCodes = {"0", "1", "2", "31", "32", "33", "34", "35", "36"};
  if (!has_colour_ || style == Style::kPlain || text.empty()) return std::string(text);
  return concat("\x1b[", kCodes[static_cast<std::size_t>(style)], 'm', text, "\x1b[0m");
}

void write_file(const std::string& path, const std::function<void(Output&)>& write) {
  const auto write_to = [&](Output output) {
    write(output);
    output.flush();
  };
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(path, absent);
  if (exists(status) && !is_regular_file(status)) return write_to(Output(path));
  save_text(path, [&](const TextSink& sink) { write_to(Output(sink)); });
}

Output& standard_output() {
  static Output output(STDOUT_FILENO, "standard output");
  return output;
}

const Output& standard_error() {
  static const Output output(STDERR_FILENO, "standard error");
  return output;
}

void print_note(std::string_view text) {
  flush_quietly(standard_output());
  write_over_status(STDERR_FILENO, concat(text, '\n'));
}

void print_warning(const Error& warning) {
  print_note(concat(standard_error().styled(Style::kYellow, "warning:"), ' ', warning.render()));
}

void print_error(const Error& error, std::string_view path) {
  const bool names_path = path.empty() || error.message.starts_with(concat(path, ':'));
  print_note(concat(standard_error().styled(Style::kRed, "error:"), ' ', names_path ? "" : printable(path) + ": ",
                    error.render()));
}

void show_status(std::string_view text) {
  if (standard_error().moves_cursor()) write_over_status(STDERR_FILENO, text, !text.empty());
}

void handle_signals() {
  // A failed write is reported where it happens, so that no file is left half written.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
}

void survive_interrupts() { std::signal(SIGINT, on_interactive_interrupt); }

std::atomic<bool>& interrupted() { return interrupt_flag; }

bool told_to_end() { return end_flag; }

}  // namespace onnxql::shell
