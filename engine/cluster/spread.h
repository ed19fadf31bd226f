#pragma once

#include <functional>

#include "engine/cluster/tasks.h"

// Jobs on the models of a Database. Each task brings a share of that Database, which the worker makes anew.
namespace onnxql::cluster {

class Spread {
 public:
  // Make it before the call's scripts are compiled: the workers must compile them with the definitions as they were.
  explicit Spread(Database::State& database);

  [[nodiscard]] bool has_cluster() const { return database_.options.cluster != nullptr; }
  [[nodiscard]] Database::State& database() const { return database_; }
  // Starts a task for each batch of the models, which ascend. `request` gives what the job wants done with it.
  void start(Tasks& tasks, std::span<const std::uint32_t> models, Observer& observer,
             const std::function<std::string(Batch)>& request) const;

 private:
  Database::State& database_;
  std::string language_;
};

// Makes an empty Database the share that `task` brings, and returns its models. The job's request follows in `task`.
[[nodiscard]] std::vector<std::uint32_t> take_share(Unpacker& task, Database::State& database);

}  // namespace onnxql::cluster
