#pragma once

#include <optional>
#include <vector>

#include "query/pattern_facts.h"
#include "query/search.h"

namespace onnxql {

// Finds the ways to a term's candidates: from the operators of a type that it names, or from a register that is known.
class RoutePlanner {
 public:
  RoutePlanner(const Pattern& pattern, const PatternFacts& facts, const std::vector<bool>& known)
      : pattern_(pattern), facts_(facts), known_(known) {}

  [[nodiscard]] Route to(const TopTerm& top);

 private:
  std::optional<Route> to_term(const PatternTerm& term, int depth);
  std::optional<Route> by_register(const PatternTerm& term) const;
  void add_by_givers(const PatternTerm& term, int depth, std::vector<Route>& ways);
  void add_by_operands(const PatternTerm& call, int depth, std::vector<Route>& ways);

  const Pattern& pattern_;
  const PatternFacts& facts_;
  const std::vector<bool>& known_;
  std::vector<const TopTerm*> visited_;
};

// Where WHY looks: at the term's own type, and behind its operands' types, in case the term's operator is what differs.
[[nodiscard]] Route near_misses_of(const PatternTerm& term);
// Whether the call's operands may match in any order.
[[nodiscard]] bool may_commute(const PatternTerm& call);

}  // namespace onnxql
