#include "engine/index.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_set>

#include "base/parallel.h"
#include "base/text.h"
#include "engine/cluster/jobs.h"
#include "engine/database_state.h"
#include "onnxql/catalog.h"
#include "storage/catalog/format.h"
#include "storage/catalog/writer.h"
#include "storage/model_finder.h"

namespace onnxql {
namespace {

using State = CatalogEntry::State;

bool is_folder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path.empty() ? "." : path, error);
}

bool is_there(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(path, error));
}

std::string with_slash(const std::string& folder) { return folder.ends_with('/') ? folder : folder + '/'; }

std::string_view below_source(const Catalog& catalog, const CatalogEntry& entry) {
  return std::string_view(entry.path).substr(catalog.sources()[entry.source].folder.size());
}

// A file to read.
struct Job {
  std::int64_t source;
  FoundModel file;
};

void write_digests(CatalogWriter& writer, std::span<const Job> jobs, int threads,
                   const std::function<void(std::size_t, const ModelDigest&)>& written) {
  const auto digest_job = [&](std::size_t i, int /*worker*/) -> Continuation {
    watch::poll();
    const FoundModel& file = jobs[i].file;
    ModelDigest digest = ModelDigest::of(file.path);
    if (!file.problem.empty()) digest.problem = file.problem;
    return [&, i, digest = std::move(digest)] {
      writer.put(jobs[i].source, std::string_view(jobs[i].file.path).substr(jobs[i].file.folder_length), digest);
      written(i, digest);
      return true;
    };
  };
  for_each_in_order(jobs.size(), threads, digest_job);
}

// One call of `index`.
class Indexing {
 public:
  Indexing(std::string path, const IndexOptions& how, Observer& observer)
      : path_(std::move(path)), how_(how), observer_(observer) {}

  IndexSummary run(std::span<const std::string> sources, int threads) {
    for (const std::string& source : sources) name(source);
    if (!sources.empty()) create_catalog_if_absent(path_);
    return update(threads);
  }

  IndexSummary run(std::span<const FoundModel> models) {
    for (const auto& [path, folder_length, problem] : models)
      named_folder(path.substr(0, folder_length)).files.push_back(path.substr(folder_length));
    return update(1);
  }

 private:
  IndexSummary update(int threads) {
    CatalogWriter& writer = writer_.emplace(path_, std::string(version()));
    {
      // Closed before the long part, since an open snapshot keeps the write-ahead log from being reused.
      const auto catalog = open_catalog(path_);
      catalog->check_all(threads);
      plan(*catalog);
    }
    writer.commit();
    observer_.progress(0, jobs_.size());
    write_digests(writer, jobs_, threads, [&](std::size_t job, const ModelDigest& digest) {
      ++(!digest.problem.empty() ? summary_.failed : replaces_[job] ? summary_.changed : summary_.added);
      if (!digest.problem.empty()) observer_.failure(jobs_[job].file.path, Error(Error::Stage::kModel, digest.problem));
      observer_.progress(job + 1, jobs_.size());
    });
    writer.set_complete(true);
    writer.finish();
    return summary_;
  }

  struct Folder {
    CatalogSource source;
    std::size_t turn = 0;  // Among the folders that this call names.
    bool named = false;
    std::vector<std::string> files;                           // Named one by one.
    std::map<std::string_view, const CatalogEntry*> entries;  // Those that no file is found for yet.
  };

  Folder& named_folder(const std::string& given) {
    const auto [known, added] = by_given_.try_emplace(given);
    if (!added) return *known->second;
    CatalogSource source = CatalogSource::of_folder(given, path_);
    known->second = &folders_.try_emplace(source.absolute, source, folders_.size(), true).first->second;
    return *known->second;
  }

  void name(const std::string& source) {
    if (is_folder(source)) {
      named_folder(with_slash(source)).source.searched = true;
      return;
    }
    std::ignore = ModelFinder().find(source);  // Fails if there is no such file.
    if (sql::is_database(source)) {
      throw Error(Error::Stage::kUsage, concat(in_quotes(source), " is a catalog, and only models can be indexed"), {},
                  "to bring it up to date, name it with --db; a query takes several catalogs at once");
    }
    const std::string folder = source.substr(0, source.rfind('/') + 1);
    named_folder(folder).files.push_back(source.substr(folder.size()));
  }

  void remember(const Catalog& catalog) {
    for (const CatalogSource& source : catalog.sources()) {
      Folder& folder = folders_.try_emplace(source.absolute, source).first->second;
      folder.source.id = source.id;
      folder.source.searched |= source.searched && !how_.only;
    }
    for (const CatalogEntry& entry : catalog.entries()) {
      const CatalogSource& source = catalog.sources()[entry.source];
      Folder& folder = folders_.at(source.absolute);
      const std::string_view below = below_source(catalog, entry);
      if (source.id != folder.source.id) {  // Two folders have become one.
        writer_->remove(source.id, below);
        continue;
      }
      folder.entries.emplace(below, &entry);
      const bool searching_finds_it = folder.source.searched && (is_model_path(below) || below.ends_with('/'));
      if (!how_.only && !searching_finds_it && entry.state != State::kGone && is_there(entry.path))
        folder.files.emplace_back(below);
    }
  }

  void plan(const Catalog& catalog) {
    writer_->set_complete(false);
    remember(catalog);
    std::vector<Folder*> in_turn;
    for (auto& [absolute, folder] : folders_) in_turn.push_back(&folder);
    std::ranges::sort(in_turn, {}, &Folder::turn);
    for (Folder* folder : in_turn) {
      if (is_folder(folder->source.absolute)) folder->source.id = writer_->put_source(folder->source);
    }
    ModelFinder finder;
    // In the order of paths, so that a model belongs to the outermost folder that holds it.
    for (auto& [absolute, folder] : folders_) {
      if (is_folder(absolute) && (folder.named || !how_.only)) match_files(folder, finder);
    }
    for (auto& [absolute, folder] : folders_) drop_unmatched(folder);
  }

  void match_files(Folder& folder, ModelFinder& finder) {
    const std::string& prefix = folder.source.folder;
    std::vector<FoundModel> found = folder.source.searched ? finder.search(prefix) : std::vector<FoundModel>();
    if (found.empty() && folder.named && folder.source.searched && ModelFinder().search(prefix).empty())
      observer_.warning(no_models_in(prefix));
    for (const std::string& file : folder.files) {
      if (finder.is_new(prefix + file)) found.push_back({.path = prefix + file, .folder_length = prefix.size()});
    }
    for (FoundModel& file : found) {
      const std::string_view below = std::string_view(file.path).substr(prefix.size());
      const auto known = folder.entries.extract(below);
      const CatalogEntry* entry = known ? known.mapped() : nullptr;
      // A failure is tried again, since its cause may lie outside the file.
      if (entry != nullptr && entry->state == State::kCurrent && entry->problem.empty() && entry->of_this_release) {
        if (entry->restamped) writer_->restamp(folder.source.id, below, entry->files);
        ++summary_.unchanged;
        continue;
      }
      if (entry == nullptr) arrivals_.emplace(below, file.path);
      replaces_.push_back(entry != nullptr && entry->problem.empty());
      jobs_.push_back({folder.source.id, std::move(file)});
    }
  }

  // Whether a new file is this entry's model at another place.
  [[nodiscard]] bool has_arrived(std::string_view below, const CatalogEntry& entry) const {
    const auto [first, last] = arrivals_.equal_range(below);
    return std::any_of(first, last, [&](const auto& arrival) {
      return !entry.problem.empty() || fingerprint_of(arrival.second) == entry.fingerprint;
    });
  }

  void drop_unmatched(const Folder& folder) {
    const bool away = !how_.only && !is_folder(folder.source.absolute);
    std::size_t kept = 0;
    for (const auto& [below, entry] : folder.entries) {
      if (away && !has_arrived(below, *entry)) {
        ++kept;
      } else {
        writer_->remove(folder.source.id, below);
        ++summary_.removed;
      }
    }
    if (!folder.named && (away || how_.only || (!folder.source.searched && folder.files.empty())))
      writer_->remove_source(folder.source.id);
    if (kept == 0) return;
    summary_.unchanged += kept;
    observer_.warning(Error(Error::Stage::kUsage,
                            concat("the folder ", in_quotes(folder.source.folder), " is gone; the catalog keeps its ",
                                   counted(kept, "model")),
                            {}, "--only forgets every source that is not named"));
  }

  std::string path_;
  const IndexOptions& how_;
  Observer& observer_;
  std::map<std::string, Folder> folders_;  // By absolute path.
  std::map<std::string, Folder*> by_given_;
  std::multimap<std::string, std::string, std::less<>> arrivals_;  // New files, by their path below their folder.
  std::optional<CatalogWriter> writer_;
  std::vector<Job> jobs_;
  std::vector<bool> replaces_;  // For each job.
  IndexSummary summary_;
};

}  // namespace

std::shared_ptr<Catalog> open_catalog(const std::string& path) { return std::make_shared<Catalog>(path, version()); }

std::vector<std::string> unindexed_models(const Catalog& catalog) {
  std::unordered_set<std::string_view> indexed(catalog.entries().size());
  for (const CatalogEntry& entry : catalog.entries()) indexed.insert(entry.path);
  std::map<std::string_view, const CatalogSource*> outermost_first;
  for (const CatalogSource& source : catalog.sources()) {
    if (source.searched && is_folder(source.folder)) outermost_first.emplace(source.absolute, &source);
  }
  ModelFinder finder;
  std::vector<std::string> paths;
  for (const auto& [absolute, source] : outermost_first) {
    for (FoundModel& file : finder.search(source->folder)) {
      if (!indexed.contains(file.path)) paths.push_back(std::move(file.path));
    }
  }
  return paths;
}

void reindex_entries(const Catalog& catalog, std::span<const std::size_t> entries, int threads) {
  std::vector<Job> jobs;
  for (const std::size_t entry : entries) {
    const CatalogSource& source = catalog.sources()[catalog.entries()[entry].source];
    jobs.push_back({source.id, {.path = catalog.entries()[entry].path, .folder_length = source.folder.size()}});
  }
  CatalogWriter writer(catalog.path(), std::string(version()));
  write_digests(writer, jobs, threads, [](std::size_t, const ModelDigest&) {});
  writer.finish();
}

IndexSummary index(std::span<const std::string> sources, const std::string& catalog, const IndexOptions& how,
                   const Options& options, Observer& observer) {
  if (how.only && sources.empty()) fail_usage("--only needs the sources to keep");
  const Database::State settings(options);
  const watch::Scope scope(settings.watch(), watch::current());
  if (options.cluster != nullptr) return cluster::index(sources, catalog, options, observer);
  return Indexing(catalog, how, observer).run(sources, settings.threads());
}

IndexSummary index_only(std::span<const FoundModel> models, const std::string& catalog, Observer& observer) {
  const IndexOptions how{.only = true};
  return Indexing(catalog, how, observer).run(models);
}

Table catalog_status(const std::string& catalog, const Options& options) {
  const Database::State settings(options);
  const watch::Scope scope(settings.watch(), watch::current());
  const auto opened = open_catalog(catalog);
  opened->check_all(settings.threads());
  Table table{.columns = {"path", "state", "reason"}};
  const auto add = [&](std::string_view path, std::string_view state, Value reason = {}) {
    table.rows.push_back({Value::string(path), Value::string(state), std::move(reason)});
  };
  for (const CatalogEntry& entry : opened->entries()) {
    if (entry.state != State::kCurrent) {
      add(entry.path, entry.state == State::kGone ? "gone" : "changed");
    } else if (!entry.problem.empty()) {
      add(entry.path, "failed", Value::string(entry.problem));
    }
  }
  for (const std::string& path : unindexed_models(*opened)) add(path, "new");
  return table;
}

}  // namespace onnxql
