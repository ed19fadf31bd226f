#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "engine/eval/edits.h"
#include "engine/run/profile.h"
#include "engine/sources.h"
#include "query/plan.h"

namespace onnxql {

// What some models gave, of the steps that see one model at a time.
struct Batch {
  struct Failure {
    std::uint32_t model = 0;
    std::optional<Error> error;
  };

  std::uint64_t rows = 0;
  List values;  // Row after row.
  std::vector<Failure> failures;
};

// One run of one statement: what its threads share.
struct Run {
  // The models that may hold a match, ascending.
  [[nodiscard]] std::vector<std::uint32_t> candidates(const Prefilter& needs) const;
  [[nodiscard]] std::size_t model_count() const { return only ? only->size() : sources->size(); }
  // Threads may open different models at once.
  [[nodiscard]] std::shared_ptr<const Model> open(std::uint32_t model);
  // Tells the observer, once for each model. For the calling thread only.
  void fail(std::uint32_t model, const Error& error);

  const Plan& plan;
  Sources* sources = nullptr;  // Null if the statement runs on one model alone.
  Observer* observer = nullptr;
  std::optional<std::span<const std::uint32_t>> only;  // Ascending.
  bool keeps_models = false;
  int threads = 1;
  std::vector<RowEdits>* edits = nullptr;  // Without, they are worked out and dropped.
  Profile* profile = nullptr;

  // For a statement that is split between processes, where its first step fans out.
  std::function<void(Batch)> give_batch;
  std::function<std::optional<Batch>()> take_batch;

  // For warnings of labels that nothing knows. Models add their op types until every label has been seen.
  std::set<OpId> seen_ops;
  std::atomic<bool> labels_seen = false;
  int sampled = 0;
  std::mutex seen_mutex;
  bool stopped_early = false;
  std::set<std::uint32_t> failed;
};

}  // namespace onnxql
