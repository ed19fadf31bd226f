#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"
#include "shell/terminal.h"

namespace onnxql::shell {

// Writes rows as they come, in bounded memory: `begin`, rows and `end` for each result, and `finish` after the last.
class RowWriter {
 public:
  RowWriter() = default;
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;
  virtual ~RowWriter() = default;

  virtual void begin(std::span<const std::string> columns) = 0;
  virtual void row(std::span<const Value> values) = 0;
  virtual void end() {}
  virtual void finish() {}
};

// table, csv, json, jsonl, markdown.
[[nodiscard]] std::vector<std::string> row_formats();
// Precondition: `format` is one of those. `output` must outlive the writer.
[[nodiscard]] std::unique_ptr<RowWriter> make_row_writer(std::string_view format, Output& output);
// One whole result.
void write_table(const Table& table, std::string_view format, Output& output);
// A value as a cell shows it: a string without quotes. Not yet printable.
[[nodiscard]] std::string cell_text(const Value& value);

}  // namespace onnxql::shell
