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
  // The way from what is known to an operand. Without one, the route is not `bound`.
  [[nodiscard]] Route to_operand(const PatternTerm& operand);
  // Where WHY looks: also at operators of other types, in case the term's own operator is what differs.
  [[nodiscard]] Route to_near_misses(const TopTerm& top);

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

}  // namespace onnxql
