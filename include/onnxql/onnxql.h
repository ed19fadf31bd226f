#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxql/error.h"
#include "onnxql/value.h"

// onnxql as a library. A Database holds models and answers queries; the other headers of this folder have the
// functions that rewrite, index, audit and compare them.
namespace onnxql {

[[nodiscard]] std::string_view version();

class Cluster;

struct Options {
  int threads = 0;                       // 0 for every core.
  std::chrono::milliseconds timeout{0};  // For each call; 0 for none.
  std::uint64_t memory_bytes = 0;        // The most that the process may hold; 0 for most of the machine's memory.
  const std::atomic<bool>* cancelled = nullptr;  // Set it, from any thread or a signal handler, to stop a call.
  bool keep_models = false;                      // Graphs stay in memory between calls. Weights never do.
  Cluster* cluster = nullptr;                    // If set, it does the work on each model: see cluster.h.
  // For a host that must look for interrupts itself: called about ten times a second, on the thread that made the call.
  // It may set `cancelled`. It must not throw, or use the Database.
  std::function<void()> heartbeat;
};

// Hears what a call produces, as it goes. Every method is called on the thread that made the call, and must not use
// the Database. An exception from one ends the call.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // Each statement that returns rows gives `begin`, its rows, and `end`.
  virtual void begin(std::span<const std::string> /*columns*/) {}
  // Returns whether more rows of this statement are wanted. The values may be copied and kept.
  virtual bool row(std::span<const Value> /*values*/) { return true; }
  virtual void end() {}
  virtual void warning(const Error& /*warning*/) {}
  // One model could not be done. The others still are.
  virtual void failure(const std::string& /*path*/, const Error& /*error*/) {}
  // In models.
  virtual void progress(std::size_t /*done*/, std::size_t /*total*/) {}
};

struct Table {
  std::vector<std::string> columns;
  std::vector<List> rows;
};

// A function that queries can call. Pieces of a model arrive as their descriptions. It may be called on several
// threads at once, and reports failure by throwing an Error of the stage kRun.
using Function = std::function<Value(std::span<const Value>)>;

// A set of models, numbered from 0 in the order in which they were added. For one thread at a time.
class Database {
 public:
  explicit Database(Options options = {});
  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // A model, a folder searched to any depth, or a catalog. No model is read yet.
  void add(const std::string& source);
  // A serialized ModelProto. `path` names it, and says where its external data lies.
  void add_bytes(const std::string& path, std::string bytes);
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] const std::string& path(std::size_t model) const;

  [[nodiscard]] Options& options();
  // These hold for every later script, as do a script's definitions.
  void set_parameter(std::string_view name, Value value);
  void clear_parameters();
  void add_function(std::string_view name, Function function);

  // Makes queries see this model alone; with nothing, all again.
  void focus(std::optional<std::size_t> model);

  // Runs a script that changes no model. Nothing runs unless the whole script compiles.
  void query(const Script& script, Observer& observer);
  // The rows of the last statement. Fails if any model cannot be read.
  [[nodiscard]] Table query(std::string_view text);
  // A property of an operator, tensor or other piece of a model that a result described.
  [[nodiscard]] Value property(const Value& description, std::string_view name);

  struct State;  // For the library's own use.
  [[nodiscard]] State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

// A file, a script that ships with the library ("std:lint"), or "-" for standard input.
[[nodiscard]] Script read_script(const std::string& name);
// The names of the scripts that ship with the library, with "std:".
[[nodiscard]] std::vector<std::string> shipped_scripts();
// A Cypher literal such as `[1, 'a']`; any other text is a string.
[[nodiscard]] Value parse_parameter(std::string_view text);

}  // namespace onnxql
