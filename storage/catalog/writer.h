#pragma once

#include <chrono>
#include <string>
#include <unordered_map>

#include "storage/catalog/catalog.h"
#include "storage/catalog/digest.h"

namespace onnxql {

// Changes a catalog. Work is committed every so often, whole models at a time, so that a kill loses little and readers
// see it. A writer that is destroyed before `finish` drops what is not committed. Failures are of the stage kModel.
class CatalogWriter {
 public:
  // Changes nothing in a file that is no catalog of this format.
  CatalogWriter(const std::string& path, std::string release);

  // Adds the source, or with an id updates it. Returns its id.
  std::int64_t put_source(const CatalogSource& source);
  // Adds a model, in place of any at that path below the source.
  void put(std::int64_t source, std::string_view path, const ModelDigest& digest);
  void restamp(std::int64_t source, std::string_view path, std::span<const TrackedFile> files);
  void remove(std::int64_t source, std::string_view path);
  // If it has no models left.
  void remove_source(std::int64_t source);

  void set_complete(bool complete);
  void commit();
  // Also frees what no model needs any more.
  void finish();

 private:
  void begin();
  [[nodiscard]] std::optional<std::int64_t> model_at(std::int64_t source, std::string_view path);
  void put_files(std::int64_t model, std::span<const TrackedFile> files);
  std::optional<std::int64_t> put_blob(std::string_view bytes);
  std::int64_t id_of(const Feature& feature);

  sql::Connection connection_;
  std::string release_;
  std::optional<std::chrono::steady_clock::time_point> begun_;
  std::chrono::milliseconds commit_interval_{20};  // It grows, so that a short run keeps its work too.
  std::int64_t generation_ = 0;
  bool has_garbage_ = false;
  std::unordered_map<Feature, std::int64_t, FeatureHash> feature_ids_;
};

}  // namespace onnxql
