#include "query/token_cursor.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"

namespace onnxql {

using Kind = Token::Kind;

TokenCursor::TokenCursor(std::shared_ptr<const Script> script) : script_(std::move(script)) {
  if (script_->text.size() > limits::kScriptBytes)
    fail({}, concat("the script is longer than ", limits::kScriptBytes, " bytes"));
  for (Token& token : lex(script_->text)) {
    if (token.kind == Kind::kInvalid) fail({script_, token.begin, token.end}, token.text);
    (token.kind == Kind::kComment ? comments_ : tokens_).push_back(std::move(token));
  }
  pair_brackets();
}

void TokenCursor::pair_brackets() {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  partners_.resize(tokens_.size());
  std::vector<std::size_t> open;
  for (at_ = 0; !at_end(); ++at_) {
    if (peek().kind != Kind::kSymbol) continue;
    if (kOpening.contains(peek().text)) open.push_back(at_);
    if (open.size() > limits::kScriptNesting)
      fail(here(), concat("brackets are nested more than ", limits::kScriptNesting, " deep"));
    if (!kClosing.contains(peek().text)) continue;
    if (open.empty()) fail(here(), concat("this ", in_quotes(peek().text), " closes nothing"));
    const std::string_view wanted = kClosing.substr(kOpening.find(tokens_[open.back()].text), 1);
    if (peek().text != wanted) fail_expected(in_quotes(wanted));
    partners_[open.back()] = at_;
    open.pop_back();
  }
  at_ = open.empty() ? 0 : open.back();
  if (!open.empty()) fail(here(), concat("this ", in_quotes(peek().text), " is never closed"));
}

const Token& TokenCursor::take() { return at_end() ? peek() : tokens_[at_++]; }

bool TokenCursor::is(std::string_view text, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Kind::kSymbol || token.kind == Kind::kWord) && token.text.size() == text.size() &&
         equal_ignoring_case(token.text, text);
}

bool TokenCursor::is_any(std::initializer_list<std::string_view> texts, std::size_t ahead) const {
  return std::ranges::any_of(texts, [&](std::string_view text) { return is(text, ahead); });
}

bool TokenCursor::is_name(std::size_t ahead) const {
  return peek(ahead).kind == Kind::kWord || peek(ahead).kind == Kind::kQuotedWord;
}

bool TokenCursor::is_tight(std::size_t ahead) const {
  return tokens_[at_ + ahead - 1].end == peek(ahead).begin && peek(ahead).end == peek(ahead + 1).begin;
}

bool TokenCursor::accept(std::string_view text) {
  if (!is(text)) return false;
  ++at_;
  return true;
}

void TokenCursor::expect(std::string_view text) {
  if (!accept(text)) fail_expected(text[0] >= 'A' && text[0] <= 'Z' ? std::string(text) : in_quotes(text));
}

syntax::Name TokenCursor::name(std::string_view what) {
  if (!is_name() || peek().text.empty()) fail_expected(what);
  const SourceSpan span = here();
  return {take().text, span};
}

std::string TokenCursor::comment_above() const {
  const auto line_breaks = [&](std::uint32_t begin, std::uint32_t end) {
    return std::ranges::count(std::string_view(script_->text).substr(begin, end - begin), '\n');
  };
  const std::uint32_t previous = at_ == 0 ? 0 : tokens_[at_ - 1].end;
  std::vector<std::string> lines;
  std::uint32_t below = peek().begin;
  for (auto it = std::ranges::lower_bound(comments_, below, {}, &Token::begin); it != comments_.begin();
       below = it->begin) {
    --it;
    if (it->begin < previous || line_breaks(it->end, below) != 1 || (at_ > 0 && line_breaks(previous, it->begin) == 0))
      break;
    lines.push_back(it->text.substr(it->text.starts_with(' ') ? 1 : 0));
  }
  std::ranges::reverse(lines);
  return join(lines, "\n");
}

void TokenCursor::fail(const SourceSpan& span, std::string message, std::string hint) {
  throw Error(Error::Stage::kParse, std::move(message), span, std::move(hint));
}

void TokenCursor::fail_expected(std::string_view what, std::string hint) const {
  fail(here(), concat("expected ", what, ", found ", at_end() ? "the end of the text" : in_quotes(excerpt(here()))),
       std::move(hint));
}

}  // namespace onnxql
