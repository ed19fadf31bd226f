#include "storage/catalog/writer.h"

#include <algorithm>

#include "base/hash.h"
#include "storage/catalog/format.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

constexpr std::chrono::milliseconds kLongestCommitInterval{1000};
constexpr std::size_t kMostRememberedFeatures = 500'000;

template <class T>
std::optional<T> only_if(bool condition, T value) {
  return condition ? std::optional(value) : std::nullopt;
}

}  // namespace

CatalogWriter::CatalogWriter(const std::string& path, std::string release)
    : connection_(require_database(path), sql::Connection::Mode::kWrite, Error::Stage::kModel),
      release_(std::move(release)) {
  check_catalog_format(connection_, path);
  connection_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -131072");
}

void CatalogWriter::begin() {
  if (begun_) return;
  connection_.execute("BEGIN IMMEDIATE");
  begun_ = std::chrono::steady_clock::now();
  const bool another_wrote = connection_.run("SELECT generation FROM state") != generation_;
  if (another_wrote || feature_ids_.size() > kMostRememberedFeatures) feature_ids_.clear();
  // Random, so that it also tells this catalog from another that takes its name.
  generation_ = connection_.run("UPDATE state SET generation = random() RETURNING generation").value_or(0);
}

void CatalogWriter::commit() {
  if (std::exchange(begun_, std::nullopt)) connection_.execute("COMMIT");
}

std::int64_t CatalogWriter::put_source(const CatalogSource& source) {
  begin();
  return connection_.insert(
      "REPLACE INTO source VALUES(coalesce(?1, (SELECT id FROM source WHERE absolute = ?3)), ?2, ?3, ?4, ?5)",
      only_if(source.id != 0, source.id), source.relative, source.absolute, source.folder, source.searched ? 1 : 0);
}

std::optional<std::int64_t> CatalogWriter::model_at(std::int64_t source, std::string_view path) {
  begin();
  return connection_.run("SELECT id FROM model WHERE source = ? AND path = ?", source, path);
}

void CatalogWriter::put(std::int64_t source, std::string_view path, const ModelDigest& digest) {
  remove(source, path);
  const bool read = digest.problem.empty();
  const Header& header = digest.header;
  std::optional<std::int64_t> opset;
  for (const OpsetImport& import : header.opsets) {
    if (import.domain.empty()) opset = import.version;
  }
  const auto topology = put_blob(digest.topology);
  const auto attributes = put_blob(digest.attributes);
  const auto skeleton = put_blob(digest.skeleton);
  const std::int64_t model =
      connection_.insert("INSERT INTO model VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", source, path,
                         only_if<std::string_view>(!read, digest.problem), only_if(read, header.ir_version), opset,
                         only_if(read, wire::find_bytes(header.record, fields::model::kProducerName)),
                         only_if(read, static_cast<std::int64_t>(digest.operators)), release_,
                         only_if(read, static_cast<std::int64_t>(digest.fingerprint)), topology, attributes, skeleton,
                         put_blob(digest.copies));
  put_files(model, digest.files);
  for (const auto& [domain, version] : header.opsets)
    connection_.run("REPLACE INTO import VALUES(?, ?, ?)", model, domain, version);

  // In the order of the table, so that each row is appended.
  std::vector<std::pair<std::int64_t, std::int64_t>> counts;
  counts.reserve(digest.features.size());
  for (const auto& [feature, count] : digest.features) counts.emplace_back(id_of(feature), count);
  std::ranges::sort(counts);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (i + 1 < counts.size() && counts[i + 1].first == counts[i].first) {
      counts[i + 1].second += counts[i].second;  // "a.b" in the domain "" and "b" in the domain "a" read the same.
    } else {
      connection_.run("INSERT INTO occurrence VALUES(?, ?, ?)", model, counts[i].first, counts[i].second);
    }
  }
  if (std::chrono::steady_clock::now() - commit_interval_ < begun_) return;
  commit();
  commit_interval_ = std::min(2 * commit_interval_, kLongestCommitInterval);
}

void CatalogWriter::put_files(std::int64_t model, std::span<const TrackedFile> files) {
  for (const TrackedFile& file : files) {
    const FileStamp stamp = file.stamp.value_or(FileStamp());
    connection_.run("REPLACE INTO file VALUES(?, ?, ?, ?, ?)", model, file.location,
                    only_if(file.stamp.has_value(), static_cast<std::int64_t>(stamp.size)), stamp.modified_ns,
                    file.changed_ns);
  }
}

std::optional<std::int64_t> CatalogWriter::put_blob(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  const auto hash = static_cast<std::int64_t>(hash_bytes(bytes));
  if (const auto same = connection_.run("SELECT id FROM blob WHERE hash = ? AND data = ?", hash, sql::Blob{bytes}))
    return same;
  return connection_.insert("INSERT INTO blob VALUES(NULL, ?, ?)", hash, sql::Blob{bytes});
}

std::int64_t CatalogWriter::id_of(const Feature& feature) {
  if (const auto known = feature_ids_.find(feature); known != feature_ids_.end()) return known->second;
  const int kind = std::to_underlying(feature.kind);
  const std::string op = op_type(feature.op).qualified();
  const std::string detail =
      feature.kind == Feature::Kind::kEdge ? op_type(feature.reader).qualified() : feature.attribute;
  const sql::Blob exact{feature.value};
  auto id = connection_.run("SELECT id FROM feature WHERE kind = ? AND op = ? AND detail = ? AND exact = ?", kind, op,
                            detail, exact);
  if (!id) {
    std::optional<std::string> json;
    if (!feature.value.empty()) append_json(json.emplace(), decode_value(feature.value));
    id = connection_.insert("INSERT INTO feature VALUES(NULL, ?, ?, ?, ?, json_extract(?, '$'))", kind, op, detail,
                            exact, json);
  }
  return feature_ids_[feature] = *id;
}

void CatalogWriter::restamp(std::int64_t source, std::string_view path, std::span<const TrackedFile> files) {
  if (const auto model = model_at(source, path)) put_files(*model, files);
}

void CatalogWriter::remove(std::int64_t source, std::string_view path) {
  const auto model = model_at(source, path);
  if (!model) return;
  has_garbage_ = true;
  for (const char* statement : {"DELETE FROM occurrence WHERE model = ?", "DELETE FROM import WHERE model = ?",
                                "DELETE FROM file WHERE model = ?", "DELETE FROM model WHERE id = ?"}) {
    connection_.run(statement, *model);
  }
}

void CatalogWriter::remove_source(std::int64_t source) {
  begin();
  connection_.run("DELETE FROM source WHERE id = ?1 AND NOT EXISTS (SELECT * FROM model WHERE source = ?1)", source);
}

void CatalogWriter::set_complete(bool complete) {
  begin();
  has_garbage_ |= !complete && connection_.run("SELECT complete FROM state") == 0;  // That of a run that was cut short.
  connection_.run("UPDATE state SET complete = ?", complete ? 1 : 0);
}

void CatalogWriter::finish() {
  if (std::exchange(has_garbage_, false)) {
    begin();
    connection_.execute(R"sql(
      DELETE FROM blob WHERE id IN (
        SELECT id FROM blob INDEXED BY blob_by_hash
        EXCEPT SELECT topology FROM model EXCEPT SELECT attributes FROM model
        EXCEPT SELECT skeleton FROM model EXCEPT SELECT copies FROM model);
      DELETE FROM feature WHERE NOT EXISTS (SELECT * FROM occurrence WHERE occurrence.feature = feature.id))sql");
    feature_ids_.clear();
  }
  commit();
}

}  // namespace onnxql
