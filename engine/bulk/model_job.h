#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "engine/database_state.h"
#include "onnxql/rewrite.h"
#include "storage/save/data_users.h"

// The steps that a bulk rewrite and a Workspace take with one model, and the loop that takes them with many.
namespace onnxql {

struct ModelJob {
  // Returns the edited copy, or null if nothing changed.
  [[nodiscard]] std::shared_ptr<const Model> edit(const Model& model, std::span<const Statement> statements);
  // Fails unless it passes.
  void verify(const Model& edited, const VerifyOptions& options, int threads);
  void save(const Model& model, const std::string& output, Weights weights, DataUsers& users);
  void count_operators(const Model& before, const Model& after);
  // Of its warnings and its failure.
  void tell(Observer& observer) const;

  ModelReport report;
  std::vector<Error> warnings;
  std::vector<OpId> op_types;  // Those that `edit` met or made.
  bool from_memory = false;    // Its path is only a name.
  bool replaced_source = false;
};

// Calls `work(job, i)` for each of the models, in parallel, and then `done(job)` on the calling thread, in order.
// What goes wrong with one model ends up in its report. If the whole is stopped, `done` still hears of every model
// that was written.
void for_each_job(Database::State& database, std::span<const std::uint32_t> models, Observer& observer,
                  const std::function<void(ModelJob&, std::size_t)>& work, const std::function<void(ModelJob&)>& done);

// Which models a script can match in, and which of its labels are probably misspelt.
class ScriptReach {
 public:
  // The statements must outlive this.
  ScriptReach(Sources& sources, std::span<const Statement> statements);

  [[nodiscard]] bool includes(std::uint32_t model) const;
  void add_op_types(const ModelJob& job);
  void warn_of_unknown_labels(Observer& observer);

 private:
  void collect(std::span<const Statement> statements);

  Sources& sources_;
  std::vector<const Statement*> statements_;
  std::vector<std::uint32_t> candidates_;
  std::set<OpId> op_types_;
};

}  // namespace onnxql
