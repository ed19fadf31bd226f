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
  // The same in parts. If the statement `splits`, other processes that number the models alike can each give a part,
  // for some of the models that pass `first_needs`. `combine` takes them in the order of the models, as far as it needs
  // them.
  [[nodiscard]] static bool splits(const Statement& statement);
  [[nodiscard]] static const Prefilter& first_needs(const Statement& statement);
  [[nodiscard]] std::string read_part(const Statement& statement, std::span<const std::uint32_t> models);
  void combine(const Statement& statement, const std::function<std::optional<std::string>()>& next_part,
               Observer& observer);
  // The model that a description is of. Inside a host function, it lasts only for that call.
  [[nodiscard]] std::shared_ptr<const Model> model_of(const Value& description);
  // Every public call runs under this: `const watch::Scope scope(state.watch(), watch::current())`.
  [[nodiscard]] Watch watch() const;
  [[nodiscard]] int threads() const;

  Options options;
  Sources sources;
  std::unique_ptr<Compiler> compiler;
  std::optional<std::uint32_t> focus;
};

}  // namespace onnxql
