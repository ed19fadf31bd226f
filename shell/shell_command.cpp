#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "shell/commands.h"
#include "shell/interactive/completion.h"
#include "shell/interactive/dot_commands.h"
#include "shell/layout.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

std::string prompt_of(Session& session) {
  constexpr std::size_t kLongestName = 16;
  const auto model = session.in_use();
  return concat(model ? concat('[', cut(printable(session.name_of(*model)), kLongestName), "] ") : "",
                session.workspace().unsaved().empty() ? "" : "*", "onnxql> ");
}

void greet(Session& session) {
  const Database& database = session.database();
  const std::string models = database.size() == 0   ? "no model is open"
                             : database.size() == 1 ? printable(database.path(0))
                                                    : concat(with_commas(database.size()), " models");
  print_note(concat("onnxql ", version(), ": ", models));
  session.screen.remark(database.size() == 0 ? "Try .open or .help. Tab completes, and Ctrl-D leaves."
                                             : "Try .summary or .help. Tab completes, and Ctrl-D leaves.");
}

// No error ends the shell.
void run_typed(Session& session, const std::string& text) {
  try {
    run_entries(session, {.text = text});
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped && interrupted()) return print_note("\rStopped.");
    print_error(error);
  } catch (const ClosedPipe&) {
    throw;
  } catch (const std::exception& error) {
    print_error(Error(Error::Stage::kStopped, error.what()));
  }
}

void converse(Session& session) {
  survive_interrupts();
  const std::unique_ptr<Typist> typist =
      standard_output().moves_cursor() ? make_line_editor(make_completer(session)) : std::make_unique<PlainTypist>();
  session.typist = typist.get();
  session.screen.interactive = true;
  greet(session);
  while (!session.ended) {
    interrupted() = told_to_end();
    const std::optional<std::string> text = typist->read(prompt_of(session));
    if (text && !told_to_end()) {
      run_typed(session, *text);
    } else {
      session.ended = session.may_drop_edits("Leave");
    }
  }
  session.typist = nullptr;
}

// Each statement runs as soon as it is whole, so that another program can hold a dialogue through pipes.
void run_standard_input(Session& session) {
  EntrySplitter splitter;
  for (bool more = true; more && !session.ended;) {
    const std::optional<std::string> line = read_line();
    if (interrupted()) throw Error(Error::Stage::kStopped, "stopped");
    more = line.has_value();
    for (const Entry& entry : more ? splitter.add(*line, true) : splitter.finish())
      run_entry(session, entry, kStandardInput);
  }
}

class ShellCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"shell", "Explore and edit models; this runs if no command is named",
            "onnxql model.onnx\n"
            "onnxql zoo.db\n"
            "onnxql model.onnx -e .summary\n"
            "onnxql model.onnx < session.txt"};
  }

  std::vector<Option> options() override {
    Option sources = common_.source_option();
    sources.required = false;
    Option expression = common_.expression_option();
    expression.help = "Run these statements or commands, and leave";
    return {sources,
            expression,
            common_.file_option(),
            common_.parameter_option(),
            choice_option("--format", "How to print rows, as .mode (default: table)", row_formats(), format_),
            common_.threads_option(),
            common_.timeout_option(),
            common_.memory_option()};
  }

  Status run() override {
    check_for_misspelt_command();
    Session session(common_);
    session.screen.mode = format_;
    if (common_.scripts.empty() && isatty(STDIN_FILENO) != 0) {
      converse(session);
      return told_to_end() ? Status::kInterrupted : Status::kDone;
    }
    for (const Script& script : common_.scripts) run_entries(session, script);
    if (common_.scripts.empty()) run_standard_input(session);
    if (!session.ended) std::ignore = session.may_drop_edits("Leave");
    return session.status;
  }

 private:
  void check_for_misspelt_command() const {
    std::error_code ignored;
    if (common_.sources.empty() || std::filesystem::exists(common_.sources[0], ignored)) return;
    std::vector<std::string> names;
    for (const auto& command : all_commands()) names.push_back(command->help().name);
    if (const std::string nearest = suggest(common_.sources[0], names); !nearest.empty()) {
      throw Error(Error::Stage::kUsage, concat(in_quotes(common_.sources[0]), " is neither a command nor a file"), {},
                  nearest);
    }
  }

  CommonOptions common_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> shell_command() { return std::make_unique<ShellCommand>(); }

}  // namespace onnxql::shell
