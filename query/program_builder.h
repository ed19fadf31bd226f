#pragma once

#include <vector>

#include "query/pattern_facts.h"
#include "query/search.h"

namespace onnxql {

// Lays out one program. program_builder.cpp orders the parts of the pattern; program_terms.cpp spells out each term.
class ProgramBuilder {
 public:
  enum class Style : std::uint8_t {
    kFast,     // Goes on from what is known.
    kWritten,  // Takes the roots in written order.
    kWhy,      // As kWritten, with all conditions last.
  };
  // Nothing, or one of the two.
  struct Start {
    const TopTerm* term = nullptr;
    const PatternNode* node = nullptr;
  };

  ProgramBuilder(Search& search, const PatternFacts& facts, Style style);
  Program build(Start start) &&;

 private:
  enum class Urgency : std::uint8_t { kCheap, kCostly, kLast };

  std::uint32_t emit(Instruction instruction);
  std::uint32_t emit_key(Instruction instruction);
  // Makes the instructions from `first` on that have no jump yet go on after the last.
  void close(std::uint32_t first);
  void note_choice();
  void note_identity();
  void note_root(std::uint32_t index, Register after);
  void sets(Register reg);
  [[nodiscard]] bool known(Register reg) const { return reg != kNoRegister && known_[reg]; }

  // Adds all that names the current guard.
  void add_parts();
  bool add_known_nodes();
  bool add_attached_term();
  bool add_arrow(bool repeats);
  bool add_root(bool only_bound);
  bool add_lone_node();
  bool add_other_term();
  void add_candidates(std::uint32_t index, Route route);
  void add_scan(const PatternNode& node);
  void add_node(const PatternNode& node);
  void require_taken(const PatternNode& node);
  void add_conditions(Urgency urgency);
  [[nodiscard]] bool waits(std::size_t term) const { return !term_done_[term] && pattern_.terms[term].guard == scope_; }

  [[nodiscard]] bool anchored(const PatternTerm& term) const;
  void anchor(const PatternTerm& term);
  void add_top(std::uint32_t index, std::uint32_t first);
  // The term's tensor is set. `call` holds the operator that reads it, if any.
  void add_term(const PatternTerm& term, Register call);
  void add_present(const PatternTerm& term, Register call);
  void add_alternatives(const PatternTerm& term, Register call);
  void add_optional(const PatternTerm& term);
  void add_call(const PatternTerm& term);
  void add_operands(const PatternTerm& term);
  void add_place(Instruction place);
  // Returns what is known where the guard is set.
  template <class Body>
  std::vector<bool> in_scope(Register guard, const Body& body);

  Search& search_;
  const Pattern& pattern_;
  const PatternFacts& facts_;
  Style style_;
  Program program_;
  Register next_register_;
  const PatternNode* first_node_ = nullptr;
  Register scope_ = kNoRegister;
  std::vector<bool> known_;             // By register: set on every way here.
  std::vector<std::uint32_t> pending_;  // By register: how many parts may yet set it.
  std::vector<bool> term_done_;
  std::vector<bool> node_done_;
  std::vector<bool> arrow_done_;
  std::vector<bool> condition_done_;
  std::vector<const VertexTest*> placed_;
  bool chose_ = false;            // An order or alternative has been chosen,
  bool chose_since_key_ = false;  // and after the last choice that makes another row.
  bool has_edge_ = false;
};

}  // namespace onnxql
