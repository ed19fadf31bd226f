#pragma once

#include <memory>
#include <vector>

#include "query/expression.h"
#include "query/search.h"

// A statement as a pipeline of steps. Each takes rows, as values in the frame, and passes rows on.
namespace onnxql {

struct Aggregation {
  Builtin function = Builtin::kCount;
  bool distinct = false;
  std::vector<Expression> args;  // None for count(*).
  Slot target = kNoSlot;
  SourceSpan span;
};

struct EditPlan {
  enum class Kind : std::uint8_t {
    kReplace,        // args[0] WITH args[1]
    kInsertAfter,    // args[1] AFTER args[0]
    kInsertBetween,  // args[1] BETWEEN args[0] AND args[2]
    kCreateInput,    // From the map args[0], into `target`.
    kCreateOutput,
    kSet,       // args[0].property = args[1]
    kSetInput,  // args[0].inputs[args[2]] = args[1]
    kSetEach,   // args[0] += args[1]
    kRemove,
    kRemoveLabel,
    kDelete,
    kWrap,
    kLet,  // `target` = args[0]
  };

  Kind kind;
  std::vector<Expression> args;
  std::string property;
  OpId function = OpId::kNone;
  Slot target = kNoSlot;
  SourceSpan span;
};

// The reason that WHY gives where nothing failed.
inline constexpr std::string_view kNoMiss = "it matches";

struct Step {
  enum class Kind : std::uint8_t {
    kMatch,
    kWhy,      // The misses of `search`, or else of the condition in `expressions`. `slots` = the model, the operator,
               // how many operators matched, of how many, and the reason.
    kCompute,  // slots[i] = expressions[i]
    kFilter,
    kUnwind,
    kAggregate,  // Grouped by `slots`.
    kDistinct,   // By `slots`.
    kSort,       // By `slots`.
    kSkip,
    kLimit,
    kDescribe,  // slots[i] = expressions[i], with pieces of models replaced by their descriptions.
    kEdit,      // The row's vertices are those in `slots`.
  };

  Kind kind = Kind::kCompute;
  SourceSpan span;
  std::vector<Expression> expressions;
  std::vector<Slot> slots;
  std::vector<Aggregation> aggregations;
  std::vector<bool> descending;
  std::vector<EditPlan> edits;
  std::uint64_t count = 0;  // Of SKIP and LIMIT.

  std::shared_ptr<const Search> search;
  bool optional = false;
  std::vector<Slot> anchors;          // The first of them that holds a piece of a model says where to match.
  std::vector<std::uint32_t> yields;  // The pattern's variables that later steps read.
  Slot earlier_vertices = kNoSlot;    // In a rewrite: the list of what the row has matched so far,
  Slot vertices = kNoSlot;            // and that list with this match's vertices.
  // Of a match and the aggregate after it: one row stands for all operators of a type, and this says how many.
  Slot weight = kNoSlot;

  bool in_model = false;     // A match with a graph variable in scope; DISTINCT or an aggregate with one as a key.
  std::vector<Slot> needed;  // What this step and later ones read of the rows that come in.
};

// The branches of a UNION all end with their columns in `results`.
struct Plan {
  std::vector<std::vector<Step>> branches;
  bool distinct = false;
  std::vector<Slot> results;
  // Of the statement's plan.
  std::uint32_t slot_count = 0;
  std::uint32_t subquery_count = 0;
  struct Mention {
    OpId op;
    SourceSpan span;
  };
  std::vector<Mention> labels;
  std::vector<Error> unknown_edge_types;  // Warnings.
};

struct Subquery {
  Plan plan;
  std::uint32_t number = 0;
  bool in_model = false;    // Otherwise it ranges over all models.
  std::vector<Slot> reads;  // Of the query around it.
  bool correlated = true;   // Otherwise it reads only which model the row is of.
};

// Works out what each step needs, and uses that to save work. Returns what the plan reads from outside.
// `spare` is a slot that nothing else uses.
std::vector<Slot> finish_plan(Plan& plan, Slot spare);
[[nodiscard]] Prefilter prefilter_of(const Plan& plan);

}  // namespace onnxql
