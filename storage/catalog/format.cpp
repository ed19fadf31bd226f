#include "storage/catalog/format.h"

#include <dirent.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "storage/file.h"

namespace onnxql {
namespace {

constexpr std::int64_t kApplicationId = 0x4F4E514C;  // "ONQL"

constexpr std::string_view kSchema = R"sql(
CREATE TABLE state(generation INTEGER NOT NULL, complete INTEGER NOT NULL);
INSERT INTO state VALUES(0, 0);
CREATE TABLE source(
  id INTEGER PRIMARY KEY, relative TEXT NOT NULL, absolute TEXT NOT NULL, given TEXT NOT NULL,
  searched INTEGER NOT NULL);
CREATE TABLE model(
  id INTEGER PRIMARY KEY, source INTEGER NOT NULL, path TEXT NOT NULL, error TEXT,
  ir_version INTEGER, opset INTEGER, producer TEXT, ops INTEGER, release TEXT NOT NULL, fingerprint INTEGER,
  topology INTEGER, attributes INTEGER, skeleton INTEGER, copies INTEGER,
  UNIQUE(source, path));
CREATE TABLE file(
  model INTEGER NOT NULL, location TEXT NOT NULL, bytes INTEGER, modified_ns INTEGER, changed_ns INTEGER,
  PRIMARY KEY(model, location)) WITHOUT ROWID;
CREATE TABLE import(
  model INTEGER NOT NULL, domain TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY(model, domain)) WITHOUT ROWID;
CREATE TABLE feature(
  id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, op TEXT NOT NULL, detail TEXT NOT NULL, exact BLOB NOT NULL, value,
  UNIQUE(kind, op, detail, exact));
CREATE TABLE occurrence(
  model INTEGER NOT NULL, feature INTEGER NOT NULL, count INTEGER NOT NULL, PRIMARY KEY(model, feature)) WITHOUT ROWID;
CREATE INDEX occurrence_by_feature ON occurrence(feature);
CREATE TABLE blob(id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX blob_by_hash ON blob(hash);

CREATE VIEW paths AS
  SELECT m.id AS model, s.relative || m.path AS path FROM model m JOIN source s ON s.id = m.source;
CREATE VIEW models AS
  SELECT p.model, p.path, f.bytes, ir_version, opset, producer, ops
  FROM model m JOIN paths p ON p.model = m.id JOIN file f ON f.model = m.id AND f.location = '' WHERE error IS NULL;
CREATE VIEW failures AS
  SELECT p.path, error FROM model m JOIN paths p ON p.model = m.id WHERE error IS NOT NULL;
CREATE VIEW opsets AS SELECT model, path, domain, version FROM import JOIN paths USING(model);
CREATE VIEW op_counts AS
  SELECT model, path, op, count FROM feature f JOIN occurrence ON feature = f.id JOIN paths USING(model) WHERE kind = 0;
CREATE VIEW op_edges AS
  SELECT model, path, op AS producer, detail AS reader, count
  FROM feature f JOIN occurrence ON feature = f.id JOIN paths USING(model) WHERE kind = 1;
CREATE VIEW attribute_values AS
  SELECT model, path, op, detail AS attribute, value, count
  FROM feature f JOIN occurrence ON feature = f.id JOIN paths USING(model) WHERE kind = 2;
)sql";

}  // namespace

void create_catalog_if_absent(const std::string& path) {
  const auto exists = [&] { return stamp_of(path).value_or(FileStamp()).size > 0; };
  if (exists()) return;
  if (std::error_code error; std::filesystem::is_directory(path, error))
    fail_usage(in_quotes(path), " is a folder; a catalog is a file");
  sql::Connection memory(path, sql::Connection::Mode::kMemory, Error::Stage::kModel);
  memory.execute(concat("PRAGMA page_size = 8192; PRAGMA application_id = ", kApplicationId,
                        "; PRAGMA user_version = ", kCatalogFormat, ';', kSchema));
  const std::string target = std::filesystem::weakly_canonical(path);
  PendingFile pending(target);
  // Write-ahead logging from the start, as these two bytes of the header say: turning it on would wait for readers.
  constexpr std::size_t kVersionBytesOffset = 18;
  pending.file().append(memory.image().replace(kVersionBytesOffset, 2, "\2\2"));
  // Of two processes that come this far, the second must not replace what the first has begun to fill.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(std::filesystem::absolute(target).parent_path().c_str()),
                                                   closedir);
  if (folder) flock(dirfd(folder.get()), LOCK_EX);
  if (exists()) return;
  // The log of a catalog that was deleted would be played into this one.
  std::error_code absent;
  for (const char* suffix : {"-wal", "-shm", "-journal"}) std::filesystem::remove(target + suffix, absent);
  pending.publish(true);
}

const std::string& require_database(const std::string& path) {
  if (sql::is_database(path)) return path;
  if (stamp_of(path) && access(path.c_str(), R_OK) != 0)
    fail_usage("cannot open ", in_quotes(path), ": Permission denied");
  fail_usage(in_quotes(path), stamp_of(path) ? " is not a catalog" : " does not exist, or is no file");
}

void check_catalog_format(sql::Connection& connection, const std::string& path) {
  if (connection.run("PRAGMA application_id") != kApplicationId)
    fail_usage(in_quotes(path), " is an SQLite database, but not a catalog of onnxql");
  const std::int64_t format = connection.run("PRAGMA user_version").value_or(0);
  if (format == kCatalogFormat) return;
  throw Error(
      Error::Stage::kUsage,
      concat("the catalog ", in_quotes(path), " has format version ", format,
             format > kCatalogFormat ? ", which is newer than this release reads (" : ", which is unknown (not ",
             kCatalogFormat, ')'),
      {}, "upgrade onnxql, or index the models into a new file");
}

}  // namespace onnxql
