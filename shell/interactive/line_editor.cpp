// libedit reads the keys and edits the text. It can show neither colour nor a prompt on each line, so what it draws is
// thrown away, and InputDisplay draws the text whenever libedit waits for a key.

#include "shell/interactive/line_editor.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <clocale>
#include <csignal>

#include "base/text.h"
#include "onnxql/value.h"
#include "shell/interactive/entry.h"
#include "shell/interactive/history.h"
#include "shell/interactive/input_display.h"
#include "shell/layout.h"

namespace onnxql::shell {
namespace {

using Outcome = unsigned char;  // One of libedit's CC_ codes.

constexpr wchar_t control(char letter) { return letter - '@'; }

std::string narrow(std::wstring_view text) {
  std::string out;
  for (const wchar_t c : text) append_code_point(out, c);
  return out;
}

std::wstring wide(std::string_view text) {
  std::wstring out;
  while (!text.empty()) {
    const auto [code, size] = first_code_point(text);
    out += code < 0 ? L'\uFFFD' : code;
    text.remove_prefix(size);
  }
  return out;
}

std::optional<wchar_t> read_character() {
  const auto first = read_byte();
  if (!first) return std::nullopt;
  std::string bytes(1, *first);
  for (int left = std::countl_one(static_cast<unsigned char>(*first)); left > 1; --left)
    bytes += read_byte().value_or(0);
  return wide(bytes).front();
}

std::string shared_beginning(std::span<const Completions::Choice> choices) {
  std::wstring shared = wide(choices[0].text);
  for (const auto& choice : choices) shared.erase(std::ranges::mismatch(shared, wide(choice.text)).in1, shared.end());
  return narrow(shared);
}

// The page of choices that holds the chosen one, in columns.
std::vector<std::string> menu_lines(std::span<const Completions::Choice> choices, std::size_t chosen,
                                    const Output& output) {
  constexpr std::size_t kMostLines = 8;
  const std::size_t folder = shared_beginning(choices).rfind('/') + 1;
  const auto label = [&](std::size_t i) {
    return cut(printable(choices[i].text.substr(folder)), std::max<std::size_t>(output.width(), 4) - 3);
  };
  std::size_t width = 0;
  for (std::size_t i = 0; i < choices.size(); ++i) width = std::max(width, display_width(label(i)) + 2);
  const std::size_t columns = std::max<std::size_t>(1, (output.width() - 1) / width);
  const std::size_t page = columns * kMostLines;
  const std::size_t first = chosen < choices.size() ? chosen / page * page : 0;
  const std::size_t end = std::min(choices.size(), first + page);
  std::vector<std::string> lines;
  for (std::size_t i = first; i < end; ++i) {
    if (i % columns == 0) lines.emplace_back();
    lines.back() += output.styled(i == chosen ? Style::kBold : Style::kDim, padded(label(i), width));
  }
  if (end < choices.size()) lines.push_back(output.styled(Style::kDim, concat("and ", choices.size() - end, " more")));
  return lines;
}

class LineEditor final : public Typist, private LibEdit {
 public:
  explicit LineEditor(Completer completer) : completer_(std::move(completer)) {
    el_wset(editor(), EL_CLIENTDATA, this);
    el_wset(editor(), EL_EDITOR, L"emacs");
    el_set(editor(), EL_HIST, history, history_.get());
    el_wset(editor(), EL_GETCFN, +[](EditLine* editor, wchar_t* key) { return of(editor).next_key(*key); });
    // Ctrl-C and Ctrl-Z come as keys.
    el_wset(editor(), EL_SETTY, L"-d", L"-isig", nullptr);
    bind(L"ed-delete-prev-word", {L"^W"});
    bind(L"ed-delete-next-char", {L"\\e[3~"});
    bind(L"ed-prev-word", {L"\\e[1;5D", L"\\e[1;3D"});
    bind(L"em-next-word", {L"\\e[1;5C", L"\\e[1;3C"});
    el_source(editor(), nullptr);
    bind(L"ed-prev-history", {L"^P"});
    bind(L"ed-next-history", {L"^N"});
    add<&LineEditor::enter>(L"enter", {L"^M", L"^J"});
    add<&LineEditor::break_line>(L"break-line", {L"\\e^M", L"\\e^J"});
    add<&LineEditor::cancel>(L"cancel", {L"^C"});
    add<&LineEditor::suspend>(L"suspend", {L"^Z"});
    add<&LineEditor::clear>(L"clear", {L"^L"});
    add<&LineEditor::complete<true>>(L"complete", {L"^I"});
    add<&LineEditor::complete<false>>(L"complete-back", {L"\\e[Z"});
    add<&LineEditor::search>(L"search", {L"^R"});
    add<&LineEditor::paste>(L"paste", {L"\\e[200~"});
    add<&LineEditor::up>(L"up", {L"\\e[A", L"\\eOA"});
    add<&LineEditor::down>(L"down", {L"\\e[B", L"\\eOB"});
    add<&LineEditor::home>(L"home", {L"^A", L"\\e[H", L"\\eOH", L"\\e[1~"});
    add<&LineEditor::end>(L"end", {L"^E", L"\\e[F", L"\\eOF", L"\\e[4~"});
  }

  std::optional<std::string> read(const std::string& prompt) override {
    std::optional<std::string> entry = edit(prompt, false);
    if (entry && !trimmed(*entry).empty()) remember(std::string(trimmed(*entry)));
    return entry;
  }

  bool confirm(const std::string& question) override {
    return says_yes(edit(question + " [y/N] ", true).value_or("")) || input_ended_;
  }

  void remember(const std::string& text) override { history_.add(text); }

 private:
  enum class Ending : std::uint8_t { kNone, kEntered, kCancelled };
  struct Menu {
    Completions completions;
    std::size_t chosen = SIZE_MAX;
    std::wstring text;  // The menu stays while the text and the cursor are as it left them.
    std::size_t cursor = 0;
  };

  static LineEditor& of(EditLine* editor) {
    void* self = nullptr;
    static const LibEdit functions;
    functions.el_wget(editor, EL_CLIENTDATA, &self);
    return *static_cast<LineEditor*>(self);
  }
  [[nodiscard]] EditLine* editor() const { return editor_.get(); }

  void bind(const wchar_t* name, std::initializer_list<const wchar_t*> keys) {
    for (const wchar_t* key : keys) el_wset(editor(), EL_BIND, key, name, nullptr);
  }

  template <Outcome (LineEditor::*kAction)()>
  void add(const wchar_t* name, std::initializer_list<const wchar_t*> keys) {
    el_wset(
        editor(), EL_ADDFN, name, name, +[](EditLine* editor, wint_t) -> Outcome {
          try {
            return (of(editor).*kAction)();
          } catch (const std::exception&) {  // It cannot pass through libedit.
            return CC_ERROR;
          }
        });
    bind(name, keys);
  }

  std::optional<std::string> edit(const std::string& prompt, bool is_question) {
    prompt_ = prompt;
    is_question_ = is_question;
    ending_ = Ending::kNone;
    menu_ = {};
    mark_pastes(true);
    int count = 0;
    el_wgets(editor(), &count);
    mark_pastes(false);
    if (ending_ == Ending::kNone) display_.leave({prompt_});
    if (ending_ == Ending::kEntered) return entered_;
    return ending_ == Ending::kCancelled || interrupted() ? std::optional<std::string>("") : std::nullopt;
  }

  void mark_pastes(bool on) { output_.write(on ? "\x1b[?2004h" : "\x1b[?2004l"); }

  int next_key(wchar_t& key) try {
    if (!input_is_waiting()) display_.draw(view());
    const auto character = read_character();
    input_ended_ = !character && !interrupted();
    key = character.value_or(0);
    return character ? 1 : 0;
  } catch (const std::exception&) {
    input_ended_ = true;
    return 0;
  }

  [[nodiscard]] std::wstring_view text() const { return {el_wline(editor())->buffer, el_wline(editor())->lastchar}; }
  [[nodiscard]] std::size_t cursor() const { return el_wline(editor())->cursor - el_wline(editor())->buffer; }
  [[nodiscard]] std::size_t cursor_byte() const { return narrow(text().substr(0, cursor())).size(); }
  [[nodiscard]] std::size_t line_start(std::size_t at) const { return text().substr(0, at).rfind(L'\n') + 1; }
  [[nodiscard]] std::size_t line_end(std::size_t at) const { return std::min(text().size(), text().find(L'\n', at)); }
  [[nodiscard]] bool menu_is_open() const {
    return !menu_.completions.choices.empty() && menu_.text == text() && menu_.cursor == cursor();
  }

  [[nodiscard]] InputDisplay::View view() const {
    InputDisplay::View view{prompt_, narrow(text()), cursor_byte()};
    const auto hint = [&](const std::string& line) {
      view.footer = {output_.styled(Style::kDim, cut(printable(line), output_.width() - 1))};
    };
    if (!search_line_.empty()) {
      hint(search_line_);
    } else if (menu_is_open()) {
      view.footer = menu_lines(menu_.completions.choices, menu_.chosen, output_);
    } else if (view.text.ends_with('\n') && !is_whole_entry(view.text)) {
      hint("A statement ends with ;");
    }
    return view;
  }

  Outcome move_to(std::size_t at) {
    el_cursor(editor(), static_cast<int>(at - cursor()));
    return CC_REFRESH;
  }

  // Replaces the text from `begin` up to the cursor.
  Outcome replace(std::size_t begin, const std::wstring& with) {
    el_deletestr(editor(), static_cast<int>(cursor() - begin));
    el_winsertstr(editor(), with.c_str());
    return CC_REFRESH;
  }

  Outcome finish(Ending ending) {
    ending_ = ending;
    entered_ = narrow(text());
    display_.leave({prompt_, ending == Ending::kCancelled ? entered_ + "^C" : entered_});
    return CC_NEWLINE;
  }

  Outcome enter() { return is_question_ || is_whole_entry(narrow(text())) ? finish(Ending::kEntered) : break_line(); }
  Outcome break_line() { return replace(cursor(), L"\n"); }
  Outcome cancel() { return finish(Ending::kCancelled); }
  Outcome home() { return move_to(line_start(cursor())); }
  Outcome end() { return move_to(line_end(cursor())); }

  Outcome clear() {
    display_.clear_screen();
    return CC_REFRESH;
  }

  Outcome suspend() {
    display_.leave(view());
    mark_pastes(false);
    el_wset(editor(), EL_PREP_TERM, 0);
    kill(0, SIGTSTP);  // As the terminal would have done.
    el_wset(editor(), EL_PREP_TERM, 1);
    mark_pastes(true);
    return CC_REFRESH;
  }

  Outcome press(wchar_t key) {
    el_wpush(editor(), std::wstring(1, key).c_str());
    return CC_REFRESH;
  }

  Outcome move_to_line(std::size_t start) {
    return move_to(std::min(start + cursor() - line_start(cursor()), line_end(start)));
  }

  Outcome up() {
    const std::size_t start = line_start(cursor());
    return start == 0 ? press(control('P')) : move_to_line(line_start(start - 1));
  }

  Outcome down() {
    const std::size_t stop = line_end(cursor());
    return stop == text().size() ? press(control('N')) : move_to_line(stop + 1);
  }

  // Pasted text runs nothing and completes nothing.
  Outcome paste() {
    constexpr std::wstring_view kEnd = L"\x1b[201~";
    std::wstring pasted;
    while (!pasted.ends_with(kEnd)) {
      const auto character = read_character();
      if (!character) return CC_EOF;
      pasted += *character;
    }
    pasted.resize(pasted.size() - kEnd.size());
    // libedit has the terminal swap CR and LF.
    if (pasted.contains(L"\n\r")) std::erase(pasted, L'\r');
    std::ranges::replace(pasted, L'\r', L'\n');
    return replace(cursor(), pasted);
  }

  // The first Tab takes what all choices share and lists them, and each further one tries the next.
  template <bool kForward>
  Outcome complete() {
    if (is_question_) return CC_NORM;
    const std::string typed = narrow(text());
    const bool was_open = menu_is_open();
    if (!was_open) menu_ = {completer_(typed, cursor_byte())};
    auto& [begin, choices] = menu_.completions;
    if (choices.empty()) return CC_NORM;
    std::string chosen = choices[0].text;
    if (was_open) {
      const std::size_t count = choices.size();
      menu_.chosen = kForward ? (menu_.chosen + 1) % count : (std::min(menu_.chosen, count) + count - 1) % count;
      chosen = choices[menu_.chosen].text;
    } else if (choices.size() == 1) {
      if (!typed.substr(cursor_byte()).starts_with(choices[0].suffix)) chosen += choices[0].suffix;
      choices.clear();
    } else {
      chosen = shared_beginning(choices);
      const std::string word = typed.substr(begin, cursor_byte() - begin);
      if (chosen.size() <= word.size() || !ascii_lower(chosen).contains(ascii_lower(word))) chosen = word;
    }
    replace(wide(typed.substr(0, begin)).size(), wide(chosen));
    menu_.text = text();
    menu_.cursor = cursor();
    return CC_REFRESH;
  }

  // libedit's own search takes brackets and stars for a regular expression, and heeds case.
  Outcome search() {
    const std::vector<std::string> entries = history_.entries();
    const std::wstring original(text());
    const auto show = [&](const std::wstring& entry) {
      move_to(text().size());
      return replace(0, entry);
    };
    std::wstring wanted;
    std::size_t at = 0;
    bool found = true;
    while (true) {
      search_line_ = concat(found ? "search: " : "not found: ", narrow(wanted));
      wchar_t key = 0;
      const bool has_key = el_wgetc(editor(), &key) == 1;
      search_line_.clear();
      if (!has_key) return CC_EOF;
      if (key == control('G')) return show(original);
      if (key == L'\x7f' || key == control('H')) {
        if (!wanted.empty()) wanted.pop_back();
        at = 0;
      } else if (key >= L' ') {
        wanted += key;
      } else if (key != control('R')) {
        return press(key);
      }
      const std::string needle = ascii_lower(narrow(wanted));
      const std::string passed = key == control('R') ? narrow(text()) : "";
      const auto match = std::find_if(
          entries.begin() + static_cast<std::ptrdiff_t>(at), entries.end(),
          [&](const std::string& entry) { return entry != passed && ascii_lower(entry).contains(needle); });
      found = match != entries.end();
      if (!found) continue;
      at = match - entries.begin();
      show(wide(*match));
    }
  }

  Completer completer_;
  Output& output_ = standard_output();
  InputDisplay display_{output_};
  InputHistory history_;
  std::unique_ptr<FILE, int (*)(FILE*)> discarded_{fopencookie(nullptr, "w", {}), std::fclose};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{
      el_init_fd("onnxql", stdin, discarded_.get(), discarded_.get(), STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO),
      el_end};
  std::string prompt_;
  bool is_question_ = false;
  Ending ending_ = Ending::kNone;
  std::string entered_;
  bool input_ended_ = false;
  Menu menu_;
  std::string search_line_;
};

}  // namespace

std::unique_ptr<Typist> make_line_editor(Completer completer) {
  // The program speaks UTF-8 in every locale, and libedit takes only characters that the locale can print.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return std::make_unique<LineEditor>(std::move(completer));
}

}  // namespace onnxql::shell
