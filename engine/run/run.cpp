#include "engine/run/run.h"

#include <algorithm>

namespace onnxql {

std::vector<std::uint32_t> Run::candidates(const Prefilter& needs) const {
  if (give_batch) return {only->begin(), only->end()};
  std::vector<std::uint32_t> models = sources->candidates(needs);
  if (only) std::erase_if(models, [&](std::uint32_t model) { return !std::ranges::binary_search(*only, model); });
  return models;
}

std::shared_ptr<const Model> Run::open(std::uint32_t model) {
  const Profile::Timer timer(profile, nullptr);
  std::shared_ptr<const Model> opened = sources->open(model, keeps_models);
  if (plan.labels.empty() || labels_seen.load(std::memory_order_relaxed)) return opened;
  const Topology& topology = opened->topology();
  const auto counts = topology.op_counts();
  const std::scoped_lock lock(seen_mutex);
  for (const Plan::Mention& label : plan.labels) {
    if (topology.count(label.op) > 0) seen_ops.insert(label.op);
  }
  labels_seen =
      std::ranges::all_of(plan.labels, [&](const Plan::Mention& label) { return seen_ops.contains(label.op); });
  // The other types only serve to suggest a name, so some models' will do.
  constexpr int kModelsSampled = 16;
  if (labels_seen || ++sampled > kModelsSampled) return opened;
  for (const Topology::OpCount& entry : counts) seen_ops.insert(entry.op);
  return opened;
}

void Run::fail(std::uint32_t model, const Error& error) {
  if (failed.insert(model).second) observer->failure(sources->path(model), error);
}

}  // namespace onnxql
