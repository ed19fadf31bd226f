#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

namespace onnxql {

// The text of a script, and what to call it in messages: a path, "std:lint", or empty for typed text.
struct Script {
  std::string text;
  std::string name;
};

// Bytes of a script; `end` is excluded. `script` is null where no text is at fault.
struct SourceSpan {
  std::shared_ptr<const Script> script;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// Counted from 1. Columns are display cells.
struct LineColumn {
  int line = 0;
  int column = 0;
};

// Precondition: `span.script` is set.
[[nodiscard]] LineColumn locate(const SourceSpan& span);

// Something that the user can put right. Every function of the library reports failure by throwing one.
class Error : public std::exception {
 public:
  enum class Stage : std::uint8_t {
    kUsage,    // The call is wrong: an option, a source that does not exist.
    kParse,    // The script is not in the language.
    kBind,     // The script names something that does not exist, or mixes types.
    kRun,      // An expression failed on the values that it met.
    kModel,    // One model could not be read, rewritten or written. Other models are not affected.
    kStopped,  // Cancelled, or out of time or memory.
  };

  Error(Stage stage, std::string message, SourceSpan span = {}, std::string hint = {})
      : stage(stage), message(std::move(message)), span(std::move(span)), hint(std::move(hint)) {}

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  // The message, the script's line with the span underlined, and the hint. Safe to print on a terminal.
  [[nodiscard]] std::string render() const;

  Stage stage;
  std::string message;  // What is wrong: "unknown variable 'cnv'".
  SourceSpan span;
  std::string hint;  // What to try, or empty: "did you mean 'conv'?".
};

}  // namespace onnxql
