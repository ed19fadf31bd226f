#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"
#include "query/statement.h"
#include "storage/model.h"
#include "storage/model_finder.h"

namespace onnxql {

// What another process needs to open a model as this one would.
struct SharedModel {
  std::uint32_t number = 0;
  FoundModel file;
  std::string catalog;      // Empty if the file itself is to be read.
  std::uint64_t bytes = 0;  // With the external data, where a catalog knows it.
};

// The models of a Database, wherever they come from. A model's number is its place here.
class Sources {
 public:
  Sources();
  Sources(const Sources&) = delete;
  Sources& operator=(const Sources&) = delete;
  ~Sources();

  // A model, a folder or a catalog. Fails (kUsage) if there is no such thing. A folder's models are sorted by path.
  void add(const std::string& source);
  void add_bytes(const std::string& path, std::string bytes);

  [[nodiscard]] std::uint32_t size() const;
  [[nodiscard]] const std::string& path(std::uint32_t model) const;
  // Its path below the folder that it was found in, or else its file's name.
  [[nodiscard]] std::string relative_path(std::uint32_t model) const;

  // The models that may pass, ascending. Only a catalog can rule one out unread.
  [[nodiscard]] std::vector<std::uint32_t> candidates(const Prefilter& needs);
  // The op types in the models of catalogs.
  [[nodiscard]] std::vector<OpId> known_operators();
  // Threads may open different models at once. With `keep`, the model stays, and later calls return the same object.
  [[nodiscard]] std::shared_ptr<const Model> open(std::uint32_t model, bool keep);
  // From now on this stands for the model, whatever its file or catalog says. Null undoes that.
  void override_with(std::uint32_t model, std::shared_ptr<const Model> edited);
  // Tells, once, what users should know before they trust an answer, such as that a catalog is out of date.
  void warn(Observer& observer);

  // For whoever writes models.

  // Makes catalogs stand only for files that are as they were indexed. A changed file is from now on a candidate for
  // every statement. `open` reads a catalog's models from their files, and fails for one that is gone.
  void prefer_files();
  // Whether the model came as bytes, so that `path` is only its name.
  [[nodiscard]] bool in_memory(std::uint32_t model) const;
  // Call after writing over the files of these models. Drops what was kept or overridden for them, and brings their
  // entries in catalogs up to date.
  void refresh(std::span<const std::uint32_t> models, int threads, Observer& observer);

  // For clusters.

  // Fails (kUsage) for a model that is in memory.
  [[nodiscard]] SharedModel share(std::uint32_t model) const;
  // Makes these, which ascend, the only models, under their numbers. No other number may be used afterwards.
  void adopt(std::span<const SharedModel> models);

 private:
  struct Entries;
  std::unique_ptr<Entries> entries_;
};

}  // namespace onnxql
