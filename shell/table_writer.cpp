#include "shell/table_writer.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "shell/layout.h"

namespace onnxql::shell {
namespace {

// The first rows choose the widths.
constexpr std::size_t kSampleRows = 1000;
constexpr std::size_t kSampleBytes = std::size_t{4} << 20U;
// A cell that is wider than this sticks out, instead of padding every other row.
constexpr std::size_t kWidestColumn = 200;
constexpr std::size_t kNarrowestColumn = 6;
constexpr std::size_t kLinesPerCell = 8;
constexpr std::size_t kBorder = 3;

struct Cell {
  std::string text;
  Style style = Style::kPlain;
  bool is_number = false;
  bool is_piece = false;
};
using Cells = std::vector<Cell>;

Cell cell_of(const Value& value) {
  const bool is_piece = value.is(Value::Kind::kMap) && value.as_map().role == Map::Role::kDescription;
  return {.text = printable(cell_text(value)),
          .style = value.is_null() ? Style::kDim
                   : is_piece      ? Style::kCyan
                                   : Style::kPlain,
          .is_number = value.is_number(),
          .is_piece = is_piece};
}

class TableWriter final : public RowWriter {
 public:
  explicit TableWriter(Output& output) : output_(output), bar_(output.styled(Style::kDim, "│")) {}

  void begin(std::span<const std::string> columns) override {
    sample_.assign(1, {});
    for (const std::string& column : columns) sample_[0].push_back({printable(column), Style::kBold});
    sample_bytes_ = 0;
    column_count_ = columns.size();
  }

  void row(std::span<const Value> values) override {
    Cells cells(values.size());
    std::ranges::transform(values, cells.begin(), cell_of);
    if (sample_.empty()) return write_row(cells);
    for (const Cell& cell : cells) sample_bytes_ += cell.text.size();
    sample_.push_back(std::move(cells));
    if (sample_.size() > kSampleRows || sample_bytes_ > kSampleBytes) write_sample(true);
  }

  void end() override {
    if (!sample_.empty()) write_sample(false);
    write_rule("└", "┴", "┘");
    if (widths_.size() < column_count_) {
      print_note(concat(widths_.size(), " of ", column_count_, " columns fit; the other formats show all"));
    }
  }

 private:
  void write_sample(bool more_follow) {
    measure(more_follow);
    if (output_.is_terminal() && !fits(output_.width())) {
      drop_shared_path();
      measure(more_follow);
      fit(output_.width());
    }
    write_rule("┌", "┬", "┐");
    for (const Cells& cells : sample_) {
      write_row(cells);
      if (&cells == sample_.data() && sample_.size() > 1) write_rule("├", "┼", "┤");
    }
    sample_.clear();
  }

  void measure(bool more_follow) {
    constexpr std::size_t kRoomToGrow = 3;
    widths_.assign(column_count_, 1);
    for (const Cells& cells : sample_) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        const std::size_t wanted = display_width(cells[i].text) + (more_follow ? kRoomToGrow : 0);
        widths_[i] = std::max(widths_[i], std::min(wanted, kWidestColumn));
      }
    }
  }

  // Exporters name operators and tensors by long paths. What all of them share becomes an ellipsis.
  void drop_shared_path() {
    constexpr std::size_t kLeastSaved = 8;
    std::vector<std::pair<std::string*, std::size_t>> names;
    std::string shared;
    for (Cell& cell : std::views::join(sample_)) {
      const std::size_t quote = cell.is_piece ? cell.text.find("'/") : std::string::npos;
      if (quote == std::string::npos) continue;
      const std::string_view name = std::string_view(cell.text).substr(quote + 1);
      if (names.empty()) shared = name.substr(0, name.find('\''));
      shared.erase(std::ranges::mismatch(shared, name).in1, shared.end());
      names.emplace_back(&cell.text, quote + 1);
    }
    const std::size_t size = shared.rfind('/');
    if (names.empty() || size < kLeastSaved) return;
    for (const auto& [text, at] : names) text->replace(at, size, "…");
  }

  [[nodiscard]] bool fits(std::size_t room) const {
    return std::reduce(widths_.begin(), widths_.end()) + kBorder * widths_.size() + 1 <= room;
  }

  // Narrows the widest columns, and then drops the last.
  void fit(std::size_t room) {
    while (!fits(room)) {
      const auto widest = std::ranges::max_element(widths_);
      if (widest != widths_.end() && *widest > kNarrowestColumn) {
        --*widest;
      } else if (widths_.size() > 1) {
        widths_.pop_back();
      } else {
        return;
      }
    }
  }

  void write_rule(std::string_view left, std::string_view middle, std::string_view right) {
    std::string line;
    for (const std::size_t width : widths_) line += concat(line.empty() ? left : middle, repeated("─", width + 2));
    output_.write(output_.styled(Style::kDim, concat(line, right)) + '\n');
  }

  void append_cell(const Cell& cell, std::string_view text, std::size_t width) {
    const std::size_t spaces = width - std::min(width, display_width(text));
    line_ += bar_;
    line_.append(1 + (cell.is_number ? spaces : 0), ' ');
    line_ += output_.styled(cell.style, text);
    line_.append(1 + (cell.is_number ? 0 : spaces), ' ');
  }

  void write_row(const Cells& cells) {
    std::vector<std::vector<std::string>> lines;
    std::size_t height = 1;
    for (std::size_t i = 0; output_.is_terminal() && i < widths_.size(); ++i) {
      lines.push_back(wrapped(cells[i].text, widths_[i], kLinesPerCell));
      height = std::max(height, lines.back().size());
    }
    line_.clear();
    for (std::size_t line = 0; line < height; ++line) {
      for (std::size_t i = 0; i < widths_.size(); ++i) {
        if (!lines.empty()) lines[i].resize(height);
        append_cell(cells[i], lines.empty() ? cells[i].text : lines[i][line], widths_[i]);
      }
      line_ += bar_;
      line_ += '\n';
    }
    output_.write(line_);
  }

  Output& output_;
  std::string bar_;
  std::vector<Cells> sample_;  // The header and the first rows; empty once they are written.
  std::size_t sample_bytes_ = 0;
  std::size_t column_count_ = 0;
  std::vector<std::size_t> widths_;
  std::string line_;
};

}  // namespace

std::unique_ptr<RowWriter> make_table_writer(Output& output) { return std::make_unique<TableWriter>(output); }

}  // namespace onnxql::shell
