#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnxql {

struct Token {
  enum class Kind : std::uint8_t {
    kWord,
    kQuotedWord,  // In backticks, so never a keyword.
    kInteger,
    kFloat,
    kString,
    kParameter,
    kSymbol,
    kComment,
    kInvalid,  // `text` says what is wrong.
    kEnd,
  };

  Kind kind = Kind::kEnd;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::string text;  // Without quotes and escapes.
};

// Every token and comment, and then kEnd. Arrows stay single characters: only the parser can tell `<-` from `< -`.
[[nodiscard]] std::vector<Token> lex(std::string_view text);

}  // namespace onnxql
