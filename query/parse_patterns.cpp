#include "base/text.h"
#include "query/parser.h"

namespace onnxql {

using syntax::Label;
using syntax::Term;

syntax::Pattern Parser::pattern() {
  syntax::Pattern result{.span = here()};
  while (is_any({"EVERY", "CLOSED"}) && !is_any({"=", ":", "."}, 1)) {
    (is("EVERY") ? result.every : result.closed) = true;
    take();
  }
  separated([&] {
    const std::size_t start = is_name() && is("=", 1) ? 2 : 0;
    if (node_at(start) || is_any({"shortestPath", "allShortestPaths"}, start)) {
      result.paths.push_back(path());
    } else {
      result.terms.push_back(term());
    }
  });
  result.span = since(result.span);
  result.where = optional_where();  // Before or after EXPOSING.
  if (is("EXPOSING") && !result.closed) fail(here(), "EXPOSING needs MATCH CLOSED");
  if (accept("EXPOSING")) separated([&] { result.exposing.push_back(expression()); });
  if (result.where.absent()) result.where = optional_where();
  return result;
}

// Alternatives stand in parentheses too, but hold a call, a binding or a second variable.
bool Parser::node_at(std::size_t ahead) const {
  if (!is("(", ahead)) return false;
  const std::size_t close = past_brackets(ahead) - 1;
  std::size_t at = ahead + 1;
  if (is_name(at) && !(is("WHERE", at) && at + 1 < close)) ++at;
  if (is(":", at)) {
    while (at < close && !is("{", at) && !(is("WHERE", at) && !is_any({":", "|", "&", "!"}, at - 1))) {
      if (is("=", at) || (is("(", at) && (is_name(at - 1) || is("?", at - 1)))) return false;
      if (is("|", at) && !is_tight(at) && is_name(at + 1) && is(":", at + 2)) return false;  // `(a:Relu | b:Clip)`
      at = is("(", at) ? past_brackets(at) : at + 1;
    }
  }
  return at == close || is("{", at) || (is("WHERE", at) && !(peek(at).text == "Where" && is("(", at + 1)));
}

bool Parser::arrows_at(std::size_t ahead) const {
  if (!node_at(ahead)) return false;
  std::size_t at = past_brackets(ahead);
  if (is("<", at)) ++at;
  if (!is("-", at++)) return false;
  if (is("[", at)) at = past_brackets(at);
  return is("-", at) && node_at(at + (is(">", at + 1) ? 2 : 1));
}

syntax::Path Parser::path() {
  syntax::Path result;
  if (is("=", 1)) {
    result.variable = name("a variable");
    take();
  }
  const SourceSpan first = here();
  result.shortest = accept("shortestPath")       ? Shortest::kOne
                    : accept("allShortestPaths") ? Shortest::kAll
                                                 : Shortest::kNo;
  if (result.shortest != Shortest::kNo) expect("(");
  result.nodes.push_back(node());
  while (is("-") || (is("<") && is("-", 1))) {
    result.arrows.push_back(arrow());
    result.nodes.push_back(node());
  }
  if (result.shortest == Shortest::kNo) return result;
  expect(")");
  if (result.arrows.size() != 1 || result.arrows[0].least > 1) {
    fail(since(first), "a shortest path needs one arrow, with a least length of 0 or 1",
         "write shortestPath((a)-[*]->(b))");
  }
  return result;
}

syntax::Node Parser::node() {
  syntax::Node result{.span = here()};
  expect("(");
  if (is_name() && (!is("WHERE") || is(")", 1))) result.variable = name("a variable");
  if (result.variable.text == "_") result.variable = {};
  if (accept(":")) result.label = label(true);
  if (is("{")) result.properties = map();
  result.where = optional_where();
  expect(")");
  result.span = since(result.span);
  return result;
}

syntax::Arrow Parser::arrow() {
  syntax::Arrow result{.span = here()};
  const bool left = accept("<");
  expect("-");
  if (accept("[")) arrow_details(result);
  if (!accept("-")) fail_expected("'-'", "an arrow is written --> or -[e]->");
  const bool right = accept(">");
  result.direction = left == right ? Direction::kEither : left ? Direction::kUpstream : Direction::kDownstream;
  result.span = since(result.span);
  return result;
}

void Parser::arrow_details(syntax::Arrow& arrow) {
  const auto length = [&](std::uint32_t otherwise) {
    if (peek().kind != Token::Kind::kInteger) return otherwise;
    return static_cast<std::uint32_t>(std::min<std::int64_t>(number(here(), false).value.as_int(), kUnlimited));
  };
  if (is_name()) arrow.variable = name("a variable");
  if (accept(":")) {
    do {
      accept(":");
      arrow.types.push_back(name("the name of an input"));
    } while (accept("|"));
  }
  arrow.repeats = accept("*");
  if (arrow.repeats) {
    const bool counted = peek().kind == Token::Kind::kInteger;
    arrow.least = length(1);
    arrow.most = accept("..") ? length(kUnlimited) : counted ? arrow.least : kUnlimited;
    if (accept("THROUGH")) {
      accept(":");
      arrow.through = label(true);
    }
  }
  if (is("{")) arrow.properties = map();
  arrow.where = optional_where();
  expect("]");
}

Term Parser::alternatives() {
  Term first = term();
  if (!is("|")) return first;
  Term either{.kind = Term::Kind::kEither, .span = first.span};
  either.operands.push_back(std::move(first));
  while (accept("|")) either.operands.push_back(term());
  either.span = since(either.span);
  return either;
}

Term Parser::term() {
  const Deeper deeper(*this);
  const SourceSpan first = here();
  Term result;
  if (is_name() && is("=", 1)) {
    syntax::Name tensor = name("a variable");
    take();
    result = term();
    if (!result.tensor.text.empty()) {  // A second name for the tensor.
      result = {.kind = Term::Kind::kEither, .operands = {std::move(result)}};
    }
    if (tensor.text != "_") result.tensor = std::move(tensor);
  } else if (is("[") && is("=", past_brackets())) {
    std::vector<Term> outputs;
    take();
    separated_until("]", [&] { outputs.push_back(output()); });
    take();
    result = bare_term();
    if (result.kind != Term::Kind::kCall || result.may_be_skipped)
      fail(result.span, "a list of outputs needs a call that is not optional");
    result.outputs = std::move(outputs);
    result.lists_outputs = true;
  } else {
    result = bare_term();
    result.may_be_absent |= accept("?");
  }
  result.span = since(first);
  return result;
}

Term Parser::bare_term() {
  Term result{.span = here()};
  if (accept("(")) {
    result = alternatives();
    if (!accept(")")) fail_expected("'|' or ')'");
    return result;
  }
  if (accept("NULL")) {
    result.kind = Term::Kind::kAbsent;
  } else if (is(":") || (is_name() && is(":", 1)) || call_ahead()) {
    labelled_term(result);
  } else if (is_name() && !is_any({"TRUE", "FALSE"})) {
    if (is_any({"RETURN", "WHERE"})) fail_expected("a pattern");
    if (!accept("_")) result.tensor = name("a variable");
  } else {
    if (at_end() || (peek().kind == Token::Kind::kSymbol && !is_any({"[", "-", "+"}))) fail_expected("a pattern");
    result.kind = Term::Kind::kConstant;
    result.value = signed_value();
  }
  result.span = since(result.span);
  return result;
}

bool Parser::call_ahead() const {
  if (!is_name()) return false;
  std::size_t at = 1;
  while ((is(".", at) || (is("|", at) && is_tight(at))) && is_name(at + 1)) at += 2;
  return is("(", at + (is("?", at) ? 1 : 0));
}

void Parser::labelled_term(Term& term) {
  if (is(":", 1) && !accept("_")) term.vertex = name("a variable");
  accept(":");
  term.label = label(false);
  term.may_be_skipped = is("(", 1) && accept("?");
  term.kind = accept("(") ? Term::Kind::kCall : Term::Kind::kLabelled;
  if (term.kind == Term::Kind::kCall) {
    if (is_any({"ORDERED", "UNORDERED"}) && !is_any({",", ")", "=", "?"}, 1)) {
      term.order = is("ORDERED") ? OperandOrder::kOrdered : OperandOrder::kUnordered;
      take();
    }
    separated_until(")", [&] { term.operands.push_back(operand()); });
  }
  if (is("{")) term.properties = map();
}

Term Parser::operand() {
  if (!is("...")) return alternatives();
  Term rest{.kind = Term::Kind::kRest, .span = here()};
  take();
  if (is_name() && !accept("_")) rest.tensor = name("a variable");
  rest.span = since(rest.span);
  return rest;
}

Term Parser::output() {
  Term result = operand();
  if (result.kind > Term::Kind::kRest) fail(result.span, "an output is a variable, '_', null or '...'");
  return result;
}

Label Parser::label(bool spaced_bars) {
  const auto joined = [&](Label::Kind kind, auto part, auto goes_on) {
    Label first = part();
    if (!goes_on()) return first;
    Label all{.kind = kind, .span = first.span, .parts = {std::move(first)}};
    while (goes_on()) {
      take();
      if (kind == Label::Kind::kOr) accept(":");
      all.parts.push_back(part());
    }
    all.span = since(all.span);
    return all;
  };
  const auto conjunction = [&] {
    return joined(Label::Kind::kAnd, [&] { return label_factor(); }, [&] { return is("&") || is(":"); });
  };
  return joined(Label::Kind::kOr, conjunction, [&] { return is("|") && (spaced_bars || is_tight()); });
}

Label Parser::label_factor() {
  const Deeper deeper(*this);
  const SourceSpan first = here();
  if (accept("!")) {
    Label inner = label_factor();
    return {.kind = Label::Kind::kNot, .span = since(first), .parts = {std::move(inner)}};
  }
  if (!accept("(")) return qualified_name("a label or an op type");
  Label inner = label(true);
  expect(")");
  return inner;
}

Label Parser::qualified_name(std::string_view what) {
  Label result{.kind = Label::Kind::kName, .span = here(), .name = name(what).text};
  while (is(".") && is_name(1)) {
    take();
    result.domain += (result.domain.empty() ? "" : ".") + std::exchange(result.name, name(what).text);
  }
  result.span = since(result.span);
  return result;
}

}  // namespace onnxql
