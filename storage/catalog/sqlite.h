#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "onnxql/error.h"
#include "storage/file.h"

struct sqlite3;
struct sqlite3_stmt;

// SQLite with owners and exceptions. A connection and its rows are for one thread at a time.
namespace onnxql::sql {

struct Blob {
  std::string_view bytes;
};

class Connection;

// A running statement: `for (Rows rows = ...; rows.next();)`. Views last until the next row.
class Rows {
 public:
  [[nodiscard]] bool next();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  // Of a text or a blob.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  friend Connection;
  Rows(const Connection& connection, sqlite3_stmt* statement);

  void bind(std::int64_t number);
  void bind(std::string_view text);
  void bind(Blob blob);
  template <class T>
  void bind(const std::optional<T>& value) {
    if (value) {
      bind(*value);
    } else {
      ++bound_;
    }
  }

  const Connection* connection_;
  std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
  bool started_ = false;
};

class Connection {
 public:
  enum class Mode : std::uint8_t { kRead, kWrite, kMemory };

  // The file must exist. Failures, now and later, are Errors of `stage` that name it.
  Connection(std::string path, Mode mode, Error::Stage stage);

  // Several statements without parameters.
  void execute(const std::string& script);
  // `text` is a literal, compiled once. Texts and blobs are not copied: they must outlive the rows.
  template <class... Parameters>
  [[nodiscard]] Rows rows(const char* text, const Parameters&... parameters) {
    Rows rows(*this, prepared(text));
    (rows.bind(parameters), ...);
    return rows;
  }
  // Returns the first column of the first row, if there is one and it is not null.
  template <class... Parameters>
  std::optional<std::int64_t> run(const char* text, const Parameters&... parameters) {
    Rows result = rows(text, parameters...);
    return result.next() && !result.is_null(0) ? std::optional(result.integer(0)) : std::nullopt;
  }
  // Returns the new row's id.
  template <class... Parameters>
  std::int64_t insert(const char* text, const Parameters&... parameters) {
    run(text, parameters...);
    return last_id();
  }

  // The whole database as a file would hold it.
  [[nodiscard]] std::string image();

 private:
  friend Rows;

  void open(const char* options, int flags);
  sqlite3_stmt* prepared(const char* text);
  [[nodiscard]] std::int64_t last_id() const;
  void check(int code) const;
  void check_unchanged() const;

  std::string path_;
  Error::Stage stage_;
  std::optional<FileStamp> unlocked_;  // Of a file that is read without locks, when it was opened.
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

// Whether a file begins like an SQLite database.
[[nodiscard]] bool is_database(const std::string& path);

}  // namespace onnxql::sql
