#pragma once

#include <span>
#include <vector>

#include "engine/eval/entities.h"
#include "query/search.h"

namespace onnxql {

// An operator that is no Const. Only these are exclusive to one place of a pattern.
[[nodiscard]] inline bool is_computed(const Vertex& vertex) {
  return (vertex.roles & (role::kOp | role::kConst)) == role::kOp;
}

// What a search has bound so far. Backtracking undoes it to a mark.
class Binding {
 public:
  static constexpr std::uint32_t kUnset = UINT32_MAX - 1;
  static constexpr std::uint32_t kNull = UINT32_MAX;

  // A vertex or an edge that a place of the pattern has taken.
  struct Claim {
    [[nodiscard]] bool is_edge() const { return place == kNoRegister; }

    VertexId vertex;
    Register place;
    std::uint32_t slot;  // Of an edge.
  };
  struct Mark {
    std::uint32_t trail = 0;
    std::uint32_t claims = 0;
    std::uint32_t lists = 0;
  };

  Binding(const Search& search, std::size_t most_claims)
      : pattern_(search.pattern),
        registers_(search.register_count, kUnset),
        trail_(search.register_count),
        claims_(most_claims) {}

  [[nodiscard]] std::uint32_t operator[](Register reg) const { return registers_[reg]; }
  // Whether it is set, and not null.
  [[nodiscard]] bool has(Register reg) const { return registers_[reg] < kUnset; }
  [[nodiscard]] VertexId vertex(Register reg) const { return VertexId{registers_[reg]}; }
  // Empty if it is not set. A list of edges has a reader and a slot for each.
  [[nodiscard]] std::span<const std::uint32_t> list(Register reg) const {
    return has(reg) ? std::span(lists_).subspan(registers_[reg] + 1, lists_[registers_[reg]])
                    : std::span<const std::uint32_t>();
  }

  // Sets the register, or else says whether it agrees.
  bool unify(Register reg, std::uint32_t value) {
    if (registers_[reg] != kUnset) return registers_[reg] == value;
    registers_[reg] = value;
    trail_[top_.trail++] = reg;
    return true;
  }
  bool unify_list(Register reg, std::span<const std::uint32_t> items);
  // For a register that is written before each read, and so needs no undoing.
  void overwrite(Register reg, std::uint32_t value) { registers_[reg] = value; }

  void claim(Claim claim) { claims_[top_.claims++] = claim; }
  [[nodiscard]] std::span<const Claim> claims() const { return {claims_.data(), top_.claims}; }
  [[nodiscard]] bool has_claimed(VertexId v) const;

  [[nodiscard]] Mark mark() const { return top_; }
  void undo(Mark mark) {
    for (std::uint32_t i = mark.trail; i < top_.trail; ++i) registers_[trail_[i]] = kUnset;
    top_ = mark;
  }

  // Takes the value that an earlier clause gave the variable. False if it is of another model.
  bool give(const PatternVariable& variable, const Value& value, const NumberedModel& open);
  [[nodiscard]] Value value_of(const PatternVariable& variable, const NumberedModel& open) const;
  // The vertices of a path between its ends.
  [[nodiscard]] std::vector<VertexId> inner_vertices(const PatternArrow& arrow, const Model& model) const;
  [[nodiscard]] std::vector<Edge> edges_of(const PatternArrow& arrow) const;
  // All that the pattern matched, named or not.
  void add_vertices(const NumberedModel& open, List& out) const;

 private:
  [[nodiscard]] Value path(const PatternVariable& variable, const NumberedModel& open) const;
  [[nodiscard]] Value definition(const PatternVariable& variable, const NumberedModel& open) const;
  [[nodiscard]] Value tensor(std::uint32_t id, const NumberedModel& open) const;

  const Pattern& pattern_;
  std::vector<std::uint32_t> registers_;
  std::vector<Register> trail_;
  std::vector<Claim> claims_;
  std::vector<std::uint32_t> lists_;  // Each is its length and then its items.
  Mark top_;
};

}  // namespace onnxql
