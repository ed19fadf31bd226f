#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/limits.h"
#include "base/text.h"
#include "query/parser.h"

namespace onnxql {
namespace {

using syntax::Expr;
using Kind = Expr::Kind;

struct Spelling {
  std::string_view text;
  Operator op;
};

constexpr std::array<Spelling, 3> kLogic{{{"OR", Operator::kOr}, {"XOR", Operator::kXor}, {"AND", Operator::kAnd}}};
constexpr std::array<Spelling, 7> kComparisons{{{"=", Operator::kEqual},
                                                {"<>", Operator::kNotEqual},
                                                {"!=", Operator::kNotEqual},
                                                {"<", Operator::kLess},
                                                {"<=", Operator::kLessOrEqual},
                                                {">", Operator::kGreater},
                                                {">=", Operator::kGreaterOrEqual}}};
constexpr std::array<Spelling, 5> kPredicates{{{"IN", Operator::kIn},
                                               {"STARTS", Operator::kStartsWith},
                                               {"ENDS", Operator::kEndsWith},
                                               {"CONTAINS", Operator::kContains},
                                               {"=~", Operator::kMatches}}};
constexpr std::array<Spelling, 2> kSums{{{"+", Operator::kAdd}, {"-", Operator::kSubtract}}};
constexpr std::array<Spelling, 3> kProducts{
    {{"*", Operator::kMultiply}, {"/", Operator::kDivide}, {"%", Operator::kModulo}}};
constexpr std::array<Spelling, 1> kPowers{{{"^", Operator::kPower}}};
constexpr std::array<std::span<const Spelling>, 3> kArithmetic{kSums, kProducts, kPowers};
constexpr std::array<Spelling, 4> kQuantifiers{
    {{"ALL", Operator::kAll}, {"ANY", Operator::kAny}, {"NONE", Operator::kNone}, {"SINGLE", Operator::kSingle}}};
constexpr std::array<Spelling, 3> kSubqueries{
    {{"EXISTS", Operator::kExists}, {"COUNT", Operator::kCount}, {"COLLECT", Operator::kCollect}}};

std::optional<Operator> accept_one(TokenCursor& cursor, std::span<const Spelling> spellings) {
  for (const auto& [text, op] : spellings) {
    if (cursor.accept(text)) return op;
  }
  return std::nullopt;
}

bool is_number(const Token& token) { return token.kind == Token::Kind::kInteger || token.kind == Token::Kind::kFloat; }

// One that is written as a pattern, without braces.
Expr bare_subquery(Operator op, const SourceSpan& span, std::vector<syntax::Clause> clauses) {
  return {.kind = Kind::kSubquery,
          .span = span,
          .op = op,
          .flag = true,
          .query = std::make_shared<const syntax::Query>(syntax::Query{.branches = {std::move(clauses)}})};
}

}  // namespace

Parser::Deeper::Deeper(Parser& parser) : depth_(parser.depth_) {
  if (depth_ > limits::kScriptNesting)
    fail(parser.here(), concat("this is nested more than ", limits::kScriptNesting, " deep"));
  ++depth_;
}

Expr Parser::finish(Expr expr) const {
  expr.span = since(expr.span);
  for (const Expr& arg : expr.args) expr.height = std::max(expr.height, arg.height + 1);
  if (expr.height > limits::kExpressionHeight) {
    fail(here(), concat("this expression chains more than ", limits::kExpressionHeight, " operations"));
  }
  return expr;
}

Expr Parser::lone_expression() {
  Expr expr = expression();
  if (!at_end()) fail_expected("the end of the text");
  return expr;
}

Expr Parser::logic(std::size_t level) {
  if (level == kLogic.size()) return negation();
  Expr first = logic(level + 1);
  if (!is(kLogic[level].text)) return first;
  Expr all{.kind = Kind::kLogic, .span = first.span, .op = kLogic[level].op};
  all.args.push_back(std::move(first));
  while (accept(kLogic[level].text)) all.args.push_back(logic(level + 1));
  return finish(std::move(all));
}

Expr Parser::negation() {
  const Deeper deeper(*this);
  const SourceSpan first = here();
  const bool builds = in_term_ && peek().text == "Not" && is("(", 1) && peek().end == peek(1).begin;
  if (builds || !accept("NOT")) return comparison();
  return make(Kind::kUnary, first, Operator::kNot, negation());
}

Expr Parser::comparison() {
  Expr left = predicate();
  const SourceSpan first = left.span;
  for (bool chained = false; const auto op = accept_one(*this, kComparisons); chained = true) {
    left = make(Kind::kBinary, first, *op, std::move(left), predicate());
    left.flag = chained;
  }
  return left;
}

Expr Parser::predicate() {
  Expr left = arithmetic(0);
  const SourceSpan first = left.span;
  while (true) {
    if (accept("IS")) {
      const Operator op = accept("NOT") ? Operator::kIsNotNull : Operator::kIsNull;
      expect("NULL");
      left = make(Kind::kUnary, first, op, std::move(left));
      continue;
    }
    const auto op = accept_one(*this, kPredicates);
    if (!op) return left;
    if (op == Operator::kStartsWith || op == Operator::kEndsWith) expect("WITH");
    left = make(Kind::kBinary, first, *op, std::move(left), arithmetic(0));
  }
}

Expr Parser::arithmetic(std::size_t level) {
  if (level == kArithmetic.size()) return signed_value();
  Expr left = arithmetic(level + 1);
  const SourceSpan first = left.span;
  while (const auto op = accept_one(*this, kArithmetic[level])) {
    left = make(Kind::kBinary, first, *op, std::move(left), arithmetic(level + 1));
  }
  return left;
}

Expr Parser::signed_value() {
  const SourceSpan first = here();
  const auto sign = accept_one(*this, kSums);
  if (!sign) return postfix(primary());
  if (is_number(peek())) return postfix(number(first, sign == Operator::kSubtract));
  const Deeper deeper(*this);
  return make(Kind::kUnary, first, sign == Operator::kAdd ? Operator::kPlus : Operator::kNegate, signed_value());
}

Expr Parser::postfix(Expr subject) {
  const SourceSpan first = subject.span;
  while (true) {
    if (accept(".")) {
      std::string key = is_name() ? take().text : name("a property").text;
      subject = make(Kind::kProperty, first, {}, std::move(subject));
      subject.name = std::move(key);
    } else if (accept("[")) {
      Expr from = is("..") ? Expr() : expression();
      const bool slice = accept("..");
      Expr to = slice && !is("]") ? expression() : Expr();
      expect("]");
      subject = slice ? make(Kind::kSlice, first, {}, std::move(subject), std::move(from), std::move(to))
                      : make(Kind::kIndex, first, {}, std::move(subject), std::move(from));
    } else if (accept(":")) {
      auto wanted = std::make_shared<const syntax::Label>(label(false));
      subject = make(Kind::kHasLabel, first, {}, std::move(subject));
      subject.label = std::move(wanted);
    } else {
      return subject;
    }
  }
}

Expr Parser::number(const SourceSpan& first, bool negative) {
  const Token& token = take();
  Expr literal = make(Kind::kLiteral, first, {});
  std::string_view digits = token.text;
  std::from_chars_result result{};
  if (token.kind == Token::Kind::kFloat) {
    long double wide = 0;  // Tells what is too small for a double, which is zero, from what is too large.
    double real = 0;
    result = std::from_chars(digits.begin(), digits.end(), real);
    if (result.ec != std::errc() && std::from_chars(digits.begin(), digits.end(), wide).ec == std::errc() && wide < 1)
      result.ec = {};
    literal.value = Value::real(negative ? -real : real);
  } else {
    const int base = digits.starts_with("0x") || digits.starts_with("0X") ? 16 : digits.starts_with("0o") ? 8 : 10;
    digits.remove_prefix(base == 10 ? 0 : 2);
    std::uint64_t magnitude = 0;
    result = std::from_chars(digits.begin(), digits.end(), magnitude, base);
    if (magnitude > std::uint64_t{INT64_MAX} + (negative ? 1 : 0)) result.ec = std::errc::result_out_of_range;
    literal.value = Value::integer(static_cast<std::int64_t>(negative ? -magnitude : magnitude));
  }
  if (result.ec == std::errc::result_out_of_range) fail(literal.span, "this number is too large");
  if (result.ec != std::errc() || result.ptr != digits.end())
    fail(literal.span, concat(in_quotes(token.text), " is not a number"));
  return literal;
}

Expr Parser::primary() {
  const SourceSpan first = here();
  if (is_number(peek())) return number(first, false);
  if (peek().kind == Token::Kind::kString)
    return {.kind = Kind::kLiteral, .span = first, .value = Value::string(take().text)};
  if (peek().kind == Token::Kind::kParameter) return {.kind = Kind::kParameter, .span = first, .name = take().text};
  if (is_name()) return worded();
  if (is("[")) return list();
  if (is("{")) return map();
  if (arrows_at(0)) return pattern_subquery(Operator::kExists, first);
  if (!accept("(")) fail_expected("an expression");
  Expr inner = expression();
  expect(")");
  inner.span = since(first);
  return inner;
}

Expr Parser::worded() {
  const SourceSpan first = here();
  if (accept("NULL")) return make(Kind::kLiteral, first, {});
  if (is_any({"TRUE", "FALSE"})) {
    const bool value = equal_ignoring_case(take().text, "TRUE");
    return {.kind = Kind::kLiteral, .span = first, .value = Value::boolean(value)};
  }
  if (accept("CASE")) return case_of(first);
  if (const auto op = is("{", 1) ? accept_one(*this, kSubqueries) : std::nullopt) return subquery(*op, first);
  if (const auto op = is("(", 1) && is_name(2) && is("IN", 3) ? accept_one(*this, kQuantifiers) : std::nullopt) {
    expect("(");
    Expr expr = iteration(Kind::kQuantifier, first);
    if (expr.args[1].absent()) fail_expected("WHERE");
    expr.op = *op;
    expect(")");
    return finish(std::move(expr));
  }
  if (is("REDUCE") && is("(", 1)) return reduction();
  if (is_any({"shortestPath", "allShortestPaths"}) && is("(", 1)) return shortest_paths();
  std::size_t after = 1;
  while (is(".", after) && is_name(after + 1)) after += 2;
  if (is("(", after)) return call();
  if (is_any({"MATCH", "RETURN", "WHERE", "WITH", "UNWIND", "WHEN", "THEN", "ELSE", "AS"}))
    fail_expected("an expression");
  const Expr variable{.kind = Kind::kVariable, .span = first, .name = take().text};
  return is("{") ? map(&variable) : variable;
}

Expr Parser::reduction() {
  const SourceSpan first = here();
  take();
  expect("(");
  std::string accumulator = name("a variable").text;
  expect("=");
  Expr start = expression();
  expect(",");
  Expr expr = iteration(Kind::kReduce, first);
  if (!expr.args[1].absent()) fail(expr.args[1].span, "reduce takes no WHERE");
  expr.domain = std::move(accumulator);
  expr.args[1] = std::move(start);
  expect("|");
  expr.args.push_back(expression());
  expect(")");
  return finish(std::move(expr));
}

// `x IN list WHERE condition`
Expr Parser::iteration(Kind kind, const SourceSpan& first) {
  Expr expr{.kind = kind, .span = first, .name = name("a variable").text};
  expect("IN");
  expr.args.push_back(expression());
  expr.args.push_back(optional_where());
  return expr;
}

Expr Parser::item() {
  const SourceSpan first = here();
  return accept("...") ? make(Kind::kSpread, first, {}, expression()) : expression();
}

Expr Parser::list() {
  const SourceSpan first = here();
  const std::size_t end = past_brackets();
  bool has_bar = false;
  bool has_comma = false;
  for (std::size_t ahead = 1; ahead < end; ahead = is_any({"(", "[", "{"}, ahead) ? past_brackets(ahead) : ahead + 1) {
    has_bar |= is("|", ahead);
    has_comma |= is(",", ahead);
  }
  expect("[");
  Expr expr{.kind = Kind::kList, .span = first};
  if (has_bar && (arrows_at(0) || (is_name() && is("=", 1) && arrows_at(2)))) {
    expr = pattern_subquery(Operator::kCollect, first);
  } else if (!has_comma && is_name() && is("IN", 1) && !is_any({"NULL", "TRUE", "FALSE"})) {
    expr = iteration(Kind::kComprehension, first);
    expr.args.push_back(accept("|") ? expression() : Expr());
  } else if (!is("]")) {
    separated([&] { expr.args.push_back(item()); });
  }
  if (!accept("]")) fail_expected("',' or ']'");
  return finish(std::move(expr));
}

Expr Parser::map(const Expr* subject) {
  Expr expr{.kind = Kind::kMap, .span = subject != nullptr ? subject->span : here()};
  if (subject != nullptr) expr.args.push_back(*subject);
  expr.flag = subject != nullptr;
  expect("{");
  separated_until("}", [&] {
    const SourceSpan first = here();
    if (is("...")) {
      expr.args.push_back(item());
      return;
    }
    const bool own = subject != nullptr && accept(".");
    if (own && accept("*")) {
      Expr properties = make(Kind::kCall, first, {}, *subject);
      properties.name = "properties";
      expr.args.push_back(make(Kind::kSpread, first, {}, std::move(properties)));
      return;
    }
    if (!is_name() && peek().kind != Token::Kind::kString) fail_expected("a key");
    const std::string key = take().text;
    const bool optional = accept("?");
    Expr value = own ? make(Kind::kProperty, first, {}, *subject) : make(Kind::kVariable, first, {});
    value.name = key;
    if (subject == nullptr || (!own && is(":"))) {
      expect(":");
      value = expression();
    }
    Expr& entry = expr.args.emplace_back(make(Kind::kEntry, first, {}, std::move(value)));
    entry.name = key;
    entry.flag = optional;
  });
  return finish(std::move(expr));
}

Expr Parser::call() {
  syntax::Label callee = qualified_name("a function");
  Expr expr{
      .kind = Kind::kCall, .span = callee.span, .name = std::move(callee.name), .domain = std::move(callee.domain)};
  expect("(");
  expr.flag = !is_any({",", ")", "."}, 1) && accept("DISTINCT");
  separated_until(")", [&] { expr.args.push_back(accept("*") ? Expr() : item()); });
  expr = finish(std::move(expr));
  return is("{") ? make(Kind::kWithAttributes, callee.span, {}, std::move(expr), map()) : expr;
}

Expr Parser::case_of(const SourceSpan& first) {
  Expr expr{.kind = Kind::kCase, .span = first};
  expr.args.push_back(is("WHEN") ? Expr() : expression());
  do {
    expect("WHEN");
    expr.args.push_back(expression());
    expect("THEN");
    expr.args.push_back(expression());
  } while (is("WHEN"));
  expr.args.push_back(accept("ELSE") ? expression() : Expr());
  expect("END");
  return finish(std::move(expr));
}

Expr Parser::subquery(Operator op, const SourceSpan& first) {
  expect("{");
  const bool in_term = std::exchange(in_term_, false);
  syntax::Query inner;
  if (is_any({"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN"}) && !(peek().text == "Optional" && is("(", 1))) {
    inner = query();
  } else {
    syntax::Pattern wanted = pattern();
    inner.branches.emplace_back().push_back({.span = wanted.span, .pattern = std::move(wanted)});
  }
  in_term_ = in_term;
  expect("}");
  return {.kind = Kind::kSubquery,
          .span = since(first),
          .op = op,
          .query = std::make_shared<const syntax::Query>(std::move(inner))};
}

// A pattern predicate, or the inside of a pattern comprehension.
Expr Parser::pattern_subquery(Operator op, const SourceSpan& first) {
  std::vector<syntax::Clause> clauses(1);
  clauses[0].pattern.paths.push_back(path());
  clauses[0].span = clauses[0].pattern.span = since(first);
  if (op == Operator::kCollect) {
    clauses[0].pattern.where = optional_where();
    expect("|");
    clauses.push_back({.kind = syntax::Clause::Kind::kReturn, .span = here(), .items = {{.expr = expression()}}});
  }
  return bare_subquery(op, since(first), std::move(clauses));
}

// As an expression, it gives the path, or the list of all.
Expr Parser::shortest_paths() {
  const SourceSpan first = here();
  std::vector<syntax::Clause> clauses(1);
  syntax::Path& wanted = clauses[0].pattern.paths.emplace_back(path());
  const SourceSpan span = clauses[0].span = clauses[0].pattern.span = since(first);
  wanted.variable = {concat("the path at ", span.begin), span};
  const bool all = wanted.shortest == Shortest::kAll;
  const Expr found{.kind = Kind::kVariable, .span = span, .name = wanted.variable.text};
  clauses.push_back({.kind = syntax::Clause::Kind::kReturn, .span = span, .items = {{.expr = found}}});
  Expr paths = bare_subquery(Operator::kCollect, span, std::move(clauses));
  if (all) return paths;
  return make(Kind::kIndex, first, {}, std::move(paths),
              Expr{.kind = Kind::kLiteral, .span = span, .value = Value::integer(0)});
}

}  // namespace onnxql
