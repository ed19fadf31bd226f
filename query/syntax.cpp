#include "onnxql/syntax.h"

#include <algorithm>
#include <ranges>

#include "base/op_type.h"
#include "base/text.h"
#include "query/builtins.h"
#include "query/lexer.h"
#include "query/parser.h"

namespace onnxql {
namespace {

constexpr std::string_view kKeywords =
    "AFTER ALL AND AS ASC ASCENDING BETWEEN BY CASE CHECK CLOSED COLLECT CONTAINS COUNT CREATE DEFAULT DEFINE DELETE "
    "DESC DESCENDING DISTINCT ELSE END ENDS ERROR EVERY EXISTS EXPLAIN EXPOSING FALSE IN INCLUDE INSERT IS LIMIT MATCH "
    "NOT NOTE NULL OPTIONAL OR ORDER ORDERED PROFILE REMOVE REPEAT REPLACE RETURN RULE SET SKIP STARTS THEN THROUGH "
    "TRUE UNION UNORDERED UNWIND WARNING WHEN WHERE WHY WITH WRAP XOR YIELD";

bool is_symbol(const Token& token, std::string_view text) {
  return token.kind == Token::Kind::kSymbol && token.text == text;
}

Lexeme::Kind kind_of(const Token* previous, const Token& token, const Token& next) {
  using enum Lexeme::Kind;
  switch (token.kind) {
    case Token::Kind::kWord:
      break;
    case Token::Kind::kQuotedWord:
      return kName;
    case Token::Kind::kInteger:
    case Token::Kind::kFloat:
      return kNumber;
    case Token::Kind::kString:
      return kString;
    case Token::Kind::kParameter:
      return kParameter;
    case Token::Kind::kSymbol:
      return kSymbol;
    case Token::Kind::kComment:
      return kComment;
    default:
      return kInvalid;
  }
  const bool named = (previous != nullptr && is_symbol(*previous, ".")) || is_symbol(next, ":") ||
                     (is_symbol(next, "(") && next.begin == token.end);
  const auto spells = [&](const std::string& keyword) { return equal_ignoring_case(keyword, token.text); };
  return !named && std::ranges::any_of(vocabulary().keywords, spells) ? kKeyword : kName;
}

}  // namespace

std::vector<Lexeme> tokenize(std::string_view text) {
  const std::vector<Token> tokens = lex(text);
  std::vector<Lexeme> lexemes;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    lexemes.push_back(
        {kind_of(i == 0 ? nullptr : &tokens[i - 1], tokens[i], tokens[i + 1]), tokens[i].begin, tokens[i].end});
  }
  return lexemes;
}

bool is_complete(std::string_view text) {
  bool ended = true;
  bool repeats = false;
  int braces = 0;
  for (const Token& token : lex(text)) {
    if (token.kind == Token::Kind::kComment || token.kind == Token::Kind::kEnd) continue;
    if (ended) repeats = token.kind == Token::Kind::kWord && equal_ignoring_case(token.text, "REPEAT");
    braces += (is_symbol(token, "{") ? 1 : 0) - (is_symbol(token, "}") ? 1 : 0);
    ended = is_symbol(token, ";") ? !repeats || braces <= 0 : repeats && braces <= 0 && is_symbol(token, "}");
  }
  return ended;
}

bool changes_models(std::string_view text) {
  const auto edits = [](const syntax::Command& command) {
    return command.kind == syntax::Command::Kind::kRepeat ||
           std::ranges::any_of(command.query.branches | std::views::join, &syntax::Clause::edits);
  };
  try {
    return std::ranges::any_of(Parser(std::make_shared<const Script>(std::string(without_bom(text)))).script(), edits);
  } catch (const Error&) {
    return false;
  }
}

const Vocabulary& vocabulary() {
  static const Vocabulary words = [] {
    Vocabulary all{.functions = {"all", "any", "none", "single", "reduce", "shortestPath", "allShortestPaths"}};
    for (const auto word : std::views::split(kKeywords, ' ')) all.keywords.emplace_back(std::string_view(word));
    for (const FunctionInfo& function : all_functions()) all.functions.emplace_back(function.name);
    for (const PropertyInfo& property : all_properties()) all.properties.emplace_back(property.name);
    for (int bit = 0; bit < role::kLabelCount; ++bit) all.labels.emplace_back(role::label(bit));
    return all;
  }();
  return words;
}

}  // namespace onnxql
