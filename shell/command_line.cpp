#include "shell/command_line.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "shell/commands.h"
#include "shell/help.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const auto set = [&option](const std::string& value) { option.accept(value); };
  CLI::Option* added = nullptr;
  if (!option.names.starts_with('-')) {
    added = app.add_option(option.names)->each(set);
    if (option.value_name == "...") added->expected(1, -1)->allow_extra_args();
  } else if (option.value_name.empty()) {
    added = app.add_flag_callback(option.names, [&option] { option.set(""); });
  } else {
    added = app.add_option_function<std::string>(option.names, set)->trigger_on_parse();
  }
  added->required(option.required);
}

// Returns whether the command is to run, rather than to show its help.
bool parse(Command& command, std::span<const std::string> arguments) {
  const std::vector<Option> options = command.options();
  CLI::App app;
  app.allow_extras();
  for (const Option& option : options) add_option(app, option);
  const std::string see_help = concat("see 'onnxql ", command.help().name, " --help'");
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ParseError& error) {
    if (app.remaining_size() == 0) throw Error(Error::Stage::kUsage, error.what(), {}, see_help);
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    const std::string nearest = suggest(extra.substr(0, extra.find('=')), option_names(options));
    throw Error(Error::Stage::kUsage,
                concat(extra.starts_with('-') ? "unknown option " : "one argument too many: ", in_quotes(extra)), {},
                nearest.empty() ? see_help : nearest);
  }
  return true;
}

Status dispatch(std::span<const std::string> arguments) {
  const auto commands = all_commands();
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "--version" || first == "-V") {
    standard_output().write(concat("onnxql ", version(), '\n'));
    return Status::kDone;
  }
  const bool asks_help = first == "help";
  if (asks_help) arguments = arguments.subspan(1);
  const auto named = std::ranges::find_if(
      commands, [&](const auto& command) { return !arguments.empty() && command->help().name == arguments.front(); });
  const bool is_named = named != commands.end();
  Command& command = is_named ? **named : *commands.front();
  if (!asks_help && parse(command, arguments.subspan(is_named ? 1 : 0))) return command.run();
  standard_output().write(is_named ? command_help(command) : program_help(commands));
  return Status::kDone;
}

}  // namespace

Status run_command_line(std::span<const std::string> arguments) {
  handle_signals();
  try {
    const Status status = dispatch(arguments);
    standard_output().flush();
    return status;
  } catch (const ClosedPipe&) {
    return Status::kClosedPipe;
  } catch (const Error& error) {
    print_error(error);
    return status_of(error);
  } catch (const std::bad_alloc&) {
    print_error(Error(Error::Stage::kStopped, "out of memory"));
  } catch (const std::exception& error) {
    print_error(Error(Error::Stage::kStopped, error.what()));
  }
  return Status::kIncomplete;
}

}  // namespace onnxql::shell
