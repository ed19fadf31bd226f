#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "onnxql/syntax.h"
#include "query/parser.h"

namespace onnxql {

using syntax::Clause;
using syntax::Command;

std::vector<Command> Parser::script() { return commands(); }

// Up to the end of the text, or of a REPEAT.
std::vector<Command> Parser::commands() {
  std::vector<Command> result;
  while (!at_end() && !is("}")) {
    if (accept(";")) continue;
    result.push_back(command());
    if (result.back().kind == Command::Kind::kRepeat || at_end() || is_any({";", "}"})) continue;
    fail_expected("a clause or ';'", is_name() ? suggest(peek().text, vocabulary().keywords) : "");
  }
  return result;
}

Command Parser::command() {
  Command result{.header = {.span = here(), .comment = comment_above()}};
  if (accept("DEFINE")) {
    result.kind = Command::Kind::kDefine;
    result.definition = std::make_shared<const syntax::Definition>(definition());
  } else if (is_any({"INCLUDE", "DEFAULT"})) {
    const bool include = equal_ignoring_case(take().text, "INCLUDE");
    result.kind = include ? Command::Kind::kInclude : Command::Kind::kDefault;
    if (peek().kind != (include ? Token::Kind::kString : Token::Kind::kParameter)) {
      fail_expected(include ? "the name of a script, in quotes" : "a $parameter");
    }
    result.name.span = here();
    result.name.text = take().text;
    if (!include) {
      expect("=");
      result.value = expression();
    }
  } else {
    heading(result.header);
    if (result.header.kind != Statement::Kind::kCheck && result.header.mode == Statement::Mode::kRun &&
        accept("REPEAT")) {
      result.kind = Command::Kind::kRepeat;
      expect("{");
      result.body = commands();
      expect("}");
    } else {
      result.query = query();
    }
  }
  result.header.span = since(result.header.span);
  return result;
}

void Parser::heading(Statement& header) {
  using enum Statement::Mode;
  header.mode = accept("EXPLAIN") ? kExplain : accept("PROFILE") ? kProfile : accept("WHY") ? kWhy : kRun;
  const bool check = is("CHECK");
  if (!accept("RULE") && !accept("CHECK")) return;
  header.name = name(check ? "the check's name" : "the rule's name").text;
  if (check) {
    using enum Statement::Severity;
    if (!is_any({"ERROR", "WARNING", "NOTE"})) fail_expected("ERROR, WARNING or NOTE");
    header.kind = Statement::Kind::kCheck;
    header.severity = is("ERROR") ? kError : is("WARNING") ? kWarning : kNote;
    take();
    header.message = peek().kind == Token::Kind::kString ? take().text : header.name;
  }
  expect("AS");
}

syntax::Definition Parser::definition() {
  syntax::Definition result{.name = name("the definition's name")};
  if (accept("AS")) {
    if (!accept(":")) fail_expected("':' and a label", "a pattern is defined with parameters: DEFINE name(x) AS ...");
    result.label = label(true);
    return result;
  }
  expect("(");
  separated_until(")", [&] { result.parameters.push_back(name("a parameter")); });
  expect("AS");
  result.pattern = pattern();
  if (result.pattern.every || result.pattern.closed)
    fail(result.pattern.span, "EVERY and CLOSED belong to the MATCH that uses a definition");
  if (accept("YIELD")) separated([&] { result.yields.push_back(name("a variable")); });
  return result;
}

syntax::Query Parser::query() {
  syntax::Query result;
  while (true) {
    std::vector<Clause>& clauses = result.branches.emplace_back();
    while (clause(clauses) && clauses.back().kind != Clause::Kind::kReturn) {
      if (clauses.size() > limits::kClauses)
        fail(here(), concat("a statement has more than ", limits::kClauses, " clauses"));
    }
    if (clauses.empty()) fail_expected("a statement", is_name() ? suggest(peek().text, vocabulary().keywords) : "");
    const SourceSpan first = here();
    if (!accept("UNION")) return result;
    const bool distinct = !accept("ALL");
    if (result.branches.size() > 1 && distinct != result.distinct)
      fail(since(first), "UNION and UNION ALL cannot be mixed");
    result.distinct = distinct;
  }
}

// Appends the next clause, or one for each of its items. Returns whether there was one.
bool Parser::clause(std::vector<Clause>& clauses) {
  const SourceSpan first = here();
  if (is_any({"MATCH", "OPTIONAL"})) {
    const bool optional = accept("OPTIONAL");
    expect("MATCH");
    clauses.push_back({.pattern = pattern(), .optional = optional});
  } else if (accept("UNWIND")) {
    clauses.push_back({.kind = Clause::Kind::kUnwind, .args = {expression()}});
    expect("AS");
    clauses.back().names.push_back(name("a variable"));
  } else if (accept("WITH")) {
    clauses.push_back(projection(Clause::Kind::kWith));
  } else if (accept("RETURN")) {
    clauses.push_back(projection(Clause::Kind::kReturn));
  } else if (is_any({"CREATE", "REPLACE", "INSERT", "SET", "REMOVE", "DELETE", "WRAP"})) {
    const std::string keyword = ascii_lower(take().text);
    const bool in_term = std::exchange(in_term_, true);
    separated([&] { clauses.push_back(edit(keyword)); });
    in_term_ = in_term;
    return true;
  } else {
    if (is_any({"DETACH", "MERGE", "FOREACH", "CALL"})) fail(first, concat("onnxql has no ", peek().text, " clause"));
    return false;
  }
  clauses.back().span = since(first);
  return true;
}

Clause Parser::projection(Clause::Kind kind) {
  Clause result{.kind = kind, .distinct = accept("DISTINCT"), .star = accept("*")};
  if (!result.star || accept(",")) {
    separated([&] {
      result.items.push_back({.expr = expression()});
      if (accept("AS")) result.items.back().alias = name("a name");
    });
  }
  if (accept("ORDER")) {
    expect("BY");
    separated([&] {
      result.order.push_back({.expr = expression(), .descending = accept("DESC") || accept("DESCENDING")});
      if (!result.order.back().descending && !accept("ASC")) accept("ASCENDING");
    });
  }
  if (accept("SKIP")) result.skip = expression();
  if (accept("LIMIT")) result.limit = expression();
  if (kind == Clause::Kind::kWith) result.where = optional_where();
  return result;
}

Clause Parser::edit(std::string_view keyword) {
  using enum Clause::Kind;
  Clause result{.span = here()};
  if (keyword == "create") {
    creation(result);
  } else if (keyword == "insert") {
    syntax::Expr term = expression();
    if (!is_any({"AFTER", "BETWEEN"})) fail_expected("AFTER or BETWEEN");
    result.kind = equal_ignoring_case(take().text, "AFTER") ? kInsertAfter : kInsertBetween;
    result.args = {comparison(), std::move(term)};
    if (result.kind == kInsertBetween) {
      expect("AND");
      result.args.push_back(comparison());
    }
  } else if (keyword == "set") {
    result.args.push_back(postfix(primary()));
    result.kind = accept("+=") ? kSetEach : kSet;
    if (result.kind == kSet) expect("=");
    result.args.push_back(expression());
  } else {
    result.kind = keyword == "replace"  ? kReplace
                  : keyword == "remove" ? kRemove
                  : keyword == "delete" ? kDelete
                                        : kWrap;
    result.args.push_back(expression());
    if (result.kind == kReplace) {
      expect("WITH");
      result.args.push_back(expression());
    } else if (result.kind == kWrap) {
      expect("AS");
      result.label = qualified_name("the function's name, such as local.Block");
    }
  }
  result.span = since(result.span);
  return result;
}

void Parser::creation(Clause& clause) {
  using enum Clause::Kind;
  if (is("(")) {
    syntax::Node made = node();
    const bool plain = made.label.kind == syntax::Label::Kind::kName && made.label.domain.empty();
    if (!plain || (made.label.name != "Input" && made.label.name != "Output") || made.properties.absent()) {
      fail(made.span, "CREATE makes (:Input {name: ..., dtype: ..., shape: ...}) or (:Output {tensor: ...})",
           "an operator is made by a term: CREATE y = Relu(x)");
    }
    clause.kind = made.label.name == "Input" ? kCreateInput : kCreateOutput;
    clause.names.push_back(std::move(made.variable));
    clause.args.push_back(std::move(made.properties));
    return;
  }
  syntax::Expr count;
  if (accept("[")) {
    clause.kind = kLetEach;
    separated_until("]", [&] { clause.names.push_back(name("a variable")); });
  } else {
    clause.names.push_back(name("a variable"));
    clause.kind = accept("[") ? kLetList : kLet;
    if (clause.kind == kLetList) {
      count = expression();
      expect("]");
    }
  }
  expect("=");
  clause.args = {expression(), std::move(count)};
}

}  // namespace onnxql
