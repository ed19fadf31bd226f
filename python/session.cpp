#include "python/session.h"

#include <unistd.h>

#include <boost/scope/scope_exit.hpp>
#include <cmath>
#include <csignal>

namespace onnxql::python {
namespace {

// The session whose work this thread is in the middle of.
thread_local const Session* working_for = nullptr;

class Working {
 public:
  explicit Working(const Session& session) : outer_(std::exchange(working_for, &session)) {}
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;
  ~Working() { working_for = outer_; }

 private:
  const Session* outer_;
};

// Python handles a signal only between bytecodes of its main thread. While that thread works here, Ctrl-C also sets a
// flag.
class CtrlC {
 public:
  explicit CtrlC(std::atomic<bool>& cancelled) {
    thread_local const bool is_main_thread = gettid() == getpid();
    if (!is_main_thread || flag != nullptr) return;
    sigaction(SIGINT, nullptr, &pythons);
    if ((pythons.sa_flags & SA_SIGINFO) != 0 || pythons.sa_handler == SIG_DFL || pythons.sa_handler == SIG_IGN) return;
    flag = &cancelled;
    struct sigaction ours = pythons;
    ours.sa_handler = [](int number) {
      pythons.sa_handler(number);
      if (std::atomic<bool>* set = flag) *set = true;
    };
    installed_ = sigaction(SIGINT, &ours, nullptr) == 0;
  }
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC() {
    if (!installed_) return;
    sigaction(SIGINT, &pythons, nullptr);
    flag = nullptr;
  }

 private:
  static inline std::atomic<std::atomic<bool>*> flag = nullptr;
  static inline struct sigaction pythons{};
  bool installed_ = false;
};

class CallObserver final : public Observer {
 public:
  CallObserver(nb::handle call, Session& session, Rows& rows) : call_(call), session_(session), rows_(rows) {}

  void begin(std::span<const std::string> columns) override { rows_.reset(columns, session_.origin()); }
  bool row(std::span<const Value> values) override {
    rows_.add(values);
    return true;
  }
  void warning(const Error& warning) override { append("warnings", warning, {}); }
  void failure(const std::string& path, const Error& error) override { append("failures", error, path); }

 private:
  void append(const char* list, const Error& error, std::string_view path) {
    const nb::gil_scoped_acquire gil;
    call_.attr("note")(list, to_exception(error, path));
  }

  nb::handle call_;
  Session& session_;
  Rows& rows_;
};

// An onnxql._dask.DaskCluster.
class PythonCluster final : public Cluster {
 public:
  explicit PythonCluster(nb::handle cluster) : cluster_(cluster) {}

  std::size_t slots() override {
    const nb::gil_scoped_acquire gil;
    return nb::cast<std::size_t>(cluster_.attr("slots")());
  }
  void start(std::vector<std::string> tasks) override {
    const nb::gil_scoped_acquire gil;
    nb::list list;
    for (const std::string& task : tasks) list.append(to_bytes(task));
    cluster_.attr("start")(list);
  }
  std::optional<std::string> next() override {
    const nb::gil_scoped_acquire gil;
    const nb::object result = cluster_.attr("next")();
    return result.is_none() ? std::nullopt : std::optional(text_of(result));
  }
  void stop() noexcept override {
    const nb::gil_scoped_acquire gil;
    try {
      cluster_.attr("stop")();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(cluster_);
    }
  }

 private:
  nb::handle cluster_;
};

Options options_of(const nb::tuple& limits) {
  return {.threads = nb::cast<int>(limits[0]),
          .timeout = std::chrono::milliseconds(std::llround(std::ceil(nb::cast<double>(limits[1]) * 1000))),
          .memory_bytes = nb::cast<std::uint64_t>(limits[2]),
          .keep_models = nb::cast<bool>(limits[3])};
}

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

void Session::use(const std::function<void()>& work) {
  if (working_for == this) throw Error(Error::Stage::kUsage, "a function cannot use the database that calls it");
  std::exception_ptr failure;
  try {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    const Working working(*this);
    cancelled_ = false;
    // Whoever asks about one piece of a model will ask about the next.
    database_.options() = {.cancelled = &cancelled_, .keep_models = true};
    const CtrlC ctrl_c(cancelled_);
    work();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (failure) std::rethrow_exception(failure);
}

Rows Session::run(nb::handle call, const std::function<void(Observer&, Rows&)>& work) {
  // Python remembers where an attribute lies only if its name is interned.
  static const nb::handle cluster_name = PyUnicode_InternFromString("cluster");
  static const nb::handle arguments_name = PyUnicode_InternFromString("arguments");
  const auto arguments = nb::borrow<nb::tuple>(call.attr(arguments_name));
  const nb::object given = arguments[1];
  const nb::object functions = arguments[2];
  const nb::object dask = call.attr(cluster_name);
  PythonCluster cluster(dask);
  Options options = options_of(nb::borrow<nb::tuple>(arguments[0]));
  options.cancelled = &cancelled_;
  options.cluster = dask.is_none() ? nullptr : &cluster;
  const Value parameters = given.is_none() || nb::len(given) == 0 ? Value::map({}) : to_value(given);
  const auto function_names = nb::len(functions) == 0 ? std::vector<std::string>() : texts_of(functions);
  Rows rows;
  use([&] {
    call_ = call;
    python_functions_ = functions;
    database_.options() = options;
    database_.clear_parameters();
    for (const auto& [name, value] : parameters.as_map().entries) database_.set_parameter(name, value);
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
  });
  return rows;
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
    return to_value(python_functions_[to_str(name)](*objects));
  } catch (const nb::builtin_exception& error) {
    throw Error(Error::Stage::kRun, name + "() gave a wrong result: " + error.what());
  } catch (const nb::python_error& error) {
    std::ignore = error.what();  // Before Python 3.12, only this makes an instance of the exception.
    call_.attr("note")("causes", error.value());
    throw Error(error.matches(PyExc_Exception) ? Error::Stage::kRun : Error::Stage::kStopped,
                name + "() raised " + text_of(nb::repr(error.value())));
  }
}

}  // namespace onnxql::python
