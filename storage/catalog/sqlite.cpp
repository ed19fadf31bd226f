#include "storage/catalog/sqlite.h"

#include <sqlite3.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <utility>

#include "base/text.h"
#include "base/watch.h"

namespace onnxql::sql {
namespace {

constexpr int kBusyMilliseconds = 30'000;
// With the room that SQLite keeps for the name of a journal.
constexpr std::size_t kLongestPath = 504;

// SQLite's own handler would sleep through Ctrl-C and the time limit. Returns whether to try again.
int wait_for_lock(void* /*context*/, int attempts) {
  constexpr int kPauseMilliseconds = 3;
  try {
    watch::poll();
  } catch (const Error&) {
    return 0;
  }
  sqlite3_sleep(kPauseMilliseconds);
  return attempts < kBusyMilliseconds / kPauseMilliseconds ? 1 : 0;
}

std::string uri_of(const std::string& path) {
  std::string uri = "file://";
  for (const char c : std::filesystem::absolute(path).string()) {
    uri += c == '%' ? "%25" : c == '?' ? "%3F" : c == '#' ? "%23" : std::string(1, c);
  }
  return uri;
}

void reset(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

// SQLite takes a null pointer for NULL.
const char* start_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

Rows::Rows(const Connection& connection, sqlite3_stmt* statement)
    : connection_(&connection), statement_(statement, reset) {}

bool Rows::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) connection_->check(code);
  if (!std::exchange(started_, true) || code == SQLITE_DONE) connection_->check_unchanged();
  return code == SQLITE_ROW;
}

bool Rows::is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }

std::int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string_view Rows::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (start == nullptr) return {};
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Rows::bind(std::int64_t number) { connection_->check(sqlite3_bind_int64(statement_.get(), ++bound_, number)); }

void Rows::bind(std::string_view text) {
  connection_->check(
      sqlite3_bind_text64(statement_.get(), ++bound_, start_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Rows::bind(Blob blob) {
  connection_->check(
      sqlite3_bind_blob64(statement_.get(), ++bound_, start_of(blob.bytes), blob.bytes.size(), SQLITE_STATIC));
}

Connection::Connection(std::string path, Mode mode, Error::Stage stage)
    : path_(std::move(path)), stage_(stage), handle_(nullptr, sqlite3_close_v2) {
  // Readers ask for write access too, so that the last one can fold the write-ahead log into the file and remove it.
  open(mode == Mode::kMemory ? "?mode=memory" : "", SQLITE_OPEN_READWRITE);
  if (mode == Mode::kMemory) return;
  const bool read_only = sqlite3_db_readonly(handle_.get(), "main") == 1;
  if (mode == Mode::kWrite) {
    if (read_only) throw Error(stage_, concat("cannot write the catalog ", in_quotes(path_), ": it is read-only"));
    return;
  }
  const std::string log = sqlite3_filename_wal(sqlite3_db_filename(handle_.get(), "main"));
  // A log that this process made, and could not remove, would keep the file's owner from writing.
  if (!read_only || stamp_of(log)) {
    const int code = sqlite3_exec(handle_.get(), "PRAGMA schema_version", nullptr, nullptr, nullptr);
    if (code == SQLITE_BUSY) check(code);
    // No log can be made in a read-only folder, on a full disk, or on a file system that cannot share memory.
    if (code != SQLITE_CANTOPEN && code != SQLITE_READONLY && code != SQLITE_IOERR && code != SQLITE_FULL) return;
  }
  const auto before = stamp_of(path_);
  if (stamp_of(log).value_or(FileStamp()).size > 0) return;  // The file alone is then not the whole catalog.
  open("?immutable=1", SQLITE_OPEN_READONLY);
  unlocked_ = before;
}

void Connection::open(const char* options, int flags) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2((uri_of(path_) + options).c_str(), &handle,
                                   flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(code);
  sqlite3_busy_handler(handle, wait_for_lock, nullptr);
  // The file may come from anywhere: nothing in its schema is to run.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  for (const int option :
       {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(handle, option, 0, nullptr);
  }
}

void Connection::execute(const std::string& script) {
  check(sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

sqlite3_stmt* Connection::prepared(const char* text) {
  if (const auto found = statements_.find(text); found != statements_.end()) return found->second.get();
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v3(handle_.get(), text, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  statements_.try_emplace(text, statement, sqlite3_finalize);
  return statement;
}

std::int64_t Connection::last_id() const { return sqlite3_last_insert_rowid(handle_.get()); }

std::string Connection::image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(sqlite3_serialize(handle_.get(), "main", &size, 0),
                                                              sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

void Connection::check(int code) const {
  if (code == SQLITE_OK) return;
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  watch::poll();
  check_unchanged();
  const std::string catalog = concat("the catalog ", in_quotes(path_));
  std::string reason = sqlite3_errmsg(handle_.get());
  if (code == SQLITE_BUSY) throw Error(stage_, concat(catalog, " is being written by another process"));
  // Our statements are right, so one that fails to compile or breaks a constraint has met a wrong schema or index.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT) {
    throw Error(stage_, concat(catalog, " is damaged: ", reason), {}, "delete it, and index the models again");
  }
  std::error_code ignored;
  if (code == SQLITE_CANTOPEN && std::filesystem::weakly_canonical(path_, ignored).native().size() > kLongestPath) {
    reason = concat("SQLite takes no path of more than ", kLongestPath, " bytes");
  } else if (const int cause = sqlite3_system_errno(handle_.get());
             cause != 0 && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR)) {
    reason += concat(" (", std::generic_category().message(cause), ')');
  }
  throw Error(stage_, concat("cannot use ", catalog, ": ", reason));
}

// Without locks, nothing keeps a more privileged writer from changing pages under a reader.
void Connection::check_unchanged() const {
  if (!unlocked_ || stamp_of(sqlite3_db_filename(handle_.get(), "main")) == unlocked_) return;
  int replaced = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &replaced);
  if (replaced == 0)
    throw Error(stage_, concat("the catalog ", in_quotes(path_), " was written while it was open"), {},
                "open it again");
}

// Read through SQLite, since closing any other descriptor of a file drops this process's locks on it.
bool is_database(const std::string& path) {
  if (!stamp_of(path)) return false;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(uri_of(path).c_str(), &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> owner(handle, sqlite3_close_v2);
  sqlite3_file* file = nullptr;
  constexpr auto kMagic = std::to_array("SQLite format 3");
  std::array<char, kMagic.size()> start{};
  if (code != SQLITE_OK) return std::ifstream(path).read(start.data(), start.size()) && start == kMagic;
  return sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file)) == SQLITE_OK &&
         file->pMethods != nullptr && file->pMethods->xRead(file, start.data(), start.size(), 0) == SQLITE_OK &&
         start == kMagic;
}

}  // namespace onnxql::sql
