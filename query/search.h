#pragma once

#include <vector>

#include "query/pattern.h"
#include "query/statement.h"

// How a pattern is searched for: a program for a backtracking machine. It points into its Pattern.
namespace onnxql {

// Leads to a set of vertices or tensors that holds every candidate for a term. The term itself is checked afterwards.
struct Route {
  enum class Kind : std::uint8_t {
    kRegister,
    kVertices,   // All that pass `test`.
    kTensors,    // All.
    kReaders,    // Those of from[0] that pass `test`, at input `index` unless that is kUnlimited.
    kOutputs,    // Those of from[0].
    kProducers,  // Those of from[0].
    kUnion,
    kCheapest,  // Any one of `from`, as the model suggests.
  };

  Kind kind = Kind::kTensors;
  Register reg = kNoRegister;
  bool bound = false;  // Whether it starts from registers.
  const VertexTest* test = nullptr;
  std::uint32_t index = kUnlimited;
  bool keeps_own = false;  // Of kReaders: the operator is optional, so from[0] counts too.
  std::vector<Route> from;
};

// Each sets registers. One that is set already must agree, or the instruction fails.
struct Instruction {
  enum class Code : std::uint8_t {
    kCandidates,  // `to` = each end of `route`, ascending.
    kPlace,       // `to` = `from`, a vertex that passes `test`; for a call, with `least` to `most` inputs.
    kPick,        // `picks` + `number` = each slot of `from` that earlier operands have left. See also `route`.
    kOperand,     // `to` = input `index` of `from`, or the one that was picked.
    kRest,        // The list `to` = the inputs of `from` that were not picked. Without `to`, there may be none.
    kOutputs,     // The outputs of `from` are those that `term` lists.
    kConstant,    // `from` has the value of `term`, as an operand of `to` if that is known.
    kProducer,    // `to` = the producer of `from`.
    kFirst,       // `to` = the first tensor of the list `from`.
    kCopy,        // `to` = `from`, which is not null.
    kMark,        // Sets the guard `to`.
    kBranch,      // Goes on here, and then at `jump`.
    kJump,
    kSkipNull,  // To `jump` if `from` is null or not set.
    kCheck,     // Condition `index`.
    kExpand,    // `to` = each neighbour of `from` along `arrow`.
    kEnds,      // The ends of `arrow`, whose tensor is known.
    kReach,     // `to` = each vertex that `arrow` leads to from `from`.
    kPaths,     // Each path of `arrow` from `from` to `to`. `index` is its kReach.
    kApart,     // Listed paths share no operator or edge with the rest.
    kClosed,
    kYield,
  };

  Code code = Code::kYield;
  bool from_end = false;    // Of an operand that follows `...`. `least` is then the number of operands.
  bool leftward = false;    // Of an arrow: `from` is its right end.
  bool local = false;       // Of kPlace: an operator must lie in the graph of the call pattern.
  bool claims = true;       // Of kPlace: it is a place of its own, not a tensor's producer.
  bool has_rivals = false;  // An earlier place or edge could be the same.
  bool root = false;        // Of kCandidates.
  OperandOrder order = OperandOrder::kOrdered;
  Register from = kNoRegister;
  Register to = kNoRegister;
  std::uint32_t index = 0;
  std::uint32_t least = 0;
  std::uint32_t most = kUnlimited;  // Of kPick: how many interchangeable operands follow.
  std::uint32_t jump = 0;           // Where it is not the instruction's own: where WHY goes on if this fails.
  Register picks = kNoRegister;
  std::uint32_t number = 0;      // How many operands were picked before.
  Register after = kNoRegister;  // What the interchangeable operand or root before this one has taken.
  const VertexTest* test = nullptr;
  const PatternTerm* term = nullptr;
  const PatternNode* node = nullptr;
  const PatternArrow* arrow = nullptr;
  Route route;  // Of kPick, if `bound`: to the tensors that the operand could be.
  std::vector<Register> route_reads;
};

struct Program {
  std::vector<Instruction> instructions;
  std::uint32_t start = 0;    // The first kCandidates.
  bool repeats_rows = false;  // It may find a row more than once.
  bool cuts = true;           // Once a row is found, other operand orders and alternatives can only repeat it.
  bool reordered = false;     // Its first match of a row may not be the first in written order.
  std::vector<std::uint32_t> term_order;
};

struct Search {
  Pattern pattern;
  std::uint32_t register_count = 0;
  Register graph = kNoRegister;   // Of the call pattern.
  Register fault = kNoRegister;   // The first condition that could not be evaluated.
  std::vector<Program> programs;  // One for each place to start at.
  Program in_order;               // Finds a row's first match, given its roots and arrows.
  std::vector<const PatternTerm*> roots;
  std::vector<Register> identity;  // With the roots, what tells rows apart.
  std::vector<Register> identity_lists;
  std::vector<std::pair<Register, Register>> may_coincide;  // The ends of arrows that may have no length.
  bool has_optional_roots = false;
  Prefilter needs;
};

// Whether the rows of this arrow take more to find than which vertices can be reached.
[[nodiscard]] inline bool walks_paths(const PatternArrow& arrow) {
  const bool may_turn_back = arrow.direction == Direction::kEither && (arrow.least > 1 || arrow.left == arrow.right);
  return arrow.lists_edges || arrow.shortest != Shortest::kNo || may_turn_back;
}

// The node that an instruction for an arrow leads to.
[[nodiscard]] inline const PatternNode& far_node(const Pattern& pattern, const Instruction& in) {
  return pattern.nodes[in.leftward ? in.arrow->left : in.arrow->right];
}
// Whether an instruction for an arrow goes from producers to readers. Precondition: the arrow has a direction.
[[nodiscard]] inline bool goes_downstream(const Instruction& in) {
  return in.leftward == (in.arrow->direction == Direction::kUpstream);
}

// Fills in the rest from `search.pattern`, which must not move afterwards. With `for_why`, there is one program, in
// written order and with all conditions last.
void plan_search(Search& search, bool for_why);
[[nodiscard]] Prefilter prefilter_of(const Pattern& pattern);

}  // namespace onnxql
