#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The language as an editor needs it. None of these fails on text that is wrong or unfinished.
namespace onnxql {

struct Lexeme {
  enum class Kind : std::uint8_t { kKeyword, kName, kNumber, kString, kParameter, kSymbol, kComment, kInvalid };

  Kind kind;
  std::uint32_t begin;  // In bytes.
  std::uint32_t end;
};

[[nodiscard]] std::vector<Lexeme> tokenize(std::string_view text);
// Whether the text holds no statement, or its last one is ended: by `;`, or by the brace that closes a REPEAT.
[[nodiscard]] bool is_complete(std::string_view text);

// Whether the text has a clause that changes a model. What it includes is not looked at.
[[nodiscard]] bool changes_models(std::string_view text);

struct Vocabulary {
  std::vector<std::string> keywords;
  std::vector<std::string> functions;
  std::vector<std::string> properties;
  std::vector<std::string> labels;  // Other than op types.
};

[[nodiscard]] const Vocabulary& vocabulary();

}  // namespace onnxql
