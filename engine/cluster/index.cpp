#include "engine/index.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "base/text.h"
#include "engine/cluster/jobs.h"
#include "storage/catalog/format.h"
#include "storage/catalog/shards.h"

namespace onnxql::cluster {
namespace {

namespace fs = std::filesystem;

// A query keeps a few files open for each.
constexpr std::size_t kMostShards = 128;

struct Shard {
  std::string path;
  Batch models;
};

struct Indexed {
  IndexSummary summary;
  std::vector<std::pair<std::string, Error>> failures;
};

std::vector<FoundModel> find_models(std::span<const std::string> sources, Observer& observer) {
  ModelFinder finder;
  std::vector<FoundModel> models;
  for (const std::string& source : sources) {
    if (sql::is_database(source) || !shards_in(source).empty())
      fail_usage(in_quotes(source), " is a catalog, and only models can be indexed");
    const std::vector<FoundModel> found = finder.find(source);
    if (found.empty() && ModelFinder().find(source).empty()) observer.warning(no_models_in(source));
    models.append_range(found);
  }
  return models;
}

// Each shard that still has a model goes on from its first, so that what it holds is not read again. The others are
// deleted.
std::vector<Shard> surviving_shards(const std::string& folder, std::span<const FoundModel> models,
                                    IndexSummary& summary) {
  const auto spelling = [here = fs::current_path()](const std::string& path) {
    return (here / path).lexically_normal().string();
  };
  std::unordered_map<std::string, std::size_t> places;
  for (const FoundModel& model : models) places.emplace(spelling(model.path), places.size());
  std::vector<Shard> shards;
  for (const std::string& path : shards_in(folder)) {
    std::size_t first = models.size();
    std::size_t held = 0;
    for (const auto catalog = open_catalog(path); const CatalogEntry& entry : catalog->entries()) {
      if (const auto place = places.find(spelling(entry.path)); place != places.end())
        first = std::min(first, place->second);
      ++held;
    }
    if (first == models.size() || (!shards.empty() && first <= shards.back().models.begin)) {
      summary.removed += held;
      fs::remove(path);
      continue;
    }
    if (!shards.empty()) shards.back().models.end = first;
    shards.push_back({path, {shards.empty() ? 0 : first, models.size()}});
  }
  return shards;
}

std::vector<Shard> new_shards(const std::string& folder, std::span<const FoundModel> models, std::size_t count) {
  std::vector<std::uint64_t> bytes;
  for (const FoundModel& model : models) bytes.push_back(stamp_of(model.path).value_or(FileStamp()).size);
  std::vector<Shard> shards;
  for (const Batch batch : cut_batches(bytes, std::min(count, kMostShards))) {
    shards.push_back({shard_path(folder, shards.size()), batch});
    // A query then says that indexing is unfinished, even if this shard's task never starts.
    create_catalog_if_absent(shards.back().path);
  }
  return shards;
}

}  // namespace

IndexSummary index(std::span<const std::string> sources, const std::string& folder, const Options& options,
                   Observer& observer) {
  if (sources.empty()) fail_usage("on a cluster, name all the sources that the catalog is to hold");
  std::error_code absent;
  if (fs::exists(folder, absent) && shards_in(folder).empty() && !(fs::is_directory(folder) && fs::is_empty(folder)))
    fail_usage("on a cluster a catalog is a folder of shards, and ", in_quotes(folder), " is something else");
  const std::vector<FoundModel> models = find_models(sources, observer);
  Tasks tasks(options, Job::kIndex);
  const std::size_t count = tasks.count_for(models.size(), observer);
  IndexSummary summary;
  std::vector<Shard> shards = surviving_shards(folder, models, summary);
  if (shards.empty()) shards = new_shards(folder, models, count);
  tasks.uses(folder);
  for (const std::string& source : sources) tasks.uses(source);
  std::vector<std::string> contents;
  for (const Shard& shard : shards) contents.push_back(pack(shard.path) + pack(shard.models.of(models)));
  tasks.start(std::move(contents));
  observer.progress(0, models.size());
  for (const Shard& shard : shards) {
    const auto [part, failures] = unpack<Indexed>(*tasks.next());
    for (const auto& [path, error] : failures) observer.failure(path, error);
    for (const auto field : {&IndexSummary::added, &IndexSummary::changed, &IndexSummary::unchanged,
                             &IndexSummary::removed, &IndexSummary::failed})
      summary.*field += part.*field;
    observer.progress(shard.models.end, models.size());
  }
  return summary;
}

std::string index_shard(Unpacker& task) {
  struct Listener final : Observer {
    void failure(const std::string& path, const Error& error) override { indexed.failures.emplace_back(path, error); }
    Indexed indexed;
  } listener;
  const auto shard = task.take<std::string>();
  listener.indexed.summary = index_only(task.take<std::vector<FoundModel>>(), shard, listener);
  return pack(listener.indexed);
}

}  // namespace onnxql::cluster
