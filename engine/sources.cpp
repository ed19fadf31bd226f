#include "engine/sources.h"

#include <numeric>

#include "base/text.h"
#include "storage/model_finder.h"

namespace onnxql {
namespace {

struct Entry {
  FoundModel file;
  std::optional<Store> bytes;
  std::shared_ptr<const Model> kept;
  std::shared_ptr<const Model> edited;
};

}  // namespace

struct Sources::Entries {
  std::vector<Entry> models;
  ModelFinder finder;
  std::vector<std::string> warnings;
};

Sources::Sources() : entries_(std::make_unique<Entries>()) {}
Sources::~Sources() = default;

void Sources::add(const std::string& source) {
  std::vector<FoundModel> found = entries_->finder.find(source);
  if (found.empty() && ModelFinder().find(source).empty())
    entries_->warnings.push_back(concat("the folder ", in_quotes(source), " holds no .onnx or .onnxtxt file"));
  for (FoundModel& file : found) entries_->models.push_back({.file = std::move(file)});
}

void Sources::add_bytes(const std::string& path, std::string bytes) {
  entries_->models.push_back(
      {.file = {.path = path, .folder_length = path.rfind('/') + 1}, .bytes = Store::of_memory(std::move(bytes))});
}

std::uint32_t Sources::size() const { return static_cast<std::uint32_t>(entries_->models.size()); }

const std::string& Sources::path(std::uint32_t model) const { return entries_->models.at(model).file.path; }

std::string Sources::relative_path(std::uint32_t model) const {
  return path(model).substr(entries_->models[model].file.folder_length);
}

// NOLINTNEXTLINE(readability-make-member-function-const)
std::vector<std::uint32_t> Sources::candidates(const Prefilter& /*needs*/) {
  std::vector<std::uint32_t> all(size());
  std::ranges::iota(all, 0U);
  return all;
}

std::shared_ptr<const Model> Sources::open(std::uint32_t model, bool keep) {
  Entry& entry = entries_->models.at(model);
  if (entry.edited) return entry.edited;
  if (entry.kept) return entry.kept;
  if (!entry.file.problem.empty()) fail_model(entry.file.problem);
  auto opened = std::make_shared<const Model>(entry.bytes ? load_model_from_memory(entry.file.path, *entry.bytes)
                                                          : load_model(entry.file.path));
  if (keep) entry.kept = opened;
  return opened;
}

void Sources::override_with(std::uint32_t model, std::shared_ptr<const Model> edited) {
  entries_->models.at(model).edited = std::move(edited);
}

void Sources::warn(Observer& observer) {
  for (std::string& text : std::exchange(entries_->warnings, {}))
    observer.warning(Error(Error::Stage::kUsage, std::move(text)));
}

void Sources::prefer_files() {}

bool Sources::in_memory(std::uint32_t model) const { return entries_->models.at(model).bytes.has_value(); }

void Sources::refresh(std::span<const std::uint32_t> models, int /*threads*/, Observer& /*observer*/) {
  for (const std::uint32_t model : models)
    entries_->models.at(model).kept = entries_->models.at(model).edited = nullptr;
}

}  // namespace onnxql
