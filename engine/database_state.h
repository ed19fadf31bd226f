#pragma once

#include <memory>
#include <vector>

#include "base/watch.h"
#include "engine/sources.h"
#include "onnxql/onnxql.h"
#include "query/statement.h"

namespace onnxql {

class Compiler;

struct Database::State {
  explicit State(Options options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  // Definitions stay for later scripts, unless this one fails to compile.
  [[nodiscard]] std::vector<Statement> compile(const Script& script) const;
  // Runs a statement of the kind kRead over all models.
  void read(const Statement& statement, Observer& observer);
  // Every public call runs under this: `const watch::Scope scope(state.watch(), watch::current())`.
  [[nodiscard]] Watch watch() const;
  [[nodiscard]] int threads() const;

  Options options;
  Sources sources;
  std::unique_ptr<Compiler> compiler;
};

}  // namespace onnxql
