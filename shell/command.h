#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"

// What a subcommand is made of. Only command_line.cpp knows the library that parses the options.
namespace onnxql::shell {

enum class Status : int {
  kDone = 0,
  kFindings = 1,    // Or differences.
  kWrongCall = 2,   // Or a wrong script.
  kIncomplete = 3,  // A model failed, output could not be written, or time or memory ran out.
  kInterrupted = 130,
  kClosedPipe = 141,
};

[[nodiscard]] Status status_of(const Error& error);

struct Option {
  // Calls `set`, unless the value is none of the choices.
  void accept(const std::string& value) const;

  std::string names;       // "-o,--output", or "SOURCE" for a positional argument.
  std::string value_name;  // "FILE"; empty for a flag. Of the positional arguments, the one with "..." takes many.
  std::string help;
  // Called for each occurrence, in the order of the command line. It may fail with kUsage.
  std::function<void(const std::string&)> set;
  std::vector<std::string> choices;  // Empty for any value.
  bool required = false;
};

// The targets must outlive the option.
[[nodiscard]] Option flag(std::string names, std::string help, bool& target);
[[nodiscard]] Option text_option(std::string names, std::string value_name, std::string help, std::string& target);
[[nodiscard]] Option list_option(std::string names, std::string value_name, std::string help,
                                 std::vector<std::string>& target);
[[nodiscard]] Option choice_option(std::string names, std::string help, std::vector<std::string> choices,
                                   std::string& target);
[[nodiscard]] Option count_option(std::string names, std::string help, int& target);
// All of `text` as a whole number from 0 to `most`.
[[nodiscard]] int parse_count(std::string_view text, std::string_view what, int most = 1'000'000'000);
// All of `text` as a finite number. `what` names it in the error.
[[nodiscard]] double parse_number(std::string_view text, std::string_view what);
// Splits NAME=VALUE.
[[nodiscard]] std::pair<std::string, std::string> parse_assignment(std::string_view text, std::string_view what);
[[nodiscard]] bool is_same_file(const std::string& a, const std::string& b);

// The options that subcommands share. Each subcommand lists those that it takes.
struct CommonOptions {
  [[nodiscard]] Option source_option();      // SOURCE..., required
  [[nodiscard]] Option expression_option();  // -e
  [[nodiscard]] Option file_option();        // -f
  [[nodiscard]] Option parameter_option();   // --param
  [[nodiscard]] Option threads_option();     // -j
  [[nodiscard]] Option timeout_option();     // --timeout
  [[nodiscard]] Option memory_option();      // --memory
  [[nodiscard]] Option scheduler_option();   // --scheduler

  // With the sources added and the parameters set. Ctrl-C stops its calls.
  [[nodiscard]] Database open() const;
  // Fails unless -e or -f was given.
  void require_script() const;
  // Fails if writing text there would destroy a model, a source or a script.
  void check_text_target(const std::string& path) const;

  std::vector<std::string> sources;
  std::vector<Script> scripts;  // Of -e and -f, in the order given.
  std::vector<std::pair<std::string, Value>> parameters;
  Options engine;
  std::shared_ptr<Cluster> cluster;  // That of `engine`.
};

class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;   // One line, without a full stop.
    std::string examples;  // Lines, shown as they are under "Examples:".
  };

  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  [[nodiscard]] virtual Help help() const = 0;
  [[nodiscard]] virtual std::vector<Option> options() = 0;
  // An Error that it throws is printed, and gives the exit status. Standard output is flushed afterwards.
  virtual Status run() = 0;
};

}  // namespace onnxql::shell
