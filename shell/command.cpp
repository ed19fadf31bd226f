#include "shell/command.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/text.h"
#include "shell/dask_relay.h"
#include "shell/terminal.h"

namespace onnxql::shell {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};

// A positive number with one of the units behind it.
double parse_quantity(std::string_view text, std::string_view what, std::initializer_list<Unit> units,
                      std::string_view example) {
  constexpr double kLargest = 1e18;
  double number = 0;
  const auto [rest, fault] = std::from_chars(text.begin(), text.end(), number);
  for (const Unit& unit : units) {
    const bool fits = fault == std::errc() && number > 0 && number * unit.factor < kLargest;
    if (fits && equal_ignoring_case({rest, text.end()}, unit.suffix)) return std::ceil(number * unit.factor);
  }
  fail_usage(what, " wants ", example, ", not ", in_quotes(text));
}

}  // namespace

Status status_of(const Error& error) {
  switch (error.stage) {
    case Error::Stage::kModel:
      return Status::kIncomplete;
    case Error::Stage::kStopped:
      return interrupted() ? Status::kInterrupted : Status::kIncomplete;
    default:
      return Status::kWrongCall;
  }
}

void Option::accept(const std::string& value) const {
  if (!choices.empty() && !std::ranges::contains(choices, value)) {
    throw Error(Error::Stage::kUsage, concat(names, " wants one of ", join(choices, ", "), ", not ", in_quotes(value)),
                {}, suggest(value, choices));
  }
  set(value);
}

Option flag(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value_name, std::string help, std::string& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& text) { target = text; }};
}

Option list_option(std::string names, std::string value_name, std::string help, std::vector<std::string>& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& text) { target.push_back(text); }};
}

Option choice_option(std::string names, std::string help, std::vector<std::string> choices, std::string& target) {
  Option option = text_option(std::move(names), join(choices, "|"), std::move(help), target);
  option.choices = std::move(choices);
  return option;
}

Option count_option(std::string names, std::string help, int& target) {
  auto set = [&target, names](const std::string& text) { target = parse_count(text, names); };
  return {std::move(names), "N", std::move(help), std::move(set)};
}

int parse_count(std::string_view text, std::string_view what, int most) {
  int count = 0;
  const auto [rest, fault] = std::from_chars(text.begin(), text.end(), count);
  if (fault != std::errc() || rest != text.end() || count < 0 || count > most) {
    fail_usage(what, " wants a whole number from 0 to ", most, ", not ", in_quotes(text));
  }
  return count;
}

double parse_number(std::string_view text, std::string_view what) {
  double number = 0;
  const auto [rest, fault] = std::from_chars(text.begin(), text.end(), number);
  if (fault != std::errc() || rest != text.end() || !std::isfinite(number)) {
    fail_usage(what, " wants a number, not ", in_quotes(text));
  }
  return number;
}

std::pair<std::string, std::string> parse_assignment(std::string_view text, std::string_view what) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) fail_usage(what, " wants NAME=VALUE, not ", in_quotes(text));
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

Option CommonOptions::source_option() {
  Option option = list_option("SOURCE", "...", "A model (.onnx, .onnxtxt), a folder of models, or a catalog", sources);
  option.required = true;
  return option;
}

Option CommonOptions::expression_option() {
  return {"-e,--execute", "TEXT", "Statements to run",
          [this](const std::string& text) { scripts.push_back({.text = text}); }};
}

Option CommonOptions::file_option() {
  return {"-f,--file", "FILE", "A script: a file, std:NAME, or - for standard input",
          [this](const std::string& name) { scripts.push_back(read_script(name)); }};
}

Option CommonOptions::parameter_option() {
  return {"--param", "NAME=VALUE", "Sets $NAME to a Cypher literal, or else to a string",
          [this](const std::string& text) {
            auto [name, value] = parse_assignment(text, "--param");
            parameters.emplace_back(std::move(name), parse_parameter(value));
          }};
}

Option CommonOptions::threads_option() {
  return {"-j,--threads", "N", "Models to work on at once (default: one per core)", [this](const std::string& text) {
            constexpr int kMostThreads = 4096;
            engine.threads = parse_count(text, "-j", kMostThreads);
          }};
}

Option CommonOptions::timeout_option() {
  return {"--timeout", "SECONDS", "Stop after this time: 30, 500ms, 5m", [this](const std::string& text) {
            constexpr double kCentury = 3e12;  // Later deadlines overflow the clock.
            const double wanted = parse_quantity(
                text, "--timeout", {{"", 1e3}, {"s", 1e3}, {"ms", 1}, {"m", 6e4}, {"h", 3.6e6}}, "a time such as 30s");
            engine.timeout = std::chrono::milliseconds(static_cast<std::int64_t>(std::min(wanted, kCentury)));
          }};
}

Option CommonOptions::memory_option() {
  return {"--memory", "SIZE", "Stop past this much memory: 500M, 8G (default: most of the machine's)",
          [this](const std::string& text) {
            constexpr double kMega = 1U << 20U;
            constexpr double kGiga = 1U << 30U;
            const std::initializer_list<Unit> units = {{"M", kMega}, {"MB", kMega}, {"MiB", kMega},
                                                       {"G", kGiga}, {"GB", kGiga}, {"GiB", kGiga}};
            engine.memory_bytes =
                static_cast<std::uint64_t>(parse_quantity(text, "--memory", units, "a size such as 500M or 8G"));
          }};
}

Option CommonOptions::scheduler_option() {
  return {"--scheduler", "ADDRESS", "Work on the Dask cluster that has this scheduler: tcp://HOST:8786",
          [this](const std::string& address) {
            cluster = dask_relay(address);
            engine.cluster = cluster.get();
          }};
}

Database CommonOptions::open() const {
  Options options = engine;
  options.cancelled = &interrupted();
  Database database(options);
  for (const std::string& source : sources) database.add(source);
  for (const auto& [name, value] : parameters) database.set_parameter(name, value);
  return database;
}

void CommonOptions::require_script() const {
  if (scripts.empty()) throw Error(Error::Stage::kUsage, "nothing to run", {}, "give -e TEXT or -f FILE");
}

void CommonOptions::check_text_target(const std::string& path) const {
  const auto is_path = [&](const std::string& other) { return is_same_file(path, other); };
  if (ascii_lower(std::filesystem::path(path).extension().string()).starts_with(".onnx") ||
      std::ranges::any_of(sources, is_path) || std::ranges::any_of(scripts, is_path, &Script::name)) {
    fail_usage(in_quotes(path), " is the name of a model, a catalog or a script in use: choose another");
  }
}

}  // namespace onnxql::shell
