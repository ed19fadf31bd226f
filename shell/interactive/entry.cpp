#include "shell/interactive/entry.h"

#include <cstdlib>
#include <ranges>

#include "base/text.h"
#include "onnxql/syntax.h"
#include "onnxql/value.h"
#include "shell/layout.h"

namespace onnxql::shell {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

}  // namespace

std::vector<Entry> EntrySplitter::add(std::string_view line, bool eager) {
  if (lines_ == 0) line = without_bom(line);
  if (pending_.empty()) first_line_ = lines_;
  ++lines_;
  if (is_command_line(line) && is_complete(pending_)) {
    std::vector<Entry> entries = finish();
    entries.push_back({std::string(trimmed(line)), true, lines_ - 1});
    return entries;
  }
  pending_ += concat(line, '\n');
  const bool may_end = eager && line.find_first_of(";}") != std::string_view::npos;
  return may_end && is_complete(pending_) ? finish() : std::vector<Entry>();
}

std::vector<Entry> EntrySplitter::finish() {
  std::string text = std::exchange(pending_, "");
  if (trimmed(text).empty()) return {};
  text.pop_back();
  return {{std::move(text), false, first_line_}};
}

std::vector<Entry> entries_of(std::string_view text) {
  EntrySplitter splitter;
  std::vector<Entry> entries;
  for (const auto line : std::views::split(text, '\n'))
    entries.append_range(splitter.add(std::string_view(line), false));
  entries.append_range(splitter.finish());
  return entries;
}

bool is_whole_entry(std::string_view text) {
  const std::vector<Entry> entries = entries_of(text);
  return entries.empty() || entries.back().is_command || is_complete(entries.back().text);
}

bool is_command_line(std::string_view line) {
  line = trimmed(line);
  if (line.ends_with(';')) line.remove_suffix(1);
  return line.starts_with('.') || line == "help" || line == "quit" || line == "exit";
}

std::string continuation_prompt(std::string_view prompt) { return right_aligned("...> ", display_width(prompt)); }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<StatementText> statements_of(std::string_view text) {
  std::vector<Lexeme> lexemes = tokenize(text);
  std::erase_if(lexemes, [](const Lexeme& lexeme) { return lexeme.kind == Lexeme::Kind::kComment; });
  const auto word = [&](std::size_t i) {
    return i < lexemes.size() ? text.substr(lexemes[i].begin, lexemes[i].end - lexemes[i].begin) : ";";
  };
  std::vector<StatementText> statements;
  for (std::size_t first = 0, at = 0; first < lexemes.size(); first = ++at) {
    if (word(first) == ";") continue;
    std::size_t last = first;
    bool repeats = false;
    bool returns = false;
    for (int depth = 0; at < lexemes.size() && (depth > 0 || word(at) != ";"); ++at) {
      depth += word(at) == "{" ? 1 : word(at) == "}" ? -1 : 0;
      const bool is_clause = depth == 0 && lexemes[at].kind == Lexeme::Kind::kKeyword;
      repeats |= depth == 0 && equal_ignoring_case(word(at), "REPEAT") && word(at + 1) == "{";
      returns |= is_clause && equal_ignoring_case(word(at), "RETURN");
      if (!returns) last = at;
      if (repeats && depth == 0 && word(at) == "}") break;
    }
    const std::uint32_t begin = lexemes[first].begin;
    statements.push_back({ascii_lower(word(first)), std::string(word(first + 1)),
                          concat(text.substr(begin, lexemes[last].end - begin), repeats ? "" : ";")});
  }
  return statements;
}

std::vector<Word> words_of(std::string_view line) {
  std::vector<Word> words;
  for (std::size_t at = 0; (at = line.find_first_not_of(kSpaces, at)) != std::string_view::npos;) {
    Word word{.quoted = line[at] == '\'' || line[at] == '"', .begin = at};
    char quote = word.quoted ? line[at++] : '\0';
    for (; at < line.size() && (quote != '\0' || !kSpaces.contains(line[at])); ++at) {
      if (line[at] == quote) {
        quote = '\0';
      } else {
        word.text += line[at] == '\\' && at + 1 < line.size() ? line[++at] : line[at];
      }
    }
    word.end = at;
    words.push_back(std::move(word));
  }
  return words;
}

std::string expanded_path(std::string_view path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && (path == "~" || path.starts_with("~/")) ? concat(home, path.substr(1)) : std::string(path);
}

}  // namespace onnxql::shell
