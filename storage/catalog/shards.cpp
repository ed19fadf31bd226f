#include "storage/catalog/shards.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "storage/model.h"

namespace onnxql {

namespace fs = std::filesystem;

std::string shard_path(const std::string& folder, std::size_t number) {
  const std::string digits = concat("00", number);
  return fs::path(folder) / concat("shard-", digits.substr(digits.size() - 3), ".db");
}

std::vector<std::string> shards_in(const std::string& path) {
  std::vector<std::string> shards;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    // A folder of models stays one, whatever else it holds.
    if (std::error_code dangling; is_model_path(name) || entry->is_directory(dangling)) return {};
    if (name.starts_with("shard-") && name.ends_with(".db")) shards.push_back(entry->path());
  }
  std::ranges::sort(shards);
  return shards;
}

}  // namespace onnxql
