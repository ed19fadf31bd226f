#include "python/session.h"

#include <unistd.h>

#include <boost/scope/scope_exit.hpp>
#include <future>

namespace onnxql::python {
namespace {

// Of a thread that only waits.
constexpr std::chrono::milliseconds kSignalInterval{5};

// The session whose work this thread is in the middle of.
thread_local Session* working_for = nullptr;

class Working {
 public:
  explicit Working(Session& session) : outer_(std::exchange(working_for, &session)) {}
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;
  ~Working() { working_for = outer_; }

 private:
  Session* outer_;
};

class CallObserver final : public Observer {
 public:
  CallObserver(Call& call, Session& session, Rows& rows) : call_(call), session_(session), rows_(rows) {}

  void begin(std::span<const std::string> columns) override { rows_.reset(columns, session_.origin()); }
  bool row(std::span<const Value> values) override {
    rows_.add(values);
    return true;
  }
  void warning(const Error& warning) override { call_.note_warning(warning); }
  void failure(const std::string& path, const Error& error) override { call_.note_failure(path, error); }

 private:
  Call& call_;
  Session& session_;
  Rows& rows_;
};

}  // namespace

void Origin::consult(const std::function<void(Database&)>& use) const {
  if (function_thread) {
    if (*function_thread != std::this_thread::get_id())
      throw Error(Error::Stage::kUsage, "a function's arguments can be looked into only while it runs, on its thread");
    const nb::gil_scoped_release released;
    use(session->database_);
    return;
  }
  session->use([&] {
    if (edition != session->edition_)
      throw Error(Error::Stage::kUsage, "the models have been edited since this was found", {}, "run the query again");
    use(session->database_);
  });
}

// Python handles signals only on its main thread, and only when that thread asks.
void Session::handle_signals() {
  if (gettid() != getpid() || working_for->interruption_) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return;
  working_for->interruption_ = std::make_exception_ptr(nb::python_error());
  working_for->interrupt();
}

void Session::use(const Options& options, const std::function<void()>& work) {
  if (working_for == this)
    throw Error(Error::Stage::kUsage, "a function or signal handler cannot use the database whose call it runs in");
  const nb::gil_scoped_release released;
  std::unique_lock lock(mutex_, std::try_to_lock);
  while (!lock && !lock.try_lock_for(kSignalInterval)) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  const Working working(*this);
  cancelled_.store(false, std::memory_order_relaxed);
  Options& current = database_.options() = options;
  current.cancelled = &cancelled_;
  current.heartbeat = handle_signals;
  try {
    work();
  } catch (...) {
    if (!interruption_) throw;
  }
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
}

// Whoever asks about one piece of a model will ask about the next.
void Session::use(const std::function<void()>& work) { use({.keep_models = true}, work); }

Rows Session::run(Call& call, const std::function<void(Observer&, Rows&)>& work) {
  const auto function_names = nb::len(call.functions()) == 0 ? std::vector<std::string>() : texts_of(call.functions());
  Rows rows;
  const auto set_up_and_work = [&] {
    call_ = &call;
    database_.clear_parameters();
    for (const auto& [name, value] : call.parameters().entries) database_.set_parameter(name, value);
    for (const std::string& name : function_names) {
      if (functions_.contains(name)) continue;
      const Function function = [this, name](std::span<const Value> arguments) {
        return call_function(name, arguments);
      };
      database_.add_function(name, function);
      functions_[name] = function;
    }
    CallObserver observer(call, *this, rows);
    work(observer, rows);
  };
  call.attempt([&] { use(call.options(), std::cref(set_up_and_work)); });
  return rows;
}

void Session::attend(const std::function<void()>& work) {
  auto running = std::async(std::launch::async, [&] {
    const Working working(*this);
    work();
  });
  while (running.wait_for(kSignalInterval) != std::future_status::ready) handle_signals();
  running.get();
}

Workspace& Session::workspace() { return workspace_ ? *workspace_ : workspace_.emplace(database_); }

Value Session::call_function(const std::string& name, std::span<const Value> arguments) {
  const Working working(*this);
  const nb::gil_scoped_acquire gil;
  const std::shared_ptr<Origin> during = origin();
  during->function_thread = std::this_thread::get_id();
  const boost::scope::scope_exit ending([&] { during->function_thread = std::thread::id(); });
  try {
    nb::list objects;
    for (const Value& argument : arguments) objects.append(to_python(argument, during));
    return to_value(call_->functions()[to_str(name)](*objects));
  } catch (const nb::builtin_exception& error) {
    throw Error(Error::Stage::kRun, name + "() gave a wrong result: " + error.what());
  } catch (const nb::python_error& error) {
    call_->note_cause(exception_of(error));
    const bool stops_all = !error.matches(PyExc_Exception);  // As KeyboardInterrupt does.
    if (stops_all) interrupt();
    throw Error(stops_all ? Error::Stage::kStopped : Error::Stage::kRun,
                name + "() raised " + text_of(nb::repr(error.value())));
  }
}

}  // namespace onnxql::python
