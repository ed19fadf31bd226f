#pragma once

#include <string>
#include <vector>

// A catalog that a cluster made: a folder of catalogs, shard-000.db and so on, with the models in that order.
namespace onnxql {

[[nodiscard]] std::string shard_path(const std::string& folder, std::size_t number);
// In order. None if `path` is no such folder.
[[nodiscard]] std::vector<std::string> shards_in(const std::string& path);

}  // namespace onnxql
