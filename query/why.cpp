#include "query/why.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "query/binder.h"
#include "query/parser.h"

namespace onnxql {
namespace {

using syntax::Clause;

// Repeated layers miss for the same reason, so one of them stands for all.
constexpr std::string_view kNearestMisses =
    "WITH model, matched, of, reason, head(collect(operator)) AS operator, count(*) AS places "
    "RETURN model, operator, matched, of, reason, places ORDER BY matched DESC, places DESC LIMIT 20";

std::vector<Clause> parsed(std::string_view text) {
  return Parser(std::make_shared<const Script>(std::string(text))).script()[0].query.branches[0];
}

void add_branches(std::span<const Clause> clauses, std::vector<std::vector<Clause>>& branches) {
  const auto stops_reading = [](const Clause& clause) { return clause.kind >= Clause::Kind::kReturn; };
  bool last = true;
  for (auto i = std::ranges::find_if(clauses, stops_reading) - clauses.begin(); i-- > 0;) {
    const Clause& clause = clauses[i];
    const bool drops_rows = clause.kind == Clause::Kind::kMatch ? !clause.optional || i == 0 : !clause.where.absent();
    if (!drops_rows) continue;
    if (branches.size() == limits::kExplainedClauses)
      fail_bind(clause.span, concat("WHY cannot explain more than ", limits::kExplainedClauses, " clauses"));
    std::vector<Clause>& branch = branches.emplace_back(clauses.begin(), clauses.begin() + i + 1);
    branch.back().explained = true;
    branch.back().optional = false;
    // What gets past this clause is for the next one to explain.
    if (!std::exchange(last, false)) branch.append_range(parsed(concat("WITH * WHERE reason <> ", in_quotes(kNoMiss))));
    branch.append_range(parsed(kNearestMisses));
  }
}

}  // namespace

syntax::Query nearest_misses_of(const syntax::Query& query) {
  syntax::Query misses;
  for (const std::vector<Clause>& branch : query.branches) add_branches(branch, misses.branches);
  if (misses.branches.empty()) fail_bind(query.branches[0][0].span, "WHY needs a statement with a MATCH");
  return misses;
}

}  // namespace onnxql
