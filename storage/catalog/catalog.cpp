#include "storage/catalog/catalog.h"

#include <algorithm>
#include <filesystem>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/watch.h"
#include "storage/catalog/bytes.h"
#include "storage/catalog/columns.h"
#include "storage/catalog/digest.h"
#include "storage/catalog/format.h"
#include "storage/soundness.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;
using State = CatalogEntry::State;

std::string as_folder(const fs::path& path) {
  const std::string text = path.lexically_normal();
  return text == "." || text == "./" || text.empty() ? "" : text.ends_with('/') ? text : text + '/';
}

// Of what exists of the path, symlinks are resolved.
fs::path real(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path.empty() ? "." : path, error);
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  return error ? absolute : resolved;
}

std::int64_t generation_of(sql::Connection& connection) {
  return connection.run("SELECT generation FROM state").value_or(0);
}

bool holds_any_model(sql::Connection& connection, std::int64_t source, const fs::path& folder) {
  for (auto rows = connection.rows("SELECT path FROM model WHERE source = ?", source); rows.next();) {
    if (stamp_of(folder / rows.bytes(0))) return true;
  }
  return false;
}

}  // namespace

CatalogSource CatalogSource::of_folder(const std::string& folder, const std::string& catalog_path) {
  const fs::path absolute = real(folder);
  return {.relative = as_folder(absolute.lexically_relative(real(catalog_path).parent_path())),
          .absolute = as_folder(absolute),
          .folder = folder};
}

// A connection for one thread while it lives.
class Catalog::Lease {
 public:
  explicit Lease(Catalog& catalog) : catalog_(catalog) {
    std::unique_lock lock(catalog.mutex_);
    if (catalog.idle_.empty() && catalog.may_connect_) {
      connection_ = another();
      catalog.may_connect_ = connection_ != nullptr;
      if (connection_) return;
    }
    while (!catalog.returned_.wait_for(lock, watch::kPollInterval, [&] { return !catalog.idle_.empty(); }))
      watch::poll();
    connection_ = std::move(catalog.idle_.back());
    catalog.idle_.pop_back();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(catalog_.mutex_);
    catalog_.idle_.push_back(std::move(connection_));
    catalog_.returned_.notify_one();
  }

  sql::Connection* operator->() const { return connection_.get(); }

 private:
  // Null if the file has changed or gone. The connections that there are still see it as it was.
  [[nodiscard]] std::unique_ptr<sql::Connection> another() const {
    try {
      if (real(catalog_.path_) != catalog_.absolute_path_) return nullptr;
      auto connection = catalog_.connect();
      return generation_of(*connection) == catalog_.generation_ ? std::move(connection) : nullptr;
    } catch (const Error&) {
      return nullptr;
    }
  }

  Catalog& catalog_;
  std::unique_ptr<sql::Connection> connection_;
};

class Catalog::EntryColumns final : public LazyColumns {
 public:
  EntryColumns(std::shared_ptr<Catalog> catalog, std::size_t entry) : catalog_(std::move(catalog)), entry_(entry) {}

  std::string skeleton() override {
    std::string bytes;
    catalog_->read_blob(entry().skeleton, [&](std::string_view blob) { bytes = decompress(blob); });
    return bytes;
  }

  AttributeColumn attributes(std::size_t vertices) override {
    AttributeColumn column;
    catalog_->read_blob(entry().attributes, [&](std::string_view blob) { column = decode_attributes(blob, vertices); });
    return column;
  }

  std::optional<Store> external_copy(std::string_view location, std::uint64_t offset, std::uint64_t size) override {
    if (entry().copies != 0 && copies_.empty())
      catalog_->read_blob(entry().copies, [&](std::string_view blob) { copies_ = decode_copies(decompress(blob)); });
    const auto copy = copies_.find({std::string(location), offset});
    if (copy != copies_.end() && copy->second.size() >= size) return Store::of_memory(copy->second);
    // Comparing only the model and this file keeps a model with a file for each tensor linear.
    const auto is_as_indexed = [&](std::string_view wanted) {
      const TrackedFile* file = tracked(wanted);
      return file == nullptr || *file == TrackedFile::look_at(entry().path, file->location);
    };
    if (is_as_indexed("") && is_as_indexed(location)) return std::nullopt;
    const State state = catalog_->check(entry_);
    if (state == State::kCurrent) return std::nullopt;
    fail_model("the catalog holds no large weights, and ", in_quotes(entry().path),
               state == State::kGone ? " is gone" : " or its external data has changed since it was indexed");
  }

  DataFileStatus data_file(std::string_view location) override {
    const TrackedFile* file = location.empty() ? nullptr : tracked(location);
    if (file == nullptr) return {DataFile::State::kEscaping};
    return file->stamp ? DataFileStatus{DataFile::State::kPresent, file->stamp->size} : DataFileStatus();
  }

 private:
  [[nodiscard]] const CatalogEntry& entry() const { return catalog_->entries_[entry_]; }
  [[nodiscard]] const TrackedFile* tracked(std::string_view location) const {
    const auto file = std::ranges::lower_bound(entry().files, location, {}, &TrackedFile::location);
    return file == entry().files.end() || file->location != location ? nullptr : &*file;
  }

  std::shared_ptr<Catalog> catalog_;
  std::size_t entry_;
  ExternalCopies copies_;
};

Catalog::Catalog(std::string path, std::string_view release) : path_(std::move(path)), absolute_path_(real(path_)) {
  require_database(path_);
  sql::Connection& connection = *idle_.emplace_back(connect());
  check_catalog_format(connection, path_);
  generation_ = generation_of(connection);
  complete_ = connection.run("SELECT complete FROM state") == 1;
  read_sources(connection);
  read_entries(connection, release);
}

std::unique_ptr<sql::Connection> Catalog::connect() const {
  auto connection = std::make_unique<sql::Connection>(path_, sql::Connection::Mode::kRead, Error::Stage::kUsage);
  // Most pages are read once, so a cache that stays in the processor's own is the fastest.
  connection->execute("PRAGMA query_only = 1; PRAGMA cache_size = 32; PRAGMA cell_size_check = 1; BEGIN");
  return connection;
}

void Catalog::read_sources(sql::Connection& connection) {
  const fs::path home = fs::path(absolute_path_).parent_path();
  for (auto rows = connection.rows("SELECT id, relative, absolute, given, searched FROM source ORDER BY id");
       rows.next();) {
    // Either the folder has moved with the catalog, or the catalog has moved alone.
    const fs::path beside = real(home / rows.bytes(1));
    const fs::path before = rows.bytes(2);
    std::error_code error;
    const bool stayed = as_folder(beside) != rows.bytes(2) && !holds_any_model(connection, rows.integer(0), beside) &&
                        (rows.bytes(1).starts_with("../") || holds_any_model(connection, rows.integer(0), before));
    const fs::path place = stayed ? before : beside;
    CatalogSource source = CatalogSource::of_folder(place, path_);
    source.id = rows.integer(0);
    source.searched = rows.integer(4) != 0;
    source.moved = source.absolute != rows.bytes(2);
    if (as_folder(real(rows.bytes(3))) == source.absolute) {
      source.folder = rows.bytes(3);
    } else {
      source.folder = fs::path(path_).is_absolute() ? source.absolute : as_folder(fs::proximate(place, error));
    }
    sources_.push_back(std::move(source));
  }
}

void Catalog::read_entries(sql::Connection& connection, std::string_view release) {
  const auto damaged = [&] { fail_usage("the catalog ", in_quotes(path_), " is damaged: its tables disagree"); };
  entries_.reserve(connection.run("SELECT count(*) FROM model").value_or(0));
  for (auto rows = connection.rows("SELECT id, source, path, error, release, fingerprint, topology, attributes,"
                                   " skeleton, copies FROM model ORDER BY source, path");
       rows.next();) {
    const auto source = std::ranges::lower_bound(sources_, rows.integer(1), {}, &CatalogSource::id);
    // A path that climbs would also climb out of the folder that a rewrite writes to.
    const std::string_view below = rows.bytes(2);
    if (source == sources_.end() || below.starts_with('/') || below.starts_with("../") || below.contains("/../"))
      damaged();
    by_id_.emplace_back(rows.integer(0), entries_.size());
    entries_.push_back({.id = rows.integer(0),
                        .source = static_cast<std::size_t>(source - sources_.begin()),
                        .path = concat(source->folder, below),
                        .problem = std::string(rows.bytes(3)),
                        .of_this_release = rows.bytes(4) == release,
                        .fingerprint = static_cast<std::uint64_t>(rows.integer(5)),
                        .topology = rows.integer(6),
                        .attributes = rows.integer(7),
                        .skeleton = rows.integer(8),
                        .copies = rows.integer(9)});
  }
  std::ranges::sort(by_id_);
  for (auto rows = connection.rows("SELECT model, location, bytes, modified_ns, changed_ns FROM file ORDER BY 1, 2");
       rows.next();) {
    TrackedFile file{.location = std::string(rows.bytes(1)), .changed_ns = rows.integer(4)};
    if (!rows.is_null(2)) file.stamp = {static_cast<std::uint64_t>(rows.integer(2)), rows.integer(3)};
    if (const auto entry = entry_with_id(rows.integer(0))) entries_[*entry].files.push_back(std::move(file));
  }
  if (std::ranges::any_of(entries_, [](const CatalogEntry& entry) { return entry.files.empty(); })) damaged();
}

std::optional<std::size_t> Catalog::entry_with_id(std::int64_t id) const {
  const auto found = std::ranges::lower_bound(by_id_, std::pair(id, std::size_t{0}));
  return found != by_id_.end() && found->first == id ? std::optional(found->second) : std::nullopt;
}

State Catalog::check(std::size_t entry) {
  CatalogEntry& indexed = entries_[entry];
  std::vector<TrackedFile> now;
  now.reserve(indexed.files.size());
  for (const TrackedFile& file : indexed.files) now.push_back(TrackedFile::look_at(indexed.path, file.location));
  if (now == indexed.files) return indexed.state = State::kCurrent;
  if (!now[0].stamp) return indexed.state = State::kGone;
  // A copy has new times, and a file that was only given a new mode or link has a new time of change.
  const auto may_be_same = [&](const TrackedFile& a, const TrackedFile& b) {
    return a.stamp == b.stamp ||
           (sources_[indexed.source].moved && a.stamp && b.stamp && a.stamp->size == b.stamp->size);
  };
  if (!std::ranges::equal(now, indexed.files, may_be_same) ||
      fingerprint_of(indexed.path) != (indexed.problem.empty() ? std::optional(indexed.fingerprint) : std::nullopt)) {
    return indexed.state = State::kChanged;
  }
  indexed.files = std::move(now);
  indexed.restamped = true;
  return indexed.state = State::kCurrent;
}

void Catalog::check_all(int threads) {
  constexpr std::size_t kBatch = 256;
  for_each_in_order((entries_.size() + kBatch - 1) / kBatch, threads, [&](std::size_t batch, int) -> Continuation {
    watch::poll();
    for (std::size_t i = batch * kBatch; i < std::min(entries_.size(), (batch + 1) * kBatch); ++i) check(i);
    return [] { return true; };
  });
}

void Catalog::read_blob(std::int64_t id, const std::function<void(std::string_view)>& use) {
  try {
    const Lease connection(*this);
    auto rows = connection->rows("SELECT hash, data FROM blob WHERE id = ?", id);
    if (!rows.next() || static_cast<std::uint64_t>(rows.integer(0)) != hash_bytes(rows.bytes(1))) fail_damaged_entry();
    use(rows.bytes(1));
  } catch (Error& error) {
    if (error.stage == Error::Stage::kUsage) error.stage = Error::Stage::kModel;  // Other entries may be sound.
    throw;
  }
}

Model Catalog::load(std::size_t entry) {
  const CatalogEntry& indexed = entries_[entry];
  if (!indexed.problem.empty()) fail_model(indexed.problem);
  if (sources_[indexed.source].moved && !indexed.restamped) check(entry);
  FileStamp stamp = indexed.files[0].stamp.value_or(FileStamp());
  if (indexed.state == State::kChanged) stamp.modified_ns = INT64_MIN;  // Its time may have been set back.
  StoredGraph graph;
  read_blob(indexed.topology, [&](std::string_view blob) { graph = decode_topology(blob); });
  return {indexed.path, Store::of_file(indexed.path, stamp), std::move(graph.header), std::move(graph.topology),
          std::make_shared<EntryColumns>(shared_from_this(), entry)};
}

std::vector<OpId> Catalog::operators() {
  const Lease connection(*this);
  std::vector<OpId> ops;
  for (auto rows = connection->rows("SELECT op FROM feature WHERE kind = 0"); rows.next();) {
    const std::string_view name = rows.bytes(0);
    const std::size_t dot = name.rfind('.');
    ops.push_back(op_id(dot == std::string_view::npos ? "" : name.substr(0, dot), name.substr(dot + 1)));
  }
  return ops;
}

Catalog::Selection Catalog::select(int kind, OpId op, const std::string& detail,
                                   const std::function<bool(std::string_view)>& accepts) {
  const Lease connection(*this);
  const std::string name = op_type(op).qualified();
  Selection selection(entries_.size());
  for (auto features = connection->rows("SELECT id, exact FROM feature WHERE kind = ? AND op = ? AND detail = ?", kind,
                                        name, detail);
       features.next();) {
    if (!features.bytes(1).empty() && !accepts(features.bytes(1))) continue;
    for (auto rows = connection->rows("SELECT model FROM occurrence WHERE feature = ?", features.integer(0));
         rows.next();) {
      watch::tick();
      if (const auto entry = entry_with_id(rows.integer(0))) selection[*entry] = true;
    }
  }
  return selection;
}

Catalog::Selection Catalog::with_operator(OpId op) {
  return select(std::to_underlying(Feature::Kind::kOperator), op, "", [](std::string_view) { return true; });
}

Catalog::Selection Catalog::with_edge(OpId producer, OpId reader) {
  return select(std::to_underlying(Feature::Kind::kEdge), producer, op_type(reader).qualified(),
                [](std::string_view) { return true; });
}

Catalog::Selection Catalog::with_attribute(OpId op, std::string_view name,
                                           const std::function<bool(const Value&)>& accepts) {
  if (op == op_id("Constant") || !std::ranges::all_of(entries_, &CatalogEntry::of_this_release))
    return with_operator(op);
  return select(std::to_underlying(Feature::Kind::kAttribute), op, std::string(name),
                [&](std::string_view encoded) { return accepts(decode_value(encoded)); });
}

}  // namespace onnxql
