#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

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

 private:
  using FolderId = std::pair<std::uint64_t, std::uint64_t>;

  [[nodiscard]] std::vector<FoundModel> search(const std::string& root);

  std::set<std::pair<FolderId, std::string>> seen_;
};

}  // namespace onnxql
