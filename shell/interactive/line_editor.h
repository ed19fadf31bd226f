#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shell/interactive/input.h"

namespace onnxql::shell {

// What may replace the text from `begin` up to the cursor.
struct Completions {
  struct Choice {
    std::string text;
    std::string suffix;  // Follows it, if it is the only choice.
  };

  std::size_t begin = 0;
  std::vector<Choice> choices;
};
using Completer = std::function<Completions(std::string_view text, std::size_t cursor)>;

// Editing over several lines, with history, search, completion and colour.
// Precondition: standard input and output are a terminal.
[[nodiscard]] std::unique_ptr<Typist> make_line_editor(Completer completer);

}  // namespace onnxql::shell
