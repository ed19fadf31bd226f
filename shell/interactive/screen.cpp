#include "shell/interactive/screen.h"

#include <unistd.h>

#include <ranges>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/row_writer.h"

namespace onnxql::shell {

Output& Screen::report_output() const {
  static Output errors(STDERR_FILENO, "standard error");
  if (mode == "table") return standard_output();
  standard_output().flush();
  return errors;
}

void Screen::redirect(const std::string& path) {
  output().flush();
  file_ = path.empty() ? nullptr : std::make_unique<Output>(path);
}

std::size_t Screen::page_size() const {
  constexpr std::size_t kLeast = 20;
  constexpr std::size_t kMargin = 8;  // For the statement, a table's frame, and the next prompt.
  if (!is_paging() || chosen_page_size == 0) return SIZE_MAX;
  return chosen_page_size.value_or(std::max(standard_output().height(), kLeast + kMargin) - kMargin);
}

void Screen::page(std::size_t count, std::string noun, Printer print, std::size_t weight) {
  if (count == 0) {
    pages_ = {};
    return print(0, 0);
  }
  pages_ = {.count = count, .weight = weight, .noun = std::move(noun), .print = std::move(print)};
  more(false);
}

void Screen::page(std::vector<std::string> lines) {
  const std::size_t count = lines.size();
  page(count, "line", [this, lines = std::move(lines)](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end && !interrupted(); ++i) output().write(lines[i] + '\n');
  });
}

void Screen::page(Table table, bool numbered) {
  const std::size_t count = table.rows.size();
  page(count, "row", [this, table = std::move(table), numbered](std::size_t begin, std::size_t end) {
    Table part{table.columns, std::ranges::to<std::vector>(std::span(table.rows).subspan(begin, end - begin))};
    if (numbered) {
      part.columns.insert(part.columns.begin(), "#");
      for (List& row : part.rows) row.insert(row.begin(), Value::integer(static_cast<std::int64_t>(++begin)));
    }
    write_table(part, mode, output());
  });
}

void Screen::more(bool all) {
  auto& [next, count, weight, noun, print] = pages_;
  if (next == count) fail_usage("there is no more to show");
  const std::size_t size = all ? count : std::max<std::size_t>(1, page_size() / weight);
  // The note of what is left would take as much room as one more.
  const std::size_t begin = std::exchange(next, count - next - 1 <= size ? count : next + size);
  print(begin, next);
  if (next < count) remark(concat("… .more shows the next ", noun, "s, after ", with_commas(next), " so far"));
}

void Screen::remark(std::string_view text) const {
  if (interactive) print_note(standard_error().styled(Style::kDim, text));
}

}  // namespace onnxql::shell
