#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "query/statement.h"
#include "storage/model.h"

// A script on one model, as one transaction.
namespace onnxql {

// What one statement did, over all rounds of a REPEAT.
struct RuleTally {
  struct Skipped {
    std::string reason;  // Completes "skipped because": "it would make a cycle".
    std::uint64_t rows = 0;
  };

  std::string title;          // Statement::title.
  std::uint64_t applied = 0;  // Rows that changed something.
  std::vector<Skipped> skipped;
};

struct ScriptOutcome {
  bool changed = false;  // By this run.
  std::size_t operators_before = 0;
  std::size_t operators_after = 0;
  std::vector<RuleTally> rules;  // Those that applied or skipped a row, in the order of the script.
  std::vector<Error> warnings;   // Each once.
};

// Gets a statement that only reads (or a CHECK), and the model as the statements before it have left it.
using ReadStatement = std::function<void(const Statement&, const Model&)>;

// Runs the statements in turn, then makes the model fit to save and checks that it has no fault that `model.origin()`
// lacks. The model may have been edited before. Handles in values carry `number` as their model.
// Failure throws and leaves the model in no defined state: to keep it, pass a copy.
[[nodiscard]] ScriptOutcome run_script(std::span<const Statement> statements, Model& model, std::uint32_t number = 0,
                                       const ReadStatement& on_read = {});

}  // namespace onnxql
