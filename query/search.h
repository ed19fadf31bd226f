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
    kVertices,  // All that pass `test`.
    kTensors,   // All.
    kReaders,   // Those of from[0]'s that pass `test`, at input `index` unless that is kUnlimited.
    kOutputs,   // Output `index` of each of from[0].
    kUnion,
  };

  Kind kind = Kind::kTensors;
  Register reg = kNoRegister;  // The one register that the whole route depends on, if there is exactly one.
  bool bound = false;          // Whether it starts only from registers.
  const VertexTest* test = nullptr;
  std::uint32_t index = kUnlimited;
  bool keeps_own = false;  // Of kReaders: the operator is optional, so from[0] counts too.
  std::uint32_t hops = 0;
  std::vector<Route> from;
};

// Each sets registers. One that is set already must agree, or the instruction fails.
struct Instruction {
  enum class Code : std::uint8_t {
    kCandidates,  // `to` = each end of the cheapest of `routes`, ascending.
    kPlace,       // `to` = `from`, a vertex that passes `test`; for a call, with `least` to `most` inputs.
    kOperand,     // `to` = input `index` of `from`.
    kPick,        // `to` = each input of `from` that earlier operands have left. Its slot goes to `picks` + `index`.
    kRest,        // The list `to` = the other inputs of `from`.
    kOutputs,     // The outputs of `from` are those that `term` lists.
    kConstant,    // `from` has the value of `term`, as an operand of `to` if that is known.
    kProducer,    // `to` = the producer of `from`.
    kCopy,        // `to` = `from`, which is not null.
    kMark,        // Sets the guard `to`.
    kBranch,      // Goes on here, and then at `jump`.
    kJump,
    kSkipNull,    // To `jump` if `from` is null or not set.
    kCheck,       // Condition `index`.
    kExpand,      // `to` = each neighbour of `from` along `arrow`.
    kEnds,        // The ends of `arrow`, whose edge is known.
    kReach,       // `to` = each vertex that `arrow` leads to from `from`.
    kPaths,       // Each path of `arrow` between `from` and `to`.
    kApart,       // Listed paths share no operator or edge with the rest.
    kClosed,
    kYield,
  };

  Code code = Code::kYield;
  bool nullable = false;  // Of an operand.
  bool from_end = false;  // Of an operand that follows `...`.
  bool leftward = false;  // Of an arrow: `from` is its right end.
  bool local = false;     // Of kPlace: it must lie in the graph of the call pattern.
  Register from = kNoRegister;
  Register to = kNoRegister;
  std::uint32_t index = 0;
  std::uint32_t least = 0;
  std::uint32_t most = kUnlimited;  // Of kPick: how many interchangeable operands follow.
  std::uint32_t jump = 0;           // Elsewhere: where WHY goes on if this fails.
  Register picks = kNoRegister;
  Register after = kNoRegister;  // Of kPick: the slot of the interchangeable operand before it.
  const VertexTest* test = nullptr;
  const PatternTerm* term = nullptr;  // Of an operand: its call.
  const PatternArrow* arrow = nullptr;
  std::vector<Register> rivals;  // Places or edges that must not be the same.
  std::vector<Route> routes;
};

struct Program {
  std::vector<Instruction> instructions;
  bool repeats_rows = false;   // It may find a row more than once.
  bool cuts = true;            // Once a row is found, other operand orders and alternatives can only repeat it.
  bool reordered = false;      // Its first match of a row may not be the first in written order.
};

struct Search {
  Pattern pattern;
  std::uint32_t register_count = 0;
  Register graph = kNoRegister;  // Of the call pattern.
  std::vector<Program> programs;  // One for each place to start at.
  Program in_order;               // Finds a row's first match, given its roots and arrows.
  std::vector<Register> roots;
  std::vector<Register> identity;  // With the roots, what tells rows apart.
  std::vector<Register> identity_lists;
  std::vector<Register> arrow_registers;
  // By root: the optional operators that can stand at the top, outermost first.
  std::vector<std::vector<const PatternTerm*>> optional_roots;
  Prefilter needs;
};

// Fills in the rest from `search.pattern`, which must not move afterwards. With `for_why`, there is one program, in
// written order and with all conditions last.
void plan_search(Search& search, bool for_why);
[[nodiscard]] Prefilter prefilter_of(const Pattern& pattern);

}  // namespace onnxql
