#include "query/compiler.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "query/binder.h"
#include "query/parser.h"
#include "query/shipped.h"
#include "query/why.h"

namespace onnxql {
namespace {

using syntax::Clause;
using syntax::Command;

std::optional<Value> literal_value(const syntax::Expr& expr) {
  using Kind = syntax::Expr::Kind;
  if (expr.kind == Kind::kLiteral) return expr.value;
  if (expr.kind != Kind::kList && expr.kind != Kind::kMap) return std::nullopt;
  List items;
  Map entries;
  for (const syntax::Expr& arg : expr.args) {
    const auto item = literal_value(arg.kind == Kind::kEntry ? arg.args[0] : arg);
    if (!item) return std::nullopt;
    if (arg.kind == Kind::kEntry) entries.set(arg.name, *item);
    items.push_back(*item);
  }
  return expr.kind == Kind::kList ? Value::list(std::move(items)) : Value::map(std::move(entries));
}

}  // namespace

std::optional<Value> parse_literal(std::string_view text) {
  try {
    return literal_value(Parser(std::make_shared<const Script>(std::string(text))).lone_expression());
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Statement> Compiler::compile(const Script& script) {
  auto definitions = environment_.definitions;
  std::vector<Statement> statements;
  including_.clear();
  compiled_bytes_ = 0;
  environment_.defaults = {};
  try {
    add_script(script, statements);
  } catch (...) {
    environment_.definitions = std::move(definitions);
    throw;
  }
  return statements;
}

void Compiler::add_script(const Script& script, std::vector<Statement>& out) {
  including_.push_back(script.name);
  for (const Command& command :
       Parser(std::make_shared<const Script>(std::string(without_bom(script.text)), script.name)).script())
    add(command, out);
  including_.pop_back();
}

void Compiler::add(const Command& command, std::vector<Statement>& out) {
  switch (command.kind) {
    case Command::Kind::kQuery:
      add_query(command, out);
      break;
    case Command::Kind::kRepeat:
      add_repeat(command, out);
      break;
    case Command::Kind::kInclude:
      include(command, out);
      break;
    case Command::Kind::kDefault:
      if (environment_.defaults.find(command.name.text) == nullptr)
        environment_.defaults.set(command.name.text, Binder(environment_).constant(command.value));
      break;
    case Command::Kind::kDefine:
      environment_.definitions[command.definition->name.text] = command.definition;
      // Checking can cost ONNX's schemas, and shipped scripts have their tests.
      if (!including_.back().starts_with(kShippedPrefix)) Binder(environment_).check(*command.definition);
      break;
  }
}

void Compiler::add_query(const Command& command, std::vector<Statement>& out) {
  Statement statement = command.header;
  if (statement.mode == Statement::Mode::kWhy) {
    statement.kind = Statement::Kind::kRead;
    Binder(environment_).statement(nearest_misses_of(command.query), Binder::Purpose::kRead, statement);
    out.push_back(std::move(statement));
    return;
  }
  const std::vector<Clause>& clauses = command.query.branches[0];
  for (const std::vector<Clause>& branch : command.query.branches) {
    const auto edit = std::ranges::find_if(branch, &Clause::edits);
    if (edit == branch.end()) continue;
    if (command.query.branches.size() > 1) fail_bind(edit->span, "a UNION cannot change a model");
    if (statement.kind == Statement::Kind::kCheck) fail_bind(edit->span, "a CHECK cannot change a model");
  }
  const bool edits = std::ranges::any_of(clauses, &Clause::edits);
  // A rewrite's expressions read the graph as it was, so its RETURN is a query that runs first.
  if (!edits || (clauses.back().kind == Clause::Kind::kReturn && statement.mode == Statement::Mode::kRun)) {
    Binder(environment_)
        .statement(command.query, edits ? Binder::Purpose::kReadOfRewrite : Binder::Purpose::kRead,
                   out.emplace_back(statement));
  }
  if (edits) {
    statement.kind = Statement::Kind::kRewrite;
    Binder(environment_).statement(command.query, Binder::Purpose::kRewrite, out.emplace_back(statement));
  }
  if (statement.mode != Statement::Mode::kRun) out.back().kind = Statement::Kind::kRead;
}

void Compiler::add_repeat(const Command& command, std::vector<Statement>& out) {
  Statement repeat = command.header;
  repeat.kind = Statement::Kind::kRepeat;
  for (const Command& inner : command.body) add(inner, repeat.body);
  for (Statement& inner : repeat.body) {
    if (inner.kind != Statement::Kind::kRewrite && inner.kind != Statement::Kind::kRepeat) {
      fail_bind(inner.span, "REPEAT holds only statements that change the model and return nothing");
    }
    if (inner.name.empty()) inner.name = repeat.name;
  }
  out.push_back(std::move(repeat));
}

void Compiler::include(const Command& command, std::vector<Statement>& out) {
  const SourceSpan& span = command.name.span;
  if (including_.size() > limits::kIncludeNesting)
    fail_bind(span, concat("INCLUDE is nested more than ", limits::kIncludeNesting, " deep"));
  Script script;
  try {
    script = environment_.include(command.name.text, *span.script);
  } catch (const Error& error) {
    fail_bind(span, error.message, error.hint);
  }
  if (std::ranges::contains(including_, script.name))
    fail_bind(span, concat(in_quotes(script.name), " includes itself"));
  constexpr std::size_t kLeastCounted = 1024;  // Tiny scripts that each include the next twice must end too.
  compiled_bytes_ += std::max(script.text.size(), kLeastCounted);
  if (compiled_bytes_ > limits::kScriptBytes)
    fail_bind(span, concat("the included scripts are longer than ", limits::kScriptBytes, " bytes"));
  add_script(script, out);
}

}  // namespace onnxql
