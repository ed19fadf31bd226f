#include <ranges>

#include "base/text.h"
#include "shell/commands.h"
#include "shell/row_writer.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

// The comment that a script starts with, as far as its first empty line.
std::string summary_of(std::string_view script) {
  std::vector<std::string> lines;
  for (const auto part : std::views::split(script, '\n')) {
    const std::string_view line(part);
    if (!line.starts_with("// ")) break;
    lines.emplace_back(line.substr(3));
  }
  return join(lines, " ");
}

class ScriptsCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"scripts", "List the scripts that ship with onnxql, or print one",
            "onnxql scripts\n"
            "onnxql scripts std:simplify > mine.oql"};
  }

  std::vector<Option> options() override {
    return {text_option("NAME", "NAME", "The script to print, with or without std:", name_),
            choice_option("--format", "How to print the list (default: table)", row_formats(), format_)};
  }

  Status run() override {
    if (!name_.empty()) {
      standard_output().write(read_script(name_.starts_with("std:") ? name_ : "std:" + name_).text);
      return Status::kDone;
    }
    Table table{.columns = {"script", "summary"}};
    for (const std::string& name : shipped_scripts()) {
      table.rows.push_back({Value::string(name), Value::string(summary_of(read_script(name).text))});
    }
    write_table(table, format_, standard_output());
    return Status::kDone;
  }

 private:
  std::string name_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> scripts_command() { return std::make_unique<ScriptsCommand>(); }

}  // namespace onnxql::shell
