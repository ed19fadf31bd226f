#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxql::shell {

// The next byte of standard input. Nothing at its end, or once `interrupted` is set.
[[nodiscard]] std::optional<char> read_byte();
// Whether `read_byte` has more without waiting.
[[nodiscard]] bool input_is_waiting();
// Without its line end.
[[nodiscard]] std::optional<std::string> read_line();

// The person at a terminal.
class Typist {
 public:
  Typist() = default;
  Typist(const Typist&) = delete;
  Typist& operator=(const Typist&) = delete;
  virtual ~Typist() = default;

  // A whole entry, which may have many lines. It is empty after Ctrl-C, and there is none after Ctrl-D.
  virtual std::optional<std::string> read(const std::string& prompt) = 0;
  // Asks for yes or no. A terminal that is gone says yes.
  virtual bool confirm(const std::string& question) = 0;
  // Makes the text the newest entry of the history.
  virtual void remember(const std::string& /*text*/) {}
};

// For a terminal that cannot move its cursor.
class PlainTypist final : public Typist {
 public:
  std::optional<std::string> read(const std::string& prompt) override;
  bool confirm(const std::string& question) override;
};

[[nodiscard]] bool says_yes(std::string_view answer);

}  // namespace onnxql::shell
