#include "shell/interactive/input_display.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "onnxql/syntax.h"
#include "onnxql/value.h"
#include "shell/interactive/entry.h"

namespace onnxql::shell {
namespace {

Style style_of(Lexeme::Kind kind, char first) {
  using enum Lexeme::Kind;
  switch (kind) {
    case kKeyword:
      return Style::kGreen;
    case kName:
      return std::isupper(static_cast<unsigned char>(first)) != 0 ? Style::kCyan : Style::kPlain;
    case kNumber:
    case kString:
      return Style::kYellow;
    case kParameter:
      return Style::kMagenta;
    case kComment:
      return Style::kDim;
    // A string or comment is not wrong merely for being unfinished.
    case kInvalid:
      return first == '\'' || first == '"' ? Style::kYellow : first == '/' ? Style::kDim : Style::kRed;
    default:
      return Style::kPlain;
  }
}

// One for each byte.
std::vector<Style> styles_of(std::string_view text) {
  std::vector<Style> styles(text.size(), Style::kPlain);
  if (is_command_line(text)) {
    std::fill_n(styles.begin(), words_of(text).front().end, Style::kGreen);
    return styles;
  }
  for (const auto& [kind, begin, end] : tokenize(text)) {
    std::fill(styles.begin() + begin, styles.begin() + end, style_of(kind, text[begin]));
  }
  return styles;
}

// Breaks styled text into the rows of a screen.
class Rows {
 public:
  Rows(const Output& output, std::size_t width) : output_(output), width_(width) {}

  void add(std::string_view text, Style style) {
    while (!text.empty()) {
      const std::string_view character = text.substr(0, first_code_point(text).size);
      const std::size_t cells = display_width(character);
      if (column + cells > width_) break_row();
      if (style != style_) flush();
      style_ = style;
      run_ += character;
      column += cells;
      text.remove_prefix(character.size());
    }
  }

  // A full row goes on by itself, so that the terminal knows it for one line when text is copied.
  void break_row(bool always = false) {
    flush();
    if (always || column < width_) rows.back() += '\n';
    rows.emplace_back();
    column = 0;
  }

  void flush() { rows.back() += output_.styled(style_, std::exchange(run_, "")); }

  std::vector<std::string> rows{""};
  std::size_t column = 0;

 private:
  const Output& output_;
  std::size_t width_;
  std::string run_;
  Style style_ = Style::kPlain;
};

struct Layout {
  std::vector<std::string> rows;
  std::size_t cursor_row = 0;
  std::size_t cursor_column = 0;
};

Layout lay_out(const InputDisplay::View& view, const Output& output, std::size_t width) {
  const std::string_view text = view.text;
  const std::vector<Style> styles = styles_of(text);
  Layout layout;
  Rows rows(output, width);
  rows.add(view.prompt, Style::kBold);
  for (std::size_t at = 0;;) {
    const bool ends_line = at == text.size() || text[at] == '\n';
    if (at == view.cursor) {
      if (rows.column >= width) rows.break_row(ends_line);
      layout.cursor_row = rows.rows.size() - 1;
      layout.cursor_column = rows.column;
    }
    if (at == text.size()) break;
    const std::size_t size = first_code_point(text.substr(at)).size;
    if (ends_line) {
      rows.break_row(true);
      if (!view.prompt.empty()) rows.add(continuation_prompt(view.prompt), Style::kDim);
    } else {
      rows.add(text[at] == '\t' ? "  " : printable(text.substr(at, size)), styles[at]);
    }
    at += size;
  }
  for (const std::string& line : view.footer) {
    rows.break_row(true);
    rows.rows.back() = line;
  }
  rows.flush();
  layout.rows = std::move(rows.rows);
  return layout;
}

std::string move(std::size_t count, char direction) { return count == 0 ? "" : concat("\x1b[", count, direction); }

}  // namespace

std::string InputDisplay::erase() const { return concat('\r', move(cursor_row_, 'A'), "\x1b[J"); }

void InputDisplay::draw(const View& view) {
  const auto [rows, cursor_row, cursor_column] = lay_out(view, output_, output_.width());
  const std::size_t count = std::min(rows.size(), output_.height());
  const std::size_t first = std::min(rows.size() - count, cursor_row - std::min(cursor_row, count / 2));
  std::string screen = erase() + join(std::span(rows).subspan(first, count), "");
  if (first + count < rows.size() && screen.ends_with('\n')) screen.pop_back();
  cursor_row_ = cursor_row - first;
  if (cursor_row + 1 < rows.size() || view.cursor < view.text.size()) {
    screen += concat('\r', move(count - 1 - cursor_row_, 'A'), move(cursor_column, 'C'));
  }
  output_.write(screen);
}

void InputDisplay::leave(const View& view) {
  const Layout layout = lay_out({view.prompt, view.text, SIZE_MAX}, output_, output_.width());
  output_.write(concat(erase(), join(layout.rows, ""), '\n'));
  cursor_row_ = 0;
}

void InputDisplay::clear_screen() {
  output_.write("\x1b[H\x1b[2J");
  cursor_row_ = 0;
}

std::string highlighted(std::string_view text, const Output& output) {
  return join(lay_out({.text = std::string(text)}, output, SIZE_MAX / 2).rows, "");
}

}  // namespace onnxql::shell
