#pragma once

#include <exception>
#include <list>
#include <optional>
#include <vector>

#include "engine/eval/evaluator.h"
#include "engine/match/binding.h"
#include "engine/match/reach.h"
#include "engine/match/step_counter.h"

namespace onnxql {

// Runs one program of a search, by backtracking. machine.cpp has the instructions for terms, machine_arrows.cpp those
// for arrows, and machine_checks.cpp those that bind nothing.
class Machine {
 public:
  enum class Flow : std::uint8_t {
    kMore,
    kNextRow,  // Skips the operand orders and alternatives that are left.
    kStop,
  };

  class Listener {
   public:
    Listener() = default;
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    virtual ~Listener() = default;

    virtual Flow found(Machine& machine) = 0;
    // Only a tolerant machine calls this, when an instruction fails.
    virtual Flow missed(Machine& /*machine*/, std::uint32_t /*instruction*/) { return Flow::kMore; }
  };

  // From how many vertices an arrow between two known ends remembers where it leads.
  static constexpr std::size_t kReachesKept = 16;

  struct Settings {
    bool tolerant = false;
    bool resident = false;  // The model stays in memory, so an index pays for itself later.
  };

  Machine(const Search& search, const Program& program, Evaluator& evaluator, Listener& listener, Settings settings);

  // Forgets the last search, and takes the variables that earlier clauses bound. False if nothing can match.
  bool prepare(const NumberedModel& open);
  // Limits the search to the row with these roots, whose arrows are bound already.
  void replay(std::span<const VertexId> roots) { replayed_ = roots; }
  Flow run(std::uint32_t pc = 0);

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] Binding& binding() { return binding_; }
  // Puts these variables into the frame.
  void publish(std::span<const std::uint32_t> variables);
  // A read that CLOSED forbids, if there is one.
  [[nodiscard]] std::optional<Use> leak();
  // The input that a kOperand reads.
  [[nodiscard]] std::uint32_t slot_of(const Instruction& operand) const {
    return operand.picks != kNoRegister ? binding_[operand.picks + operand.number] : written_slot(operand);
  }

 private:
  // What an instruction remembers between visits.
  struct Memo {
    std::uint64_t serial = 0;  // Of the model; for a Reach that tests edges, of the search.
    std::vector<std::uint32_t> key;
    std::vector<VertexId> buffer;
    std::span<const VertexId> candidates;
    std::list<Reach> reaches;  // The one in use first.
    std::optional<Shortcuts> shortcuts;
  };

  Flow failed(std::uint32_t pc) { return settings_.tolerant ? listener_.missed(*this, pc) : Flow::kMore; }
  // Goes on after a choice between rows, and undoes it. Returns whether more are wanted.
  bool go_on(std::uint32_t pc, Binding::Mark mark, bool bound);
  Flow exhausted(std::uint32_t pc, bool wanted);
  Flow yield();

  Flow candidates(std::uint32_t pc);
  std::span<const VertexId> ends_of_route(std::uint32_t pc);
  bool place(const Instruction& in);
  [[nodiscard]] bool is_taken(VertexId v, Register place) const;
  Flow pick(std::uint32_t pc);
  std::optional<std::vector<std::uint32_t>> slots_by_route(std::uint32_t pc);
  bool pick_only_choice(const Instruction& in);
  [[nodiscard]] bool has_input_for_each_operand(std::uint32_t pc) const;
  [[nodiscard]] bool commutes(const Instruction& in);
  [[nodiscard]] bool is_picked(const Instruction& in, std::uint32_t slot) const;
  [[nodiscard]] std::uint32_t written_slot(const Instruction& in) const;
  bool operand(const Instruction& in);
  bool rest(const Instruction& in);
  bool outputs(const Instruction& in);
  bool transfer(const Instruction& in);
  Flow branch(std::uint32_t pc);

  Flow expand(std::uint32_t pc);
  Flow ends(std::uint32_t pc);
  bool take_edge(const Instruction& in, Edge edge, bool left_is_source);
  [[nodiscard]] TensorId first_tensor(const PatternArrow& arrow) const;
  Shortcuts* shortcuts_for(std::uint32_t pc);
  Reach& reach_from(std::uint32_t pc);
  Flow reach(std::uint32_t pc);
  Flow paths(std::uint32_t pc);

  [[nodiscard]] bool constant(const Instruction& in) const;
  [[nodiscard]] bool fits_rank(TensorId t, std::size_t rank, Register call) const;
  bool check(const Instruction& in);
  bool may_hold(const PatternCondition& condition, VertexId v);
  [[nodiscard]] bool apart() const;
  [[nodiscard]] bool is_root(const Binding::Claim& claim) const;
  std::vector<TensorId> exposed();

  const Search& search_;
  const Program& program_;
  Evaluator& evaluator_;
  Listener& listener_;
  Settings settings_;
  Binding binding_;
  StepCounter steps_;
  std::vector<Memo> memos_;  // By instruction.
  std::vector<const PatternVariable*> given_;
  const NumberedModel* open_ = nullptr;
  const Topology* topology_ = nullptr;
  std::uint64_t serial_ = 0;
  std::uint64_t searches_ = 0;
  bool may_broadcast_ = false;
  OpId last_op_ = OpId::kNone;
  bool last_op_commutes_ = false;
  std::optional<std::span<const VertexId>> replayed_;
  std::exception_ptr fault_;
  std::vector<std::uint32_t> items_;
};

}  // namespace onnxql
