#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"
#include "shell/terminal.h"

namespace onnxql::shell {

// Where a shell's results go, and in what form. For a person at a terminal, what is long comes a page at a time.
class Screen {
 public:
  using Printer = std::function<void(std::size_t begin, std::size_t end)>;

  [[nodiscard]] Output& output() { return file_ ? *file_ : standard_output(); }
  // For words on what was done. They stay out of a file, and out of a format that programs read.
  [[nodiscard]] Output& report_output() const;
  // An empty path means standard output.
  void redirect(const std::string& path);
  // Whether results are cut into pages.
  [[nodiscard]] bool is_paging() const { return interactive && !file_ && standard_output().is_terminal(); }
  [[nodiscard]] std::size_t page_size() const;

  // Prints the first page of `count` things, each `weight` lines high, and keeps the rest for `more`.
  void page(std::size_t count, std::string noun, Printer print, std::size_t weight = 1);
  void page(std::vector<std::string> lines);
  // In the present mode. With `numbered`, a table has a first column that counts its rows.
  void page(Table table, bool numbered = false);
  // Prints the next page, or all the rest.
  void more(bool all);
  // A line that is no result, for a person.
  void remark(std::string_view text) const;

  bool interactive = false;
  std::string mode = "table";
  std::optional<std::size_t> chosen_page_size;  // 0 for no limit.

 private:
  struct Pages {
    std::size_t next = 0;
    std::size_t count = 0;
    std::size_t weight = 1;
    std::string noun;
    Printer print;
  };

  std::unique_ptr<Output> file_;
  Pages pages_;
};

}  // namespace onnxql::shell
