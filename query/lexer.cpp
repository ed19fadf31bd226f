#include "query/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace onnxql {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Unicode's spaces, and the byte order mark: text copied from a page or joined from files has them anywhere.
bool is_space(std::int32_t c) {
  return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xA0 || (c >= 0x2000 && c <= 0x200B) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x3000 || c == 0xFEFF;
}

bool is_word_character(std::int32_t c) {
  const bool punctuation = c >= 0x2000 && c <= 0x2BFF;
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         (c >= 0xC0 && !punctuation && !is_space(c));
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    skip_while(is_space);
    const auto begin = static_cast<std::uint32_t>(at_);
    Token token = at_ < text_.size() ? scan() : Token();
    token.begin = begin;
    token.end = static_cast<std::uint32_t>(at_);
    return token;
  }

 private:
  static Token make(Kind kind, std::string_view text) { return {.kind = kind, .text = std::string(text)}; }

  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }

  std::string_view skip_while(bool (*holds)(std::int32_t)) {
    const std::size_t begin = at_;
    while (at_ < text_.size()) {
      const CodePoint point = first_code_point(rest());
      if (!holds(point.code)) break;
      at_ += point.size;
    }
    return text_.substr(begin, at_ - begin);
  }

  Token scan() {
    const char c = peek();
    if (rest().starts_with("//") || rest().starts_with("/*")) return comment();
    if (c == '\'' || c == '"') return string();
    if (c == '`') return quoted_word(Kind::kQuotedWord);
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return number();
    if (c == '$') {
      ++at_;
      if (peek() == '`') return quoted_word(Kind::kParameter);
      const std::string_view name = skip_while(is_word_character);
      return name.empty() ? make(Kind::kInvalid, "a parameter needs a name after '$'") : make(Kind::kParameter, name);
    }
    if (const std::string_view word = skip_while(is_word_character); !word.empty()) return make(Kind::kWord, word);
    return symbol();
  }

  Token comment() {
    const bool line = peek(1) == '/';
    const std::size_t close = line ? text_.find_first_of("\r\n", at_) : text_.find("*/", at_ + 2);
    const std::size_t begin = at_ + 2;
    at_ = close == std::string_view::npos ? text_.size() : close + (line ? 0 : 2);
    if (!line && close == std::string_view::npos) return make(Kind::kInvalid, "this comment is never closed");
    return make(Kind::kComment, line ? text_.substr(begin, at_ - begin) : "");
  }

  Token symbol() {
    for (const std::string_view symbol : {"...", "..", "<>", "!=", "<=", ">=", "=~", "+="}) {
      if (!rest().starts_with(symbol)) continue;
      at_ += symbol.size();
      return make(Kind::kSymbol, symbol);
    }
    const std::string_view character = rest().substr(0, first_code_point(rest()).size);
    at_ += character.size();
    if (std::string_view("()[]{}<>=+-*/%^,.:;|&!?").contains(character)) return make(Kind::kSymbol, character);
    if (character == "\xFF" || character == "\xFE") return make(Kind::kInvalid, "this is UTF-16; save it as UTF-8");
    return make(Kind::kInvalid, concat("unexpected character ", in_quotes(character)));
  }

  Token number() {
    const std::size_t begin = at_;
    const auto digits = [&] {
      while (is_digit(peek())) ++at_;
    };
    Kind kind = Kind::kInteger;
    digits();
    if (peek() == '.' && is_digit(peek(1))) {
      ++at_;
      digits();
      kind = Kind::kFloat;
    }
    const std::size_t sign = peek(1) == '-' || peek(1) == '+' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      digits();
      kind = Kind::kFloat;
    }
    skip_while(is_word_character);  // The digits after 0x and 0o, or letters that the parser will refuse.
    return make(kind, text_.substr(begin, at_ - begin));
  }

  Token quoted_word(Kind kind) {
    Token token{.kind = kind};
    for (++at_; at_ < text_.size(); ++at_) {
      if (peek() == '`' && (++at_, peek() != '`')) return token;
      token.text += peek();
    }
    return make(Kind::kInvalid, "this name's backtick is never closed");
  }

  Token string() {
    const char quote = text_[at_++];
    Token token{.kind = Kind::kString};
    bool valid = true;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote) return valid ? token : make(Kind::kInvalid, "this string has a wrong \\u escape");
      if (c == '\\') {
        valid &= escape(token.text);
      } else if (c != '\r' || peek() != '\n') {
        token.text += c;
      }
    }
    return make(Kind::kInvalid, "this string is never closed");
  }

  // Any other backslash stays, so that regular expressions need not double theirs.
  bool escape(std::string& out) {
    constexpr std::string_view kEscapes = "\\'\"nrtbf";
    constexpr std::string_view kMeanings = "\\'\"\n\r\t\b\f";
    if (const std::size_t which = kEscapes.find(peek()); which != std::string_view::npos) {
      out += kMeanings[which];
      ++at_;
      return true;
    }
    if (peek() != 'u' && peek() != 'U') {
      out += '\\';
      return true;
    }
    std::int64_t code = hexadecimal();
    if (code >= 0xD800 && code < 0xDC00 && rest().starts_with("\\u")) {
      ++at_;
      const std::int64_t low = hexadecimal();
      code = low >= 0xDC00 && low < 0xE000 ? 0x10000 + ((code - 0xD800) * 0x400) + (low - 0xDC00) : -1;
    }
    if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
    append_code_point(out, static_cast<std::int32_t>(code));
    return true;
  }

  // The digits after a `u` or `U`; -1 if there are too few.
  std::int64_t hexadecimal() {
    const std::size_t wanted = text_[at_++] == 'u' ? 4 : 8;
    const std::string_view digits = rest().substr(0, wanted);
    std::uint32_t code = 0;
    if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end() || digits.size() < wanted)
      return -1;
    at_ += wanted;
    return code;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> lex(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().kind != Kind::kEnd) tokens.push_back(lexer.next());
  return tokens;
}

}  // namespace onnxql
