#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxql/error.h"
#include "onnxql/value.h"
#include "query/builtins.h"
#include "query/operators.h"
#include "query/vertex_test.h"

namespace onnxql {

// A place in the frame of values that a statement works in. Each has one writer.
using Slot = std::uint32_t;
inline constexpr Slot kNoSlot = UINT32_MAX;

using HostFunction = std::function<Value(std::span<const Value>)>;

// What the binder knows of a value.
struct StaticType {
  [[nodiscard]] bool in_model() const { return type >= ValueType::kVertex || bound_list; }

  ValueType type = ValueType::kAny;
  ValueType element = ValueType::kAny;
  bool nullable = true;
  bool bound_list = false;  // A list that a pattern bound.
  Holders holders = 0;      // Of a vertex; 0 if unknown.
  std::vector<OpId> ops;    // Of a vertex: if not empty, it has one of these types.
};

struct Subquery;

// An expression with its names resolved.
struct Expression {
  enum class Kind : std::uint8_t {
    kLiteral,
    kSlot,
    kProperty,  // args[0].name
    kIndex,
    kSlice,  // An omitted bound is a literal.
    kList,   // Items and kSpreads.
    kMap,    // kEntries and kSpreads. With `flag`, null if args[0] is.
    kEntry,  // name: args[0]. With `flag`, left out if null.
    kSpread,
    kUnary,
    kBinary,
    kChain,  // args[0] chain[0] args[1] chain[1] args[2] ...
    kLogic,
    kHasLabel,
    kFunction,
    kHostFunction,
    kCase,           // With `flag`, args[0] is the subject. Then pairs, and ELSE.
    kComprehension,  // [slot IN args[0] WHERE args[1] | args[2]]
    kQuantifier,
    kReduce,  // reduce(second_slot = args[1], slot IN args[0] | args[2])
    kSubquery,
    kLet,      // Puts args[0] into `slot`, and gives it.
    kLast,     // Evaluates all args, and gives the last.
    kBuild,    // `built`(args[1]) {args[2]}, or a copy of the operator args[0].
    kOutputs,  // A list of args[1] outputs of the term args[0].
  };

  static Expression literal(Value value, SourceSpan span = {});
  static Expression of_slot(Slot slot, StaticType type, SourceSpan span = {});

  // Adds the slots that it reads and does not write itself.
  void collect_reads(std::vector<Slot>& slots) const;
  template <class Predicate>
  [[nodiscard]] bool contains(Predicate predicate) const {
    return predicate(*this) ||
           std::ranges::any_of(args, [&](const Expression& arg) { return arg.contains(predicate); });
  }

  Kind kind = Kind::kLiteral;
  Operator op = Operator::kAdd;
  Builtin function = Builtin::kAbs;
  Property property = Property::kOther;
  bool flag = false;
  Slot slot = kNoSlot;
  Slot second_slot = kNoSlot;
  OpId built = OpId::kNone;
  Value value;
  std::vector<Expression> args;
  std::vector<Operator> chain;
  std::string name;
  std::shared_ptr<const VertexTest> test;
  std::shared_ptr<const Subquery> subquery;
  std::shared_ptr<const HostFunction> host;
  StaticType type;
  SourceSpan span;
};

}  // namespace onnxql
