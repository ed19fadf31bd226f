#pragma once

#include <string>
#include <vector>

#include "shell/terminal.h"

namespace onnxql::shell {

// Draws what is being typed, in colour, over what it drew before.
class InputDisplay {
 public:
  struct View {
    std::string prompt;
    std::string text;
    std::size_t cursor = 0;           // In bytes.
    std::vector<std::string> footer;  // Styled lines that fit the width.
  };

  explicit InputDisplay(Output& output) : output_(output) {}

  // Of a text that is taller than the screen, only the part around the cursor.
  void draw(const View& view);
  // Draws the whole text for good, and moves below it.
  void leave(const View& view);
  void clear_screen();

 private:
  [[nodiscard]] std::string erase() const;

  Output& output_;
  std::size_t cursor_row_ = 0;  // Below the first row that was drawn.
};

// Statements in the colours of the prompt. Control characters other than line ends become escapes.
[[nodiscard]] std::string highlighted(std::string_view text, const Output& output);

}  // namespace onnxql::shell
