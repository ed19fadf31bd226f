#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxql/error.h"
#include "onnxql/value.h"
#include "query/operators.h"
#include "query/statement.h"

// A script as it is written. Names are not resolved yet.
namespace onnxql::syntax {

// Empty where a name may be left out.
struct Name {
  std::string text;
  SourceSpan span;
};

struct Label {
  enum class Kind : std::uint8_t { kAbsent, kName, kNot, kAnd, kOr };

  Kind kind = Kind::kAbsent;
  SourceSpan span;
  std::string domain;
  std::string name;
  std::vector<Label> parts;
};

struct Query;

struct Expr {
  enum class Kind : std::uint8_t {
    kAbsent,
    kLiteral,
    kParameter,
    kVariable,
    kProperty,        // args[0].name
    kIndex,           // args[0][args[1]]
    kSlice,           // args[0][args[1]..args[2]]
    kList,            // Items and kSpreads.
    kMap,             // kEntries and kSpreads. With `flag`, a projection: its subject comes first.
    kEntry,           // name: args[0], or with `flag`, name?: args[0].
    kSpread,          // ...args[0]
    kUnary,           // op args[0]
    kBinary,          // With `flag`, args[0] is a comparison that this one goes on from: `a < b < c`.
    kLogic,           // AND, OR or XOR of all args.
    kHasLabel,        // args[0]:label
    kCall,            // domain.name(args), with `flag` for DISTINCT. `count(*)` has one kAbsent.
    kWithAttributes,  // The call args[0], and the map args[1].
    kCase,            // The subject, pairs of WHEN and THEN, and ELSE. The first and last may be kAbsent.
    kComprehension,   // [name IN args[0] WHERE args[1] | args[2]]
    kQuantifier,      // op(name IN args[0] WHERE args[1])
    kReduce,          // reduce(domain = args[1], name IN args[0] | args[2])
    kSubquery,        // With `flag`, written as a bare pattern.
  };

  [[nodiscard]] bool absent() const { return kind == Kind::kAbsent; }

  Kind kind = Kind::kAbsent;
  SourceSpan span;
  std::vector<Expr> args;
  Operator op = Operator::kAdd;
  bool flag = false;
  int height = 0;
  std::string name;
  std::string domain;
  Value value;
  std::shared_ptr<const Label> label;
  std::shared_ptr<const Query> query;
};

// A piece of a call pattern.
struct Term {
  enum class Kind : std::uint8_t {
    kAny,  // `_`, or the variable `tensor`.
    kAbsent,
    kRest,  // `...`, or `...tensor`.
    kConstant,
    kLabelled,
    kCall,
    kEither,  // Of `operands`.
  };

  Kind kind = Kind::kAny;
  SourceSpan span;
  Name tensor;  // `tensor = term`
  Name vertex;  // `vertex:Label`
  Label label;
  std::vector<Term> operands;
  std::vector<Term> outputs;  // `[outputs] = call`
  bool lists_outputs = false;
  bool may_be_absent = false;   // `b?`
  bool may_be_skipped = false;  // `Cast?(x)`
  OperandOrder order = OperandOrder::kByOperator;
  Expr value;       // Of a constant.
  Expr properties;  // A kMap, or kAbsent.
};

struct Node {
  SourceSpan span;
  Name variable;
  Label label;
  Expr properties;
  Expr where;
};

struct Arrow {
  SourceSpan span;
  Name variable;
  std::vector<Name> types;
  Expr properties;
  Expr where;
  Direction direction = Direction::kDownstream;
  bool repeats = false;
  std::uint32_t least = 1;
  std::uint32_t most = 1;
  Label through;
};

struct Path {
  Name variable;
  Shortest shortest = Shortest::kNo;
  std::vector<Node> nodes;
  std::vector<Arrow> arrows;  // One fewer.
};

struct Pattern {
  SourceSpan span;
  std::vector<Term> terms;
  std::vector<Path> paths;
  bool every = false;
  bool closed = false;
  std::vector<Expr> exposing;
  Expr where;
};

struct Item {
  Expr expr;
  Name alias;
  bool descending = false;  // In ORDER BY.
};

struct Clause {
  enum class Kind : std::uint8_t {
    kMatch,
    kUnwind,  // args[0] AS names[0]
    kWith,
    kReturn,
    kLet,      // CREATE names[0] = args[0]
    kLetEach,  // CREATE [names] = args[0]
    kLetList,  // CREATE names[0][args[1]] = args[0]
    // From here on, they change the model.
    kCreateInput,    // names[0], with the map args[0].
    kCreateOutput,   // With the map args[0].
    kReplace,        // args[0] WITH args[1]
    kInsertAfter,    // args[1] AFTER args[0]
    kInsertBetween,  // args[1] BETWEEN args[0] AND args[2]
    kSet,            // args[0] = args[1]
    kSetEach,        // args[0] += args[1]
    kRemove,
    kDelete,
    kWrap,  // args[0] AS label
  };

  [[nodiscard]] bool edits() const { return kind >= Kind::kCreateInput; }

  Kind kind = Kind::kMatch;
  SourceSpan span;
  Pattern pattern;
  bool optional = false;
  bool explained = false;  // By WHY: the MATCH, or the WHERE of a WITH, gives its misses instead of its rows.
  std::vector<Expr> args;
  std::vector<Name> names;
  Label label;
  // Of WITH and RETURN.
  bool distinct = false;
  bool star = false;
  std::vector<Item> items;
  std::vector<Item> order;
  Expr skip;
  Expr limit;
  Expr where;
};

struct Query {
  std::vector<std::vector<Clause>> branches;  // Joined by UNION.
  bool distinct = false;
};

struct Definition {
  Name name;
  std::vector<Name> parameters;
  Pattern pattern;
  std::vector<Name> yields;
  Label label;  // If present, the name stands for this label expression, and there is no pattern.
};

struct Command {
  enum class Kind : std::uint8_t { kQuery, kRepeat, kDefine, kInclude, kDefault };

  Kind kind = Kind::kQuery;
  Statement header;  // All that needs no binding.
  Query query;
  std::vector<Command> body;
  std::shared_ptr<const Definition> definition;
  Name name;  // What is included, or the parameter.
  Expr value;
};

}  // namespace onnxql::syntax
