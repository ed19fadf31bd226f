#include "storage/save/data_users.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "onnxql/error.h"
#include "storage/external_data.h"
#include "storage/model.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

std::vector<DataFile> data_files_of(const std::string& model_path) {
  std::vector<DataFile> files;
  try {
    const Model model = load_model(model_path);
    for (const auto& [location, use] : data_uses(*model.details().skeleton))
      files.push_back(DataFile::locate(model_path, location));
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
  }
  return files;
}

// A model needs both a link and what it points to, even where this program would refuse to follow it.
std::set<std::string> needs_of(const std::string& model_path) {
  std::set<std::string> needs;
  std::error_code error;
  for (const DataFile& file : data_files_of(model_path)) {
    if (!file.path.empty()) needs.insert({entry_path(file.path), fs::canonical(file.path, error)});
  }
  return needs;
}

}  // namespace

DataUses data_uses(std::string_view skeleton) {
  DataUses uses;
  if (!skeleton.contains("location")) return uses;  // The key that every external tensor has.
  for_each_tensor(skeleton, [&](std::string_view tensor) {
    const auto data = ExternalData::of(tensor);
    if (!data) return;
    DataUse& use = uses[std::string(data->location)];
    use.offsets.insert(data->offset);
    use.end = std::max({use.end, data->offset, data->offset + data->length});
  });
  return uses;
}

std::string entry_path(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path folder = fs::weakly_canonical(absolute.parent_path(), error);
  return error ? absolute : folder / absolute.filename();
}

std::vector<std::string> data_entries_of(const std::string& model_path) {
  std::vector<std::string> entries;
  if (!stamp_of(model_path)) return entries;
  for (const DataFile& file : data_files_of(model_path)) {
    if (file.state == DataFile::State::kPresent) entries.push_back(entry_path(file.path));
  }
  return entries;
}

void DataUsers::hold(const std::string& data, const std::string& model) {
  const std::scoped_lock lock(mutex_);
  held_.insert(data);
  users_[data].insert(model);
}

void DataUsers::release(const std::string& data) {
  const std::scoped_lock lock(mutex_);
  held_.extract(data);
}

void DataUsers::read_folder(const std::string& folder, bool any_extension) {
  if (!folders_read_.emplace(folder, any_extension).second) return;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string path = entry->path();
    if (!(any_extension || is_model_path(path)) || !stamp_of(path)) continue;
    if (any_extension && is_model_path(path) && access(path.c_str(), R_OK) != 0) unreadable_.insert(folder);
    for (const std::string& data : needs_of(path)) users_[data].insert(path);
  }
}

bool DataUsers::is_needed(const std::string& data, NeedsByModel& read_now) {
  if (held_.contains(data)) return true;
  for (std::set<std::string>& users = users_[data]; !users.empty(); users.erase(users.begin())) {
    const auto [model, added] = read_now.try_emplace(*users.begin());
    if (added) model->second = needs_of(model->first);
    if (model->second.contains(data)) return true;
  }
  return false;
}

std::vector<std::string> DataUsers::delete_unused(std::span<const std::string> data_files) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> deleted;
  NeedsByModel read_now;
  for (const std::string& data : data_files) {
    if (is_model_path(data) || is_needed(data, read_now)) continue;
    fs::path folder = fs::path(data).parent_path();
    read_folder(folder, true);
    if (unreadable_.contains(folder)) continue;
    while (folder.has_relative_path()) {
      folder = folder.parent_path();
      read_folder(folder, false);
    }
    if (!is_needed(data, read_now) && unlink(data.c_str()) == 0) deleted.push_back(data);
  }
  return deleted;
}

}  // namespace onnxql
