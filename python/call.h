#pragma once

#include "onnxql/cluster.h"
#include "python/rows.h"

namespace onnxql::python {

// One call from Python: what it is given, and what goes wrong in it. No Python code runs for a call that goes well,
// since that would take longer than a short query. Its methods need the GIL, unless they say otherwise.
class Call {
 public:
  // Of an onnxql._call.Call, which outlives this.
  explicit Call(nb::handle call);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[nodiscard]] const Options& options() const { return options_; }  // Needs no GIL.
  // Of two entries with one name, the later counts. Needs no GIL.
  [[nodiscard]] const Map& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<Script>& scripts() const { return scripts_; }  // Needs no GIL.
  // A dict, by name.
  [[nodiscard]] nb::handle functions() const { return functions_; }

  // These two need no GIL, and are for the thread that made the call.
  void note_warning(const Error& warning) { warnings_.push_back(warning); }
  void note_failure(const std::string& path, const Error& error) { failures_.emplace_back(path, error); }
  // What a Python function has raised.
  void note_cause(nb::handle exception) { causes_.push_back(nb::borrow(exception)); }

  // If `step` throws, this ends the call with its exception, and with the warnings so far.
  void attempt(const std::function<void()>& step) const;
  // Otherwise one of these does. They give the warnings, and raise or warn of the models that failed.
  [[nodiscard]] nb::object finish(Rows rows) const;  // Returns an onnxql.Result.
  void finish() const { report(nb::none(), nb::none()); }

 private:
  void report(nb::handle result, nb::handle error) const;

  Options options_;
  Map parameters_;
  std::vector<Script> scripts_;
  nb::handle functions_;
  nb::handle on_error_;
  std::unique_ptr<Cluster> cluster_;
  std::vector<Error> warnings_;
  std::vector<std::pair<std::string, Error>> failures_;
  std::vector<nb::object> causes_;
};

}  // namespace onnxql::python
