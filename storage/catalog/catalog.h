#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "storage/catalog/sqlite.h"
#include "storage/catalog/tracked_file.h"
#include "storage/model.h"

namespace onnxql {

// A folder that models were indexed from. Its paths end in a slash, or are empty for the folder that they start from.
struct CatalogSource {
  // The folder as it is named now, for a catalog at `catalog_path`.
  static CatalogSource of_folder(const std::string& folder, const std::string& catalog_path);

  std::int64_t id = 0;
  std::string relative;   // From the catalog's folder.
  std::string absolute;   // Without symlinks.
  std::string folder;     // What leads there from the current folder: as it was given, where that still does.
  bool searched = false;  // Otherwise its models were named one by one.
  bool moved = false;     // Since it was indexed.
};

struct CatalogEntry {
  enum class State : std::uint8_t { kCurrent, kChanged, kGone };

  std::int64_t id = 0;
  std::size_t source = 0;  // Its place among the sources.
  std::string path;        // Starts with the source's folder.
  std::string problem;     // Why it could not be read.
  std::vector<TrackedFile> files;
  State state = State::kCurrent;  // As last checked.
  bool restamped = false;         // `files` has newer times than the catalog, for the same content.
  bool of_this_release = true;    // Another release may know other defaults of attributes.
  std::uint64_t fingerprint = 0;
  std::int64_t topology = 0, attributes = 0, skeleton = 0, copies = 0;  // Blobs.
};

// A catalog as it was when it was opened, whatever is indexed meanwhile. Threads may work on different entries at once.
class Catalog : public std::enable_shared_from_this<Catalog> {
 public:
  // A flag for each entry.
  using Selection = std::vector<bool>;

  // Make it with `make_shared`. Fails (kUsage) for a file that is no catalog, is damaged or is of a newer format.
  Catalog(std::string path, std::string_view release);

  [[nodiscard]] const std::string& path() const { return path_; }
  // False if the last indexing was cut short, or still runs.
  [[nodiscard]] bool complete() const { return complete_; }
  [[nodiscard]] std::span<const CatalogSource> sources() const { return sources_; }
  // By source, then by path.
  [[nodiscard]] std::span<const CatalogEntry> entries() const { return entries_; }

  // Compares an entry with its files. They are read only if their times leave it open.
  CatalogEntry::State check(std::size_t entry);
  void check_all(int threads);
  // The model keeps the catalog open. Fails (kModel) for an entry with a problem.
  [[nodiscard]] Model load(std::size_t entry);

  // The op types of all its models.
  [[nodiscard]] std::vector<OpId> operators();
  [[nodiscard]] Selection with_operator(OpId op);
  [[nodiscard]] Selection with_edge(OpId producer, OpId reader);
  // The entries that may have such an operator whose attribute, in effect, is not null and is accepted.
  [[nodiscard]] Selection with_attribute(OpId op, std::string_view name,
                                         const std::function<bool(const Value&)>& accepts);

 private:
  class Lease;
  class EntryColumns;

  [[nodiscard]] std::unique_ptr<sql::Connection> connect() const;
  void read_sources(sql::Connection& connection);
  void read_entries(sql::Connection& connection, std::string_view release);
  void read_blob(std::int64_t id, const std::function<void(std::string_view)>& use);
  [[nodiscard]] std::optional<std::size_t> entry_with_id(std::int64_t id) const;
  [[nodiscard]] Selection select(int kind, OpId op, const std::string& detail,
                                 const std::function<bool(std::string_view)>& accepts);

  std::string path_;
  std::string absolute_path_;
  std::int64_t generation_ = 0;
  bool complete_ = false;
  std::vector<CatalogSource> sources_;
  std::vector<CatalogEntry> entries_;
  std::vector<std::pair<std::int64_t, std::size_t>> by_id_;

  // Connections in a read transaction on the same generation.
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<sql::Connection>> idle_;
  bool may_connect_ = true;
};

}  // namespace onnxql
