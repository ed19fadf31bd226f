#include "python/call.h"

#include <filesystem>

#include "python/table.h"

namespace onnxql::python {
namespace {

// An onnxql._dask.DaskCluster.
class PythonCluster final : public Cluster {
 public:
  PythonCluster(nb::handle client, nb::handle functions)
      : cluster_(nb::module_::import_("onnxql._dask").attr("DaskCluster")(client, functions)) {}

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
  nb::object cluster_;
};

// No statement is a single word, but one can end like a file's name with spaces.
bool names_a_script(const std::string& text) {
  if (!text.starts_with("std:") && !text.ends_with(".oql") && !text.ends_with(".OQL")) return false;
  std::error_code ignored;
  return text.find_first_of(" \t\r\n") == std::string::npos || std::filesystem::is_regular_file(text, ignored);
}

nb::object call_inputs(const char* function, nb::handle argument) {
  return nb::module_::import_("onnxql._inputs").attr(function)(argument);
}

Script script_of(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) {
    if (std::string text = text_of(object); !names_a_script(text)) return {std::move(text)};
  }
  return read_script(text_of(call_inputs("path_of", object)));
}

// Of an onnxql._inputs.Scripts.
std::vector<Script> scripts_of(nb::handle given) {
  std::vector<Script> scripts;
  if (nb::isinstance<nb::str>(given)) {
    scripts.push_back(script_of(given));
  } else {
    for (const nb::handle script : call_inputs("listed", given)) scripts.push_back(script_of(script));
  }
  return scripts;
}

void add_parameters(Map& parameters, nb::handle mapping) {
  if (mapping.is_none() || nb::len(mapping) == 0) return;
  const Value given = to_value(mapping);
  if (!given.is(Value::Kind::kMap)) throw nb::type_error("params is a mapping from names to values");
  parameters.entries.append_range(given.as_map().entries);
}

}  // namespace

Call::Call(nb::handle call) {
  const auto given = nb::borrow<nb::tuple>(call);
  const auto settings = nb::borrow<nb::tuple>(given[0]);
  options_ = nb::cast<const Options&>(settings[0]);
  functions_ = settings[1];
  on_error_ = settings[2];
  if (const nb::handle client = settings[3]; !client.is_none()) {
    cluster_ = std::make_unique<PythonCluster>(client, functions_);
    options_.cluster = cluster_.get();
  }
  add_parameters(parameters_, given[1]);
  add_parameters(parameters_, given[2]);
  scripts_ = scripts_of(given[3]);
}

nb::object Call::finish(Rows rows) const {
  nb::object result = to_result(std::move(rows));
  report(result, nb::none());
  return result;
}

void Call::attempt(const std::function<void()>& step) const {
  try {
    step();
  } catch (const Error& error) {
    report(nb::none(), to_exception(error));
  } catch (const nb::python_error& error) {
    report(nb::none(), exception_of(error));
  }
}

void Call::report(nb::handle result, nb::handle error) const {
  if (warnings_.empty() && failures_.empty() && error.is_none()) return;
  nb::list warnings;
  for (const Error& warning : warnings_) warnings.append(to_exception(warning));
  nb::list failures;
  for (const auto& [path, failure] : failures_) failures.append(to_exception(failure, path));
  nb::list causes;
  for (const nb::object& cause : causes_) causes.append(cause);
  nb::module_::import_("onnxql._call").attr("report")(result, error, warnings, failures, causes, on_error_);
}

}  // namespace onnxql::python
