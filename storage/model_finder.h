#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "onnxql/error.h"

namespace onnxql {

struct FoundModel {
  std::string path;
  std::size_t folder_length = 0;  // Of the start of `path` that names the folder it was found in, with its slash.
  std::string problem;            // If set, `path` is a folder that could not be listed.
};

// Lists model files, each once however often and by whichever way its folder is reached. A symlink to a file is a
// model of its own: it has its own name, and may have its own external data.
class ModelFinder {
 public:
  // The file itself, or a folder's models to any depth, sorted by path. Fails (kUsage) if there is no such thing.
  [[nodiscard]] std::vector<FoundModel> find(const std::string& source);
  // `root` ends in a slash, or is empty for the current folder.
  [[nodiscard]] std::vector<FoundModel> search(const std::string& root);
  // Counts a file as listed, and returns whether it was not before.
  bool is_new(const std::string& path);

 private:
  using FolderId = std::pair<std::uint64_t, std::uint64_t>;

  std::set<std::pair<FolderId, std::string>> seen_;
};

// The warning for a folder in which nothing was found.
[[nodiscard]] Error no_models_in(const std::string& folder);

}  // namespace onnxql
