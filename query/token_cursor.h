#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "query/lexer.h"
#include "query/syntax_tree.h"

namespace onnxql {

// A place in a script's tokens. No word is reserved: a keyword is one only where the grammar asks for it.
class TokenCursor {
 public:
  // Fails on an invalid token, and on brackets that do not pair up or nest too deep.
  explicit TokenCursor(std::shared_ptr<const Script> script);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take();
  // Whether that token is the symbol, or the keyword in any case.
  [[nodiscard]] bool is(std::string_view text, std::size_t ahead = 0) const;
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> texts, std::size_t ahead = 0) const;
  [[nodiscard]] bool is_name(std::size_t ahead = 0) const;
  [[nodiscard]] bool at_end() const { return peek().kind == Token::Kind::kEnd; }
  // Whether that token has no space on either side.
  [[nodiscard]] bool is_tight(std::size_t ahead = 0) const;
  // How far ahead the token after the partner of that opening bracket is.
  [[nodiscard]] std::size_t past_brackets(std::size_t ahead = 0) const { return partners_[at_ + ahead] + 1 - at_; }

  bool accept(std::string_view text);
  void expect(std::string_view text);
  syntax::Name name(std::string_view what);

  [[nodiscard]] SourceSpan here() const { return {script_, peek().begin, peek().end}; }
  // From the start of `first` to the last token taken.
  [[nodiscard]] SourceSpan since(const SourceSpan& first) const { return {script_, first.begin, tokens_[at_ - 1].end}; }
  // The `//` lines directly above the next token.
  [[nodiscard]] std::string comment_above() const;

  [[noreturn]] static void fail(const SourceSpan& span, std::string message, std::string hint = {});
  [[noreturn]] void fail_expected(std::string_view what, std::string hint = {}) const;

 private:
  void pair_brackets();

  std::shared_ptr<const Script> script_;
  std::vector<Token> tokens_;
  std::vector<Token> comments_;
  std::vector<std::size_t> partners_;
  std::size_t at_ = 0;
};

}  // namespace onnxql
