#pragma once

#include <unordered_map>
#include <vector>

#include "query/pattern.h"

namespace onnxql {

// What follows from a pattern, whatever the plan.
class PatternFacts {
 public:
  explicit PatternFacts(const Pattern& pattern);

  // By register: in how many terms, nodes and arrows it stands.
  [[nodiscard]] const std::vector<std::uint32_t>& occurrences() const { return occurrences_; }
  // Whether no other term is sure to read what top term number `term` gives.
  [[nodiscard]] bool is_root(std::size_t term) const { return roots_[term]; }
  // Whether any part that stands apart names this guard.
  [[nodiscard]] bool guards_parts(Register guard) const { return guards_parts_[guard]; }
  // All that the condition's value depends on.
  [[nodiscard]] const std::vector<Register>& reads(std::size_t condition) const { return reads_[condition]; }
  // The top terms that give this tensor.
  [[nodiscard]] auto givers(Register tensor) const {
    const auto [first, last] = givers_.equal_range(tensor);
    return std::ranges::subrange(first, last);
  }
  // Whether swapping what the two terms match gives the same row, and fares the same in every condition.
  [[nodiscard]] bool interchangeable(const PatternTerm& a, const PatternTerm& b) const;

 private:
  void add_registers(const PatternVariable& variable, std::vector<Register>& out) const;
  void find_roots();
  [[nodiscard]] bool alike(Register a, Register b) const;

  const Pattern& pattern_;
  std::vector<std::uint32_t> occurrences_;
  std::vector<bool> observed_;  // By a condition, an earlier clause or EVERY.
  std::vector<bool> guards_parts_;
  std::vector<bool> roots_;
  std::vector<std::vector<Register>> reads_;
  std::unordered_multimap<Register, std::uint32_t> givers_;
};

// Whether the call's operands may match in any order.
[[nodiscard]] bool may_commute(const PatternTerm& call);

// Calls `each` for the registers that the term itself sets, without those of its operands and outputs.
template <class Each>
void for_each_own_register(const PatternTerm& term, const Each& each) {
  for (const Register reg : {term.tensor, term.vertex == term.tensor ? kNoRegister : term.vertex, term.when_chosen,
                             term.when_present, term.when_taken}) {
    if (reg != kNoRegister) each(reg);
  }
}

}  // namespace onnxql
