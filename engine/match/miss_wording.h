#pragma once

#include <string>

#include "engine/match/machine.h"

namespace onnxql {

// "Conv", "0.5", "x": what a term asks of its tensor, without its operands.
[[nodiscard]] std::string head_text(const PatternTerm& term);
// "wanted `what`, found 32", for a test that does not hold in the evaluator's frame.
[[nodiscard]] std::string failure_text(const Expression& test, std::string_view what, Evaluator& evaluator);

// Says why an instruction of WHY's program failed, while the machine still holds what it failed on.
class MissWording {
 public:
  MissWording(const Search& search, Machine& machine, Evaluator& evaluator, const NumberedModel& open)
      : search_(search),
        machine_(machine),
        binding_(machine.binding()),
        code_(machine.program().instructions),
        evaluator_(evaluator),
        model_(*open.model),
        topology_(model_.topology()) {}

  [[nodiscard]] VertexId first_root() const { return vertex_at(code_[0].to); }
  [[nodiscard]] VertexId culprit(std::uint32_t pc) const;
  // "wanted group = 1, found 32".
  [[nodiscard]] std::string reason(std::uint32_t pc) const;
  // Whether the instruction is a place, and failed on something other than the label.
  [[nodiscard]] bool has_wanted_type(std::uint32_t pc) const;

 private:
  [[nodiscard]] VertexId vertex_at(Register reg) const;
  [[nodiscard]] const Instruction* way_to(std::uint32_t pc) const;
  [[nodiscard]] std::string position(const Instruction* way) const;
  [[nodiscard]] std::string found_text(Register reg) const;
  [[nodiscard]] std::string place_reason(std::uint32_t pc) const;
  [[nodiscard]] std::string operand_reason(const Instruction& in) const;
  [[nodiscard]] std::string constant_reason(std::uint32_t pc) const;
  [[nodiscard]] std::string condition_reason(const PatternCondition& condition) const;

  const Search& search_;
  Machine& machine_;
  const Binding& binding_;
  const std::vector<Instruction>& code_;
  Evaluator& evaluator_;
  const Model& model_;
  const Topology& topology_;
};

}  // namespace onnxql
