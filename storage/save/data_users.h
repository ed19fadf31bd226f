#pragma once

#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxql {

// The external tensors of a skeleton that lie in one file.
struct DataUse {
  std::set<std::uint64_t> offsets;
  std::uint64_t end = 0;  // Of the last.
};
using DataUses = std::map<std::string, DataUse, std::less<>>;  // By location.
[[nodiscard]] DataUses data_uses(std::string_view skeleton);

// One spelling for a name in a folder: links are followed up to the last part, but not in it.
[[nodiscard]] std::string entry_path(const std::string& path);

// The entry paths of the data files that the model in this file names. None if it is no model.
[[nodiscard]] std::vector<std::string> data_entries_of(const std::string& model_path);

// Which models need which data files, so that only files that none needs are deleted. A location cannot climb, so a
// file's users lie in its folder or above. Each folder is read once. Threads may share this. Paths are entry paths.
class DataUsers {
 public:
  // Whether other processes save to the same folders, and so may come to need a copy that this one has made.
  bool has_rivals = false;

  // Keeps the file for a model that is still being written, until `release`.
  void hold(const std::string& data, const std::string& model);
  void release(const std::string& data);
  // Returns those that it deleted. Of a symlink, only the link is deleted.
  std::vector<std::string> delete_unused(std::span<const std::string> data_files);

 private:
  using NeedsByModel = std::map<std::string, std::set<std::string>>;

  [[nodiscard]] bool is_needed(const std::string& data, NeedsByModel& read_now);
  void read_folder(const std::string& folder, bool any_extension);

  std::mutex mutex_;
  std::multiset<std::string> held_;
  std::map<std::string, std::set<std::string>> users_;  // Models that once needed each file.
  std::set<std::pair<std::string, bool>> folders_read_;
  std::set<std::string> unreadable_;  // Folders with a model that could not be opened, and so may need anything.
};

}  // namespace onnxql
