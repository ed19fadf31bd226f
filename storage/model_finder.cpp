#include "storage/model_finder.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>

#include "base/text.h"
#include "base/watch.h"
#include "storage/model.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

std::pair<std::uint64_t, std::uint64_t> identity_of(const std::string& folder) {
  struct stat status{};
  stat(folder.empty() ? "." : folder.c_str(), &status);
  return {status.st_dev, status.st_ino};
}

// macOS keeps a file's extended attributes in such a companion, on disks and in archives that have no room for them.
bool is_apple_double(std::string_view name) { return name.starts_with("._"); }

// Calls `each` with the name and type of a folder's entries. std::filesystem takes as long to split each path into its
// parts as the kernel takes to list it.
std::error_code list(const std::string& folder, const auto& each) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.empty() ? "." : folder.c_str()), closedir);
  while (entries) {
    errno = 0;
    const dirent* entry = readdir(entries.get());  // NOLINT(concurrency-mt-unsafe): no other thread has this stream.
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    using enum fs::file_type;
    const auto type = entry->d_type;
    each(name, type == DT_DIR ? directory : type == DT_LNK ? symlink : type == DT_REG ? regular : unknown);
  }
  return {errno, std::generic_category()};
}

}  // namespace

std::vector<FoundModel> ModelFinder::find(const std::string& source) {
  std::error_code error;
  const fs::file_status status = fs::status(source, error);
  if (error) fail_usage("cannot open ", in_quotes(source), ": ", error.message());
  if (fs::is_directory(status)) return search(source.ends_with('/') ? source : source + '/');
  if (!is_new(source)) return {};
  return {{.path = source, .folder_length = source.rfind('/') + 1}};
}

bool ModelFinder::is_new(const std::string& path) {
  const std::size_t folder_length = path.rfind('/') + 1;
  return seen_.emplace(identity_of(path.substr(0, folder_length)), path.substr(folder_length)).second;
}

Error no_models_in(const std::string& folder) {
  return {Error::Stage::kUsage, concat("the folder ", in_quotes(folder), " holds no .onnx or .onnxtxt file")};
}

std::vector<FoundModel> ModelFinder::search(const std::string& root) {
  std::vector<FoundModel> found;
  std::set<FolderId> visited;
  // Linked folders come last, so that a folder which also has a real place is known by that.
  std::set<std::pair<bool, std::string>> pending{{false, root}};
  while (!pending.empty()) {
    const auto [linked, folder] = std::move(pending.extract(pending.begin()).value());
    const FolderId id = identity_of(folder);
    if (!visited.insert(id).second) continue;
    const std::error_code error = list(folder, [&](std::string_view name, fs::file_type type) {
      watch::tick(32);
      std::error_code dangling;  // Such a link is listed, and fails when it is read.
      std::string path = concat(folder, name);
      if (type == fs::file_type::unknown) type = fs::symlink_status(path, dangling).type();
      const bool link = type == fs::file_type::symlink;
      if (link ? fs::is_directory(path, dangling) : type == fs::file_type::directory) {
        pending.emplace(linked || link, path + '/');
      } else if (is_model_path(name) && !is_apple_double(name) && seen_.emplace(id, name).second) {
        found.push_back({.path = std::move(path), .folder_length = root.size()});
      }
    });
    if (!error || !seen_.emplace(id, "").second) continue;
    const std::string problem = concat("cannot list the folder ", in_quotes(folder), ": ", error.message());
    if (folder == root) fail_usage(problem);
    if (!folder.ends_with("/lost+found/")) found.push_back({folder, root.size(), problem});
  }
  std::ranges::sort(found, {}, &FoundModel::path);
  return found;
}

}  // namespace onnxql
