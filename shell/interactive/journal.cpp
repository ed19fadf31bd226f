#include "shell/interactive/journal.h"

#include <filesystem>

#include "base/text.h"
#include "onnxql/syntax.h"
#include "shell/interactive/entry.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

namespace fs = std::filesystem;

bool is_shipped(std::string_view name) { return name.starts_with("std:"); }

std::string include_statement(const std::string& name) { return concat("INCLUDE ", to_text(Value::string(name)), ';'); }

// With the value in place of each use of the parameter.
std::string substituted(std::string text, const std::string& name, const std::string& value) {
  const std::vector<Lexeme> lexemes = tokenize(text);
  for (auto lexeme = lexemes.rbegin(); lexeme != lexemes.rend(); ++lexeme) {
    const std::size_t size = lexeme->end - lexeme->begin;
    if (text.substr(lexeme->begin, size) == concat('$', name)) text.replace(lexeme->begin, size, value);
  }
  return text;
}

}  // namespace

void Journal::add(const Script& script, bool edited, const Map& parameters, const std::string& only_in) {
  const Item edit{
      .step = edited ? ++steps_ : 0, .parameters = edited ? parameters : Map(), .only_in = edited ? only_in : ""};
  const auto include = [&](const std::string& name) {
    items_.push_back(edit);
    items_.back().included = is_shipped(name) ? name : fs::absolute(name).lexically_normal().string();
  };
  if (is_shipped(script.name)) return include(script.name);
  for (const auto& [first_word, second_word, text] : statements_of(script.text)) {
    if (first_word == "include") {
      const std::string name = parse_parameter(second_word).as_string();
      include(is_shipped(name) ? name : (fs::path(script.name).parent_path() / name).string());
    } else if (first_word == "define") {
      items_.push_back({.text = text});
    } else if (edited && (first_word == "default" || changes_models(text)) && first_word != "explain" &&
               first_word != "profile" && first_word != "why") {
      items_.push_back(edit);
      items_.back().text = text;
    }
  }
}

void Journal::undo() {
  std::erase_if(items_, [&](const Item& item) { return item.step == steps_; });
  --steps_;
}

void Journal::forget_edits() {
  // An INCLUDE may have defined something too.
  for (Item& item : items_) item.is_forgotten |= item.step > 0;
  std::erase_if(items_, [](const Item& item) { return item.is_forgotten && !item.text.empty(); });
  for (Item& item : items_) item.step = 0;
  steps_ = 0;
}

std::string Journal::script(const std::string& folder) const {
  Map defaults;
  std::string head;
  std::string body;
  for (const Item& item : items_) {
    if (item.is_forgotten) continue;
    std::string text = item.text;
    if (text.empty())
      text = include_statement(is_shipped(item.included) ? item.included
                                                         : fs::proximate(item.included, fs::absolute(folder)).string());
    for (const auto& [name, value] : item.parameters.entries) {
      const Value* first = defaults.find(name);
      if (first == nullptr) {
        defaults.set(name, value);
        head += concat("DEFAULT $", name, " = ", to_text(value), ";\n");
      } else if (to_text(*first) != to_text(value)) {
        text = substituted(text, name, to_text(value));
        if (item.text.empty()) {
          print_warning(Error(Error::Stage::kUsage, concat(text, " ran with $", name, " = ", to_text(value),
                                                           ", but the script has ", to_text(*first))));
        }
      }
    }
    if (!item.only_in.empty()) body += concat("// In the shell, only for ", printable(item.only_in), ":\n");
    body += text + '\n';
  }
  return head + body;
}

std::vector<Script> Journal::definitions() const {
  std::vector<Script> scripts;
  scripts.reserve(items_.size());
  for (const Item& item : items_) {
    if (item.step == 0 || item.text.empty())
      scripts.push_back({item.text.empty() ? include_statement(item.included) : item.text});
  }
  return scripts;
}

}  // namespace onnxql::shell
