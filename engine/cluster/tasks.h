#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/pack.h"
#include "engine/database_state.h"
#include "onnxql/cluster.h"

// What every job on a cluster has in common: how its tasks are cut, sent and answered.
namespace onnxql::cluster {

enum class Job : std::uint8_t { kQuery, kRewrite, kAudit, kIndex };

// A task is the release that made it, this, and what its job packs. Its result is an optional Error, and then what
// its job packs.
struct TaskHead {
  Job job = Job::kQuery;
  std::string folder;         // The client's current folder.
  bool needs_folder = false;  // Whether some path of the task is relative.
  std::int64_t timeout_ms = 0;
  std::uint64_t memory_bytes = 0;
};

// Items `begin` up to `end` of a list.
struct Batch {
  template <class Items>
  [[nodiscard]] auto of(const Items& items) const {
    return std::span(items).subspan(begin, end - begin);
  }

  std::size_t begin = 0;
  std::size_t end = 0;
};

// Cuts models of these sizes into at most `count` batches of about equal work. They keep their order, since results
// must be put together in it.
[[nodiscard]] std::vector<Batch> cut_batches(std::span<const std::uint64_t> bytes, std::size_t count);

// The tasks of one job, on the client. Those that are left when it ends are given up.
class Tasks {
 public:
  // Precondition: `options.cluster` is set.
  Tasks(const Options& options, Job job) : options_(options), head_{.job = job} {}
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  ~Tasks();

  // Into how many tasks so many models are best cut.
  [[nodiscard]] std::size_t count_for(std::size_t models, Observer& observer) const;
  // Call for every path that the tasks name.
  void uses(std::string_view path) { head_.needs_folder |= !path.empty() && !path.starts_with('/'); }
  void start(std::vector<std::string> contents);
  // What the next task packed, or nothing after the last. Throws what the task failed with.
  [[nodiscard]] std::optional<std::string> next();

 private:
  const Options& options_;
  TaskHead head_;
  std::size_t left_ = 0;
  bool started_ = false;
};

}  // namespace onnxql::cluster
