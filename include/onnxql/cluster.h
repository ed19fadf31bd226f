#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxql/onnxql.h"

// Work on many machines. With Options::cluster, `query`, `rewrite`, `audit` and `index` cut their models into batches,
// and put the results together as one machine would give them. The workers must see the models under the same paths.
namespace onnxql {

// Whatever carries tasks to `run_task` on other machines, and their results back. It may run a task more than once.
// Its methods are called on the thread that made the call, and an exception from one ends the call.
class Cluster {
 public:
  Cluster() = default;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  virtual ~Cluster() = default;

  // How many tasks can run at once.
  [[nodiscard]] virtual std::size_t slots() = 0;
  virtual void start(std::vector<std::string> tasks) = 0;
  // The result of the next task, in the order given. Nothing if it does not come within a fraction of a second.
  [[nodiscard]] virtual std::optional<std::string> next() = 0;
  // Gives up the tasks whose results were not taken. Follows every `start`.
  virtual void stop() noexcept = 0;
};

// What a worker lends to a task.
struct TaskTools {
  // Those of the client's Database.
  std::map<std::string, Function> functions;
  // Stores a note where it outlives this worker, before returning.
  std::function<void(std::string_view)> keep_note;
  // What earlier tries of this task stored. With it, a rewrite still reports the models that those tries replaced.
  std::function<std::vector<std::string>()> earlier_notes;
  const std::atomic<bool>* cancelled = nullptr;
};

// Runs a task on one core. A failure travels in the result.
[[nodiscard]] std::string run_task(std::string_view task, const TaskTools& tools);

}  // namespace onnxql
