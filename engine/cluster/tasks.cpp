#include "engine/cluster/tasks.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

namespace onnxql::cluster {

std::vector<Batch> cut_batches(std::span<const std::uint64_t> bytes, std::size_t count) {
  // Even the smallest model takes as long as copying so many bytes.
  constexpr double kBytesPerModel = 1 << 18;
  const auto work = [&](std::uint64_t size) { return static_cast<double>(size) + kBytesPerModel; };
  const double total = std::transform_reduce(bytes.begin(), bytes.end(), 0.0, std::plus(), work);
  std::vector<Batch> batches;
  double before = 0;
  std::size_t last_share = SIZE_MAX;
  for (std::size_t i = 0; i < bytes.size(); before += work(bytes[i++])) {
    // A model goes where its middle lies, so a very large one gets a batch of its own.
    const auto share = static_cast<std::size_t>((before + (work(bytes[i]) / 2)) / total * static_cast<double>(count));
    if (std::exchange(last_share, share) != share) batches.push_back({.begin = i});
    batches.back().end = i + 1;
  }
  return batches;
}

Tasks::~Tasks() {
  if (started_) options_.cluster->stop();
}

std::size_t Tasks::count_for(std::size_t models, Observer& observer) const {
  // Several for each slot, so that a slow one delays little; and small enough that trying one again costs little.
  constexpr std::size_t kPerSlot = 4;
  constexpr std::size_t kUsualModels = 2000;
  const std::size_t slots = options_.cluster->slots();
  if (slots == 0) observer.warning(Error(Error::Stage::kUsage, "the cluster has no workers yet; waiting for one"));
  return std::max({slots * kPerSlot, kPerSlot, models / kUsualModels});
}

void Tasks::start(std::vector<std::string> contents) {
  std::error_code gone;
  head_.folder = std::filesystem::current_path(gone);
  head_.timeout_ms = options_.timeout.count();
  head_.memory_bytes = options_.memory_bytes;
  const std::string head = pack(version()) + pack(head_);
  for (std::string& content : contents) content.insert(0, head);
  left_ = contents.size();
  started_ = true;
  options_.cluster->start(std::move(contents));
}

std::optional<std::string> Tasks::next() {
  if (left_ == 0) return std::nullopt;
  std::optional<std::string> result;
  while (!result) {
    watch::poll();
    result = options_.cluster->next();
  }
  --left_;
  Unpacker unpacker(*result);
  if (auto error = unpacker.take<std::optional<Error>>()) throw std::move(*error);
  return unpacker.take<std::string>();
}

}  // namespace onnxql::cluster
