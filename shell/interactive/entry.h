#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the shell reads: statements, and between them commands, each a line that begins with a dot.
namespace onnxql::shell {

// Statements, or one command.
struct Entry {
  std::string text;
  bool is_command = false;
  std::size_t first_line = 0;  // How many lines came before it.
};

class EntrySplitter {
 public:
  // Returns the entries that this line ends. With `eager`, statements do not wait for those that follow them.
  std::vector<Entry> add(std::string_view line, bool eager);
  // The statements that are left, ended or not.
  std::vector<Entry> finish();

 private:
  std::string pending_;
  std::size_t first_line_ = 0;
  std::size_t lines_ = 0;
};

[[nodiscard]] std::vector<Entry> entries_of(std::string_view text);
// Whether Enter is to run the text, rather than to begin another line.
[[nodiscard]] bool is_whole_entry(std::string_view text);
// `help`, `quit` and `exit` count without a dot too.
[[nodiscard]] bool is_command_line(std::string_view line);
[[nodiscard]] std::string continuation_prompt(std::string_view prompt);
[[nodiscard]] std::string_view trimmed(std::string_view text);

struct StatementText {
  std::string first_word;  // In lower case.
  std::string second_word;
  std::string text;  // Without a last RETURN, which `onnxql rewrite` would refuse.
};
[[nodiscard]] std::vector<StatementText> statements_of(std::string_view text);

// A word of a command. Quotes and backslashes keep spaces in it.
struct Word {
  std::string text;
  bool quoted = false;
  std::size_t begin = 0;  // Bytes of the line.
  std::size_t end = 0;
};
[[nodiscard]] std::vector<Word> words_of(std::string_view line);
// With `~/` as the home folder.
[[nodiscard]] std::string expanded_path(std::string_view path);

}  // namespace onnxql::shell
