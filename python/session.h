#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "onnxql/cluster.h"
#include "onnxql/rewrite.h"
#include "python/rows.h"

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
  // `call` is an onnxql._call.Call: it gives the settings, parameters and functions, and gets the warnings and
  // failures. `work` runs without the GIL. It fills the result, itself or through the observer.
  Rows run(nb::handle call, const std::function<void(Observer&, Rows&)>& work);
  // Calls `work` without the GIL, and with no settings.
  void use(const std::function<void()>& work);
  void interrupt() { cancelled_ = true; }

  // These are for `work`.

  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] Workspace& workspace();
  [[nodiscard]] std::shared_ptr<Origin> origin() { return std::make_shared<Origin>(shared_from_this(), edition_); }
  // Call before anything that may change a model.
  void outdate_pieces() { ++edition_; }
  [[nodiscard]] const std::atomic<bool>& cancelled() const { return cancelled_; }
  [[nodiscard]] const std::map<std::string, Function>& functions() const { return functions_; }

 private:
  friend Origin;

  [[nodiscard]] Value call_function(const std::string& name, std::span<const Value> arguments);

  Database database_;
  std::optional<Workspace> workspace_;
  std::map<std::string, Function> functions_;
  std::mutex mutex_;
  std::atomic<bool> cancelled_ = false;
  std::uint64_t edition_ = 0;
  nb::handle call_;              // While one runs.
  nb::handle python_functions_;  // Those of `call_`, by name.
};

}  // namespace onnxql::python
