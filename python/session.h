#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "onnxql/rewrite.h"
#include "python/call.h"

namespace onnxql::python {

class Session;

// Where pieces of a model came from, and so until when their ids mean something.
struct Origin {
  // Calls `use` without the GIL. Fails (kUsage) if the pieces are out of date.
  void consult(const std::function<void(Database&)>& use) const;

  std::shared_ptr<Session> session;
  std::uint64_t edition = 0;
  // For the arguments of a Python function, which hold while it runs: its thread, and then no thread.
  std::optional<std::thread::id> function_thread;
};

// A Database as Python uses it: without the GIL, by one thread at a time, and stopped by Ctrl-C.
// It keeps no Python object between calls, so it is part of no cycle.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // `work` runs without the GIL. It fills the result, itself or through the observer. If this returns, the caller
  // finishes `call`.
  Rows run(Call& call, const std::function<void(Observer&, Rows&)>& work);
  // Call `work` without the GIL.
  void use(const Options& options, const std::function<void()>& work);
  void use(const std::function<void()>& work);
  void interrupt() { cancelled_ = true; }

  // These are for `work`.

  // For work that writes files. It runs on a thread of its own, so that this one always hears Ctrl-C at once, and the
  // others replace no more files after it.
  void attend(const std::function<void()>& work);
  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] Workspace& workspace();
  [[nodiscard]] std::shared_ptr<Origin> origin() { return std::make_shared<Origin>(shared_from_this(), edition_); }
  // Call before anything that may change a model.
  void outdate_pieces() { ++edition_; }
  [[nodiscard]] const std::atomic<bool>& cancelled() const { return cancelled_; }
  [[nodiscard]] const std::map<std::string, Function>& functions() const { return functions_; }

 private:
  friend Origin;

  static void handle_signals();
  [[nodiscard]] Value call_function(const std::string& name, std::span<const Value> arguments);

  Database database_;
  std::optional<Workspace> workspace_;
  std::map<std::string, Function> functions_;
  std::timed_mutex mutex_;
  std::atomic<bool> cancelled_ = false;
  std::uint64_t edition_ = 0;
  Call* call_ = nullptr;             // While one runs.
  std::exception_ptr interruption_;  // What a signal's handler has raised.
};

}  // namespace onnxql::python
