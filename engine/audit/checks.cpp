#include "engine/audit/checks.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace onnxql {
namespace {

constexpr std::array kShippedChecks{"std:lint", "std:weights", "std:portability", "std:performance", "std:security"};

std::string_view source_of(const Statement& statement) {
  const SourceSpan& span = statement.span;
  return std::string_view(span.script->text).substr(span.begin, span.end - span.begin);
}

std::vector<Script> scripts_of(const AuditOptions& options) {
  if (!options.scripts.empty()) return options.scripts;
  std::vector<Script> scripts;
  for (const char* name : std::span(kShippedChecks).first(options.select.empty() ? 1 : kShippedChecks.size()))
    scripts.push_back(read_script(name));
  return scripts;
}

void add_check(Statement statement, std::vector<Statement>& checks) {
  if (statement.kind != Statement::Kind::kCheck) {
    throw Error(Error::Stage::kBind, "an audit runs only CHECK statements", statement.span,
                statement.kind == Statement::Kind::kRead ? "put CHECK name WARNING 'message' AS before it"
                                                         : "`onnxql rewrite` runs it");
  }
  const auto namesake = std::ranges::find(checks, statement.name, &Statement::name);
  if (namesake == checks.end()) {
    checks.push_back(std::move(statement));
  } else if (source_of(*namesake) != source_of(statement)) {  // Otherwise its script was included twice.
    const std::string& script = namesake->span.script->name;
    throw Error(
        Error::Stage::kBind,
        concat("there is already a check named ", in_quotes(statement.name), script.empty() ? "" : " in ", script),
        statement.span);
  }
}

bool fits(const std::string& pattern, const Statement& check) {
  return pattern == check.name || fnmatch(pattern.c_str(), check.name.c_str(), 0) == 0;
}

void require_some_fit(const std::string& pattern, std::span<const Statement> checks) {
  std::vector<std::string> names;
  for (const Statement& check : checks) {
    if (fits(pattern, check)) return;
    names.push_back(check.name);
  }
  const std::string nearest = suggest(pattern, names);
  throw Error(Error::Stage::kUsage, concat("none of the checks is named ", in_quotes(pattern)), {},
              nearest.empty() ? "`onnxql audit --list` names them" : nearest);
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames{"error", "warning", "note"};
  return kNames.at(std::to_underlying(severity));
}

Severity severity_of(const Statement& check) { return Severity{std::to_underlying(check.severity)}; }

std::vector<Statement> compile_checks(const Database::State& database, const AuditOptions& options) {
  std::vector<Statement> checks;
  for (const Script& script : scripts_of(options)) {
    for (Statement& statement : database.compile(script)) add_check(std::move(statement), checks);
  }
  for (const auto* patterns : {&options.select, &options.ignore}) {
    for (const std::string& pattern : *patterns) require_some_fit(pattern, checks);
  }
  std::erase_if(checks, [&](const Statement& check) {
    const auto names_it = [&](const std::string& pattern) { return fits(pattern, check); };
    return std::ranges::any_of(options.ignore, names_it) ||
           (!options.select.empty() && std::ranges::none_of(options.select, names_it));
  });
  // An audit that cannot fail must not pass for a clean one.
  if (checks.empty()) fail_usage("there is no CHECK to run");
  return checks;
}

std::vector<Check> checks_of(Database& database, const AuditOptions& options) {
  const watch::Scope scope(database.state().watch(), watch::current());
  std::vector<Check> checks;
  for (const Statement& check : compile_checks(database.state(), options)) {
    checks.push_back({.name = check.name,
                      .severity = severity_of(check),
                      .message = check.message,
                      .explanation = check.comment,
                      .script = check.span.script->name,
                      .source = std::string(source_of(check))});
  }
  return checks;
}

}  // namespace onnxql
