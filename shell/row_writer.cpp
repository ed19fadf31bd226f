#include "shell/row_writer.h"

#include <cctype>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/table_writer.h"

namespace onnxql::shell {
namespace {

// The rows of all results share one array, so that the output is always one JSON document.
class JsonWriter final : public RowWriter {
 public:
  JsonWriter(Output& output, bool as_array) : output_(output), as_array_(as_array) {}

  void begin(std::span<const std::string> columns) override {
    keys_.clear();
    for (const std::string& column : columns) {
      std::string key = keys_.empty() ? "" : ", ";
      append_json(key, std::string_view(column));
      keys_.push_back(key + ": ");
    }
  }

  void row(std::span<const Value> values) override {
    line_ = !as_array_ ? "{" : std::exchange(has_rows_, true) ? ",\n {" : "[{";
    for (std::size_t i = 0; i < values.size(); ++i) {
      line_ += keys_[i];
      append_json(line_, values[i]);
    }
    line_ += as_array_ ? "}" : "}\n";
    output_.write(line_);
  }

  void finish() override {
    if (as_array_) output_.write(has_rows_ ? "]\n" : "[]\n");
  }

 private:
  Output& output_;
  bool as_array_;
  bool has_rows_ = false;
  std::vector<std::string> keys_;
  std::string line_;
};

// A format with a line for the header and one for each row, and an empty line between results.
class LineWriter : public RowWriter {
 public:
  explicit LineWriter(Output& output) : output_(output) {}

  void begin(std::span<const std::string> columns) override {
    if (std::exchange(has_results_, true)) output_.write("\n");
    List header;
    for (const std::string& column : columns) header.push_back(Value::string(column));
    row(header);
  }

 protected:
  Output& output_;
  std::string line_;

 private:
  bool has_results_ = false;
};

class CsvWriter final : public LineWriter {
 public:
  using LineWriter::LineWriter;

  void row(std::span<const Value> values) override {
    line_.clear();
    for (const Value& value : values) {
      if (&value != values.data()) line_ += ',';
      if (value.is_number()) {
        line_ += to_text(value);
      } else if (!value.is_null()) {
        append_field(cell_text(value));
      }
    }
    // Readers skip an empty line.
    line_ += line_.empty() ? "\"\"\n" : "\n";
    output_.write(line_);
  }

 private:
  void append_field(std::string_view text) {
    const bool quoted = text.empty() || text.find_first_of(",;\"\n\r\t") != std::string_view::npos;
    if (quoted) line_ += '"';
    // A spreadsheet would run such a field as a formula.
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first != std::string_view::npos && std::string_view("=+-@").contains(text[first])) line_ += '\'';
    // Inside quotes a file can hold line breaks and tabs. Other control characters become escapes.
    const std::string_view kept = output_.is_terminal() ? "\"" : "\"\n\r\t";
    for (std::size_t stop = 0; (stop = text.find_first_of(kept)) != std::string_view::npos;) {
      line_ += concat(printable(text.substr(0, stop)), text[stop], text[stop] == '"' ? "\"" : "");
      text.remove_prefix(stop + 1);
    }
    line_ += printable(text);
    if (quoted) line_ += '"';
  }
};

class MarkdownWriter final : public LineWriter {
 public:
  using LineWriter::LineWriter;

  void begin(std::span<const std::string> columns) override {
    LineWriter::begin(columns);
    output_.write(concat('|', repeated(" --- |", columns.size()), '\n'));
  }

  void row(std::span<const Value> values) override {
    line_ = "|";
    for (const Value& value : values) {
      const std::string text = concat(' ', printable(cell_text(value)), ' ');
      for (std::size_t i = 0; i < text.size(); ++i) {
        if (is_markup(text, i)) line_ += '\\';
        line_ += text[i];
      }
      line_ += '|';
    }
    line_ += '\n';
    output_.write(line_);
  }

 private:
  // `text` begins and ends with a space. Brackets and underscores are common in cells, and mostly harmless.
  static bool is_markup(std::string_view text, std::size_t i) {
    const auto in_word = [&](std::size_t at) { return std::isalnum(static_cast<unsigned char>(text[at])) != 0; };
    if (text[i] == '_') return !in_word(i - 1) || !in_word(i + 1);
    if (text[i] == '(') return text[i - 1] == ']';
    return std::string_view("\\|`*<&~$").contains(text[i]);
  }
};

}  // namespace

std::vector<std::string> row_formats() { return {"table", "csv", "json", "jsonl", "markdown"}; }

std::unique_ptr<RowWriter> make_row_writer(std::string_view format, Output& output) {
  if (format == "csv") return std::make_unique<CsvWriter>(output);
  if (format == "markdown") return std::make_unique<MarkdownWriter>(output);
  if (format.starts_with("json")) return std::make_unique<JsonWriter>(output, format == "json");
  return make_table_writer(output);
}

void write_table(const Table& table, std::string_view format, Output& output) {
  const auto writer = make_row_writer(format, output);
  writer->begin(table.columns);
  for (const List& row : table.rows) writer->row(row);
  writer->end();
  writer->finish();
}

std::string cell_text(const Value& value) {
  return value.is(Value::Kind::kString) ? value.as_string() : to_text(value);
}

}  // namespace onnxql::shell
