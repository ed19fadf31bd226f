#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/op_type.h"
#include "onnxql/error.h"

namespace onnxql {

// What a model must hold for a pattern to match in it. A model that passes may still have no match.
struct Prefilter {
  enum class Kind : std::uint8_t {
    kAll,        // Of `parts`. Without any, every model passes.
    kAny,        // Of `parts`.
    kOperator,   // An operator of the type `op`.
    kEdge,       // An operator of the type `reader` that reads any output of one of the type `op`.
    kAttribute,  // An operator of the type `op` whose `attribute`, in effect, equals `value`.
    kAtLeast,    // The same, if it is above `value` or, with `inclusive`, equal to it.
    kAtMost,
  };

  Kind kind = Kind::kAll;
  OpId op = OpId::kNone;
  OpId reader = OpId::kNone;
  std::string attribute;
  Value value;
  bool inclusive = false;
  std::vector<Prefilter> parts;
};

struct Plan;

// A statement, compiled once for all models. Threads may share it.
struct Statement {
  enum class Kind : std::uint8_t { kRead, kRewrite, kCheck, kRepeat };
  enum class Mode : std::uint8_t { kRun, kExplain, kProfile, kWhy };
  enum class Severity : std::uint8_t { kError, kWarning, kNote };

  // Its name, or else where it stands: for reports.
  [[nodiscard]] std::string title() const;

  Kind kind = Kind::kRead;  // EXPLAIN and WHY change nothing, so they are kRead whatever follows them.
  Mode mode = Mode::kRun;
  SourceSpan span;
  std::string name;     // Of a RULE or CHECK.
  std::string comment;  // The `//` lines directly above it, without the slashes.
  Severity severity = Severity::kError;
  std::string message;  // Of a CHECK.
  std::vector<std::string> columns;
  std::shared_ptr<const Plan> plan;  // Null for REPEAT.
  // Run on one model that fails this, a statement gives no rows and no edits.
  Prefilter needs;
  std::vector<Statement> body;  // Of REPEAT: rewrites and further REPEATs.
};

}  // namespace onnxql
