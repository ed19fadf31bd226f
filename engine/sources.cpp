#include "engine/sources.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <unordered_map>

#include "base/parallel.h"
#include "base/text.h"
#include "engine/catalog_source.h"
#include "engine/index.h"
#include "storage/catalog/shards.h"

namespace onnxql {
namespace {

struct OpenCatalog {
  std::shared_ptr<Catalog> catalog;
  StalenessWatch staleness;
};

struct Entry {
  [[nodiscard]] const CatalogEntry& indexed() const { return home->catalog->entries()[place]; }

  FoundModel file;
  std::optional<Store> bytes;
  OpenCatalog* home = nullptr;  // Null if no catalog stands for it.
  std::size_t place = 0;        // Among the catalog's entries.
  std::shared_ptr<const Model> kept;
  std::shared_ptr<const Model> edited;
};

std::unordered_map<std::string_view, std::size_t> places_by_path(const Catalog& catalog) {
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::size_t place = 0; place < catalog.entries().size(); ++place)
    places.emplace(catalog.entries()[place].path, place);
  return places;
}

}  // namespace

struct Sources::Entries {
  [[nodiscard]] Entry& at(std::uint32_t model) { return models.at(model - first); }

  void add_catalog(const std::string& path) {
    OpenCatalog& home = catalogs.emplace_back(open_catalog(path));
    const Catalog& catalog = *home.catalog;
    const bool alone = models.empty();
    models.reserve(alone ? catalog.entries().size() : 0);
    for (std::size_t place = 0; place < catalog.entries().size(); ++place) {
      const CatalogEntry& entry = catalog.entries()[place];
      // Paths at which no file is any more may have held different models.
      if (!alone && !finder.is_new(entry.path) && stamp_of(entry.path)) continue;
      models.push_back(
          {.file = {entry.path, catalog.sources()[entry.source].folder.size()}, .home = &home, .place = place});
    }
    if (alone) unlisted = models.size();
  }

  [[nodiscard]] Model load(const Entry& entry) const {
    if (entry.bytes) return load_model_from_memory(entry.file.path, *entry.bytes);
    if (entry.home != nullptr && !files_preferred) return entry.home->catalog->load(entry.place);
    if (!entry.file.problem.empty()) fail_model(entry.file.problem);
    return load_model(entry.file.path);
  }

  // Makes the models of a catalog follow its file as it is now.
  void reopen(OpenCatalog& home) {
    const auto fresh = open_catalog(home.catalog->path());
    const auto places = places_by_path(*fresh);
    for (Entry& entry : models) {
      if (entry.home != &home) continue;
      const auto place = places.find(entry.file.path);
      entry.kept = nullptr;
      entry.home = place == places.end() ? nullptr : &home;
      entry.place = place == places.end() ? 0 : place->second;
    }
    home.catalog = fresh;
  }

  std::vector<Entry> models;
  std::uint32_t first = 0;  // The number of the first of them.
  std::deque<OpenCatalog> catalogs;
  ModelFinder finder;
  std::size_t unlisted = 0;  // So many first models are unknown to the finder: most catalogs are opened alone.
  bool files_preferred = false;
  std::vector<Error> warnings;
};

Sources::Sources() : entries_(std::make_unique<Entries>()) {}
Sources::~Sources() = default;

void Sources::add(const std::string& source) {
  Entries& all = *entries_;
  for (; all.unlisted > 0; --all.unlisted) all.finder.is_new(all.models[all.unlisted - 1].file.path);
  if (sql::is_database(source)) {
    const auto is_source = [&](const OpenCatalog& open) {
      std::error_code error;
      return std::filesystem::equivalent(open.catalog->path(), source, error);
    };
    if (std::ranges::none_of(all.catalogs, is_source)) all.add_catalog(source);
    return;
  }
  if (const std::vector<std::string> shards = shards_in(source); !shards.empty()) {
    for (const std::string& shard : shards) add(shard);
    return;
  }
  std::vector<FoundModel> found = all.finder.find(source);
  if (found.empty() && ModelFinder().find(source).empty()) all.warnings.push_back(no_models_in(source));
  for (FoundModel& file : found) all.models.push_back({.file = std::move(file)});
}

void Sources::add_bytes(const std::string& path, std::string bytes) {
  entries_->models.push_back(
      {.file = {.path = path, .folder_length = path.rfind('/') + 1}, .bytes = Store::of_memory(std::move(bytes))});
}

std::uint32_t Sources::size() const { return entries_->first + static_cast<std::uint32_t>(entries_->models.size()); }

const std::string& Sources::path(std::uint32_t model) const { return entries_->at(model).file.path; }

std::string Sources::relative_path(std::uint32_t model) const {
  return path(model).substr(entries_->at(model).file.folder_length);
}

std::vector<std::uint32_t> Sources::candidates(const Prefilter& needs) {
  std::vector<std::uint32_t> passing;
  const OpenCatalog* asked = nullptr;
  Catalog::Selection selection;
  for (std::uint32_t model = entries_->first; model < size(); ++model) {
    const Entry& entry = entries_->at(model);
    // A model that could not be read passes, so that its failure is told.
    if (entry.home != nullptr && !entry.edited && entry.indexed().problem.empty() &&
        (!entries_->files_preferred || entry.indexed().state == CatalogEntry::State::kCurrent)) {
      if (std::exchange(asked, entry.home) != entry.home) selection = select_entries(*entry.home->catalog, needs);
      if (!selection[entry.place]) continue;
    }
    passing.push_back(model);
  }
  return passing;
}

std::vector<OpId> Sources::known_operators() {
  std::vector<OpId> ops;
  for (const OpenCatalog& open : entries_->catalogs) ops.append_range(open.catalog->operators());
  return ops;
}

std::shared_ptr<const Model> Sources::open(std::uint32_t model, bool keep) {
  Entry& entry = entries_->at(model);
  if (entry.edited) return entry.edited;
  if (entry.kept) return entry.kept;
  auto opened = std::make_shared<const Model>(entries_->load(entry));
  if (keep) entry.kept = opened;
  return opened;
}

void Sources::override_with(std::uint32_t model, std::shared_ptr<const Model> edited) {
  entries_->at(model).edited = std::move(edited);
}

void Sources::warn(Observer& observer) {
  for (const Error& warning : std::exchange(entries_->warnings, {})) observer.warning(warning);
  for (OpenCatalog& open : entries_->catalogs) {
    if (const auto warning = open.staleness.look(*open.catalog)) observer.warning(*warning);
  }
}

void Sources::prefer_files() {
  for (const OpenCatalog& open : entries_->catalogs) open.catalog->check_all(available_cores());
  entries_->files_preferred = true;
  for (Entry& entry : entries_->models) {
    if (entry.kept && entry.kept->lazy_columns() != nullptr) entry.kept = nullptr;
  }
}

bool Sources::in_memory(std::uint32_t model) const { return entries_->at(model).bytes.has_value(); }

void Sources::refresh(std::span<const std::uint32_t> models, int threads, Observer& observer) {
  for (const std::uint32_t model : models) {
    entries_->at(model).kept = nullptr;
    entries_->at(model).edited = nullptr;
  }
  if (models.empty()) return;
  for (OpenCatalog& open : entries_->catalogs) {
    try {
      // Whatever has changed, since a written file may stand in several catalogs, or under several names.
      open.catalog->check_all(threads);
      std::vector<std::size_t> changed;
      for (std::size_t place = 0; place < open.catalog->entries().size(); ++place) {
        if (open.catalog->entries()[place].state == CatalogEntry::State::kChanged) changed.push_back(place);
      }
      if (changed.empty()) continue;
      reindex_entries(*open.catalog, changed, threads);
      entries_->reopen(open);
    } catch (const Error& error) {
      if (error.stage == Error::Stage::kStopped) throw;
      observer.failure(open.catalog->path(), Error(Error::Stage::kModel, "was not refreshed: " + error.message));
    }
  }
}

SharedModel Sources::share(std::uint32_t model) const {
  const Entry& entry = entries_->at(model);
  if (entry.bytes || entry.edited)
    fail_usage(in_quotes(entry.file.path), " is in memory, and the workers of a cluster read only files");
  SharedModel shared{.number = model, .file = entry.file};
  if (entry.home == nullptr) {
    shared.bytes = stamp_of(entry.file.path).value_or(FileStamp()).size;
    return shared;
  }
  if (!entries_->files_preferred) shared.catalog = entry.home->catalog->path();
  for (const TrackedFile& file : entry.indexed().files) shared.bytes += file.stamp.value_or(FileStamp()).size;
  return shared;
}

void Sources::adopt(std::span<const SharedModel> models) {
  Entries& all = *entries_ = {};
  all.first = models.front().number;
  all.models.resize(models.back().number - all.first + 1);
  std::unordered_map<std::string_view, std::size_t> places;
  for (const SharedModel& shared : models) {
    Entry& entry = all.at(shared.number) = {.file = shared.file};
    if (shared.catalog.empty()) continue;
    if (all.catalogs.empty() || all.catalogs.back().catalog->path() != shared.catalog)
      places = places_by_path(*all.catalogs.emplace_back(open_catalog(shared.catalog)).catalog);
    if (const auto place = places.find(shared.file.path); place != places.end()) {
      entry.home = &all.catalogs.back();
      entry.place = place->second;
    }
  }
}

}  // namespace onnxql
