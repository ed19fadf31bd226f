#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "shell/interactive/entry.h"
#include "shell/interactive/session.h"

namespace onnxql::shell {

// What follows a command's name.
class Arguments {
 public:
  Arguments(std::string_view name, std::string_view text) : name_(name), text_(text) {}

  // Applies the options, and returns the other words. Fails if those are too few or too many.
  [[nodiscard]] std::vector<Word> take(std::size_t least, std::size_t most, std::span<const Option> options = {}) const;
  [[nodiscard]] std::string_view text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

struct DotCommand {
  // What Tab offers behind it.
  enum class Takes : std::uint8_t { kNothing, kPath, kScript, kModel, kOperator, kPiece, kFormat, kTopic };

  std::string_view name;  // With its dot.
  std::string_view arguments;
  std::string_view summary;
  std::string_view details;  // Lines for `.help NAME`.
  Takes takes;
  void (*run)(Session&, const Arguments&);
};

// In the order of `.help`.
[[nodiscard]] std::span<const DotCommand> dot_commands();
// By its name, or a beginning of it that no other has; the dot may be left out. Null if there is none.
[[nodiscard]] const DotCommand* find_dot_command(std::string_view name);

// Runs statements or a command. `source` names the text that it came from.
void run_entry(Session& session, const Entry& entry, const std::string& source);
// Stops at the first error.
void run_entries(Session& session, const Script& script);

// commands_models.cpp
void open_models(Session& session, const Arguments& arguments);
void close_models(Session& session, const Arguments& arguments);
void list_models(Session& session, const Arguments& arguments);
void use_model(Session& session, const Arguments& arguments);
void print_summary(Session& session, const Arguments& arguments);
void print_schema(Session& session, const Arguments& arguments);
// commands_subgraphs.cpp
void show_picture(Session& session, const Arguments& arguments);
void print_pattern(Session& session, const Arguments& arguments);
void export_model(Session& session, const Arguments& arguments);
// commands_edits.cpp
void print_diff(Session& session, const Arguments& arguments);
void undo_edit(Session& session, const Arguments& arguments);
void verify_edits(Session& session, const Arguments& arguments);
void save_models(Session& session, const Arguments& arguments);
void save_script(Session& session, const Arguments& arguments);
// topics.cpp
void print_help(Session& session, const Arguments& arguments);
[[nodiscard]] std::vector<std::string> help_topics();

}  // namespace onnxql::shell
