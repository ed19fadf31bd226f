#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "onnxql/error.h"
#include "onnxql/text_file.h"

// The process's streams and signals. Results go to an Output, and all else to standard error.
namespace onnxql::shell {

// Nobody reads the output any more. The program ends without a word, as in `onnxql ... | head`.
struct ClosedPipe : std::exception {};

enum class Style : std::uint8_t { kPlain, kBold, kDim, kRed, kGreen, kYellow, kBlue, kMagenta, kCyan };

// A buffered stream. Writing throws ClosedPipe, or an Error such as that the disk is full.
class Output {
 public:
  explicit Output(int descriptor, std::string name);
  // Creates or empties the file.
  explicit Output(const std::string& path);
  explicit Output(TextSink sink);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Call `flush` first to learn of a failure.
  ~Output();

  void write(std::string_view text);
  void flush();

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  [[nodiscard]] bool moves_cursor() const { return moves_cursor_; }
  [[nodiscard]] bool has_colour() const { return has_colour_; }
  // In cells; 0 unless it is a terminal.
  [[nodiscard]] std::size_t width() const;
  [[nodiscard]] std::size_t height() const;
  // `text` in that style on a terminal that wants colour, and else as it is.
  [[nodiscard]] std::string styled(Style style, std::string_view text) const;

 private:
  int descriptor_;
  TextSink sink_;  // Instead of the descriptor, if set.
  std::string name_;
  std::string buffer_;
  bool is_terminal_;
  bool moves_cursor_;
  bool has_colour_;
};

// Saves what `write` writes. A regular file is replaced whole or not at all.
void write_file(const std::string& path, const std::function<void(Output&)>& write);

[[nodiscard]] Output& standard_output();
// For its styles and width. Write with the functions below.
[[nodiscard]] const Output& standard_error();

// Each writes a line to standard error, after what is waiting for standard output. None fails.
// `text` must be printable.
void print_note(std::string_view text);
void print_warning(const Error& warning);
// `path` is that of the model at fault, if any.
void print_error(const Error& error, std::string_view path = {});
// A line at the foot of a terminal, which the next output of any kind replaces. Empty text removes it.
void show_status(std::string_view text);

// From now on Ctrl-C and SIGTERM set `interrupted`, so that work ends tidily. If it is still set, they end the process.
void handle_signals();
// From now on no number of Ctrl-Cs ends the process, so that an impatient user loses no edits.
void survive_interrupts();
[[nodiscard]] std::atomic<bool>& interrupted();
// Whether SIGTERM has come.
[[nodiscard]] bool told_to_end();

}  // namespace onnxql::shell
