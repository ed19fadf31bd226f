#pragma once

#include <string>
#include <vector>

#include "query/expression.h"

// The pattern of one MATCH, with its definitions expanded and its names resolved.
namespace onnxql {

// Holds the number of a vertex or tensor during a search. As a vertex has the number of its first output, one register
// can serve as both. An edge takes three in a row: its tensor, its reader and its slot.
using Register = std::uint32_t;
inline constexpr Register kNoRegister = UINT32_MAX;

struct PatternVariable {
  enum class Kind : std::uint8_t { kVertex, kTensor, kEdge, kTensors, kEdges, kPath, kDefinition };

  Kind kind = Kind::kTensor;
  std::string name;  // Empty if only a property map needs it.
  SourceSpan span;
  Slot slot = kNoSlot;
  Register reg = kNoRegister;         // Of a path, its first node.
  bool given = false;                 // An earlier clause has bound it.
  std::vector<std::uint32_t> arrows;  // Of a path.

  struct Use {
    Register guard;
    Register result;
    std::vector<std::uint32_t> fields;  // Its own variables.
    std::vector<Register> places;
  };
  std::vector<Use> uses;  // Of a definition.
};

// Parts of a pattern that need not match (an alternative, an optional operator or input) have a guard: a register that
// is set once the part is entered. What belongs to such a part but stands apart from it names that guard.
struct PatternTerm {
  enum class Kind : std::uint8_t { kAny, kAbsent, kRest, kConstant, kLabelled, kCall, kEither };

  [[nodiscard]] bool is_place() const { return kind == Kind::kLabelled || kind == Kind::kCall; }

  Kind kind = Kind::kAny;
  SourceSpan span;
  Register tensor = kNoRegister;  // Of kRest: the list, if it is named.
  Register vertex = kNoRegister;
  VertexTest test;
  Value value;
  std::vector<PatternTerm> operands;
  std::vector<PatternTerm> outputs;
  bool lists_outputs = false;
  OperandOrder order = OperandOrder::kByOperator;
  Register when_chosen = kNoRegister;   // The guard of an alternative.
  Register when_present = kNoRegister;  // The guard of `term?`.
  Register when_taken = kNoRegister;    // The guard of `Op?(...)`.
};

[[nodiscard]] inline bool may_be_null(const PatternTerm& term) {
  return term.when_present != kNoRegister || term.kind == PatternTerm::Kind::kAbsent;
}

// A term that only gives its tensor a second name.
[[nodiscard]] inline bool is_alias(const PatternTerm& term) {
  return term.kind == PatternTerm::Kind::kEither && term.operands.size() == 1;
}

// A term that is no operand.
struct TopTerm {
  PatternTerm term;
  Register guard = kNoRegister;
  bool argument = false;  // Of a definition: it holds only where the definition binds that parameter.
};

struct PatternNode {
  SourceSpan span;
  Register vertex = kNoRegister;
  Register producer_of = kNoRegister;  // Where the node is written as a tensor variable.
  VertexTest test;
  Register guard = kNoRegister;
};

struct PatternArrow {
  SourceSpan span;
  std::uint32_t left = 0;  // Nodes.
  std::uint32_t right = 0;
  Direction direction = Direction::kDownstream;
  Register edge = kNoRegister;  // If it repeats: the list of edges.
  bool repeats = false;
  bool lists_edges = false;  // Otherwise only its ends count.
  Shortest shortest = Shortest::kNo;
  std::uint32_t least = 1;
  std::uint32_t most = 1;
  VertexTest through;
  Slot each_edge = kNoSlot;  // If set, `edge_filter` must hold with each edge in it.
  Expression edge_filter;
  Register guard = kNoRegister;
};

struct PatternCondition {
  Expression expression;
  std::vector<std::uint32_t> variables;
  Register guard = kNoRegister;
  Register subject = kNoRegister;  // The place whose property map it comes from.
};

struct Pattern {
  SourceSpan span;
  std::uint32_t register_count = 0;
  std::vector<PatternVariable> variables;
  std::vector<TopTerm> terms;
  std::vector<PatternNode> nodes;
  std::vector<PatternArrow> arrows;
  std::vector<PatternCondition> conditions;
  std::vector<Register> places;  // Of nodes, calls and labelled terms; each once.
  bool every = false;
  bool closed = false;
  std::vector<Expression> exposing;
  std::vector<std::uint32_t> exposing_variables;
};

// Calls `each` for the term and all terms inside it, outputs too.
template <class Each>
void for_each_term(const PatternTerm& term, const Each& each) {
  each(term);
  for (const PatternTerm& output : term.outputs) each(output);
  for (const PatternTerm& operand : term.operands) for_each_term(operand, each);
}

}  // namespace onnxql
