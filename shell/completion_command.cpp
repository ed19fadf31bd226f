// Completion scripts for bash and zsh, made from the options that the subcommands declare.

#include <ranges>

#include "base/text.h"
#include "shell/commands.h"
#include "shell/help.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

using Commands = std::vector<std::unique_ptr<Command>>;

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }
bool takes_script(const Option& option) { return option.names == "-f,--file"; }

std::string bash_case(Command& command) {
  const std::vector<Option> options = command.options();
  std::string text = concat("    ", command.help().name, ")\n      options='--help ", join(option_names(options), " "),
                            "'\n      case $previous in\n");
  for (const Option& option : options) {
    if (option.choices.empty() && !takes_script(option)) continue;
    text += concat("        ", is_positional(option) ? command.help().name : join(option_names({&option, 1}), "|"),
                   ") words='", join(takes_script(option) ? shipped_scripts() : option.choices, " "), "' ;;\n");
  }
  return text + "      esac ;;\n";
}

std::string bash_script(const Commands& commands) {
  std::string names = "help";
  std::string cases;
  for (const auto& command : commands) {
    names += concat(' ', command->help().name);
    cases += bash_case(*command);
  }
  // The line is split anew, since bash breaks words at the colon of std:NAME.
  return concat(R"(_onnxql() {
  local line=${COMP_LINE:0:COMP_POINT} options='--help --version' words=
  local current=${line##* } before
  read -ra before <<< "${line%"$current"}"
  local previous=${before[${#before[@]} - 1]}
  case ${before[1]-} in
    ''|help) words=')",
                names, "' ;;\n", cases, R"sh(  esac
  [[ $current == -* ]] && words=$options
  COMPREPLY=($(compgen -W "$words" -- "$current"))
  [[ $COMP_WORDBREAKS == *:* ]] && COMPREPLY=("${COMPREPLY[@]#"${current%"${current##*:}"}"}")
  return 0
}
complete -o default -F _onnxql onnxql
)sh");
}

// For use between single quotes, in a specification of _arguments.
std::string zsh_escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (std::string_view("[]:\\$").contains(c)) out += '\\';
    out += c == '\'' ? R"('\'')" : std::string(1, c);
  }
  return out;
}

std::string zsh_action(const Option& option) {
  if (!option.choices.empty()) return concat('(', zsh_escaped(join(option.choices, " ")), ')');
  if (takes_script(option)) return "_onnxql_scripts";
  return is_positional(option) || option.value_name.contains("FILE") || option.value_name.contains("DIR") ? "_files"
                                                                                                          : " ";
}

std::string zsh_case(Command& command) {
  std::string text = concat("    ", command.help().name, ") _arguments '--help[Show options and examples]'");
  for (const Option& option : command.options()) {
    const std::string value =
        concat(':', zsh_escaped(is_positional(option) ? option.names : option.value_name), ':', zsh_action(option));
    if (is_positional(option)) text += concat(" \\\n      '", option.value_name == "..." ? "*" : "", value, '\'');
    for (const std::string& name : option_names({&option, 1})) {
      text += concat(" \\\n      '*", name, '[', zsh_escaped(option.help), ']', option.value_name.empty() ? "" : value,
                     '\'');
    }
  }
  return text + " ;;\n";
}

std::string zsh_script(const Commands& commands) {
  std::string described;
  std::string cases;
  for (const auto& command : commands) {
    described += concat("\n    '", command->help().name, ':', zsh_escaped(command->help().summary), '\'');
    cases += zsh_case(*command);
  }
  return concat("#compdef onnxql\n_onnxql_scripts() {\n  compadd -- ", join(shipped_scripts(), " "), R"(
  _files
}
_onnxql() {
  local -a subcommands=()",
                described, R"()
  if (( CURRENT == 2 )); then
    _describe command subcommands
    _files
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
)",
                cases, R"(    *) _files ;;
  esac
}
if [[ $funcstack[1] == _onnxql ]]; then _onnxql "$@"; else compdef _onnxql onnxql; fi
)");
}

class CompletionCommand final : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"completion", "Print a script that makes Tab complete onnxql's arguments",
            "source <(onnxql completion bash)    # in ~/.bashrc\n"
            "source <(onnxql completion zsh)     # in ~/.zshrc, after compinit"};
  }

  std::vector<Option> options() override {
    Option shell = choice_option("SHELL", "bash or zsh", {"bash", "zsh"}, shell_);
    shell.required = true;
    return {shell};
  }

  Status run() override {
    standard_output().write(shell_ == "bash" ? bash_script(all_commands()) : zsh_script(all_commands()));
    return Status::kDone;
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace onnxql::shell
