#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <string_view>

#include "onnxql/error.h"
#include "onnxql/value.h"

// Between the language's values and Python's objects. All of this needs the GIL.
namespace onnxql::python {

namespace nb = nanobind;

struct Origin;

// An operator, tensor or other piece of a model, and where more can be asked about it.
struct Handle {
  Value description;
  std::shared_ptr<const Origin> origin;
};

// Takes what Python's C API returns: a new reference, or null for an exception.
[[nodiscard]] nb::object checked(PyObject* object);
// An attribute of a module, which is looked up once and kept for good in `kept`, a static variable.
[[nodiscard]] nb::handle imported(nb::handle& kept, const char* module, const char* name);

// Bytes that are no UTF-8 become surrogates, as in file names, and `text_of` turns them back.
[[nodiscard]] nb::object to_str(std::string_view text);
[[nodiscard]] nb::bytes to_bytes(std::string_view bytes);
// Of a str or bytes.
[[nodiscard]] std::string text_of(nb::handle object);
[[nodiscard]] std::vector<std::string> texts_of(nb::handle objects);

[[nodiscard]] nb::object to_python(const Value& value, const std::shared_ptr<const Origin>& origin);
[[nodiscard]] nb::dict to_dict(const Map& map, const std::shared_ptr<const Origin>& origin);
// Raises TypeError or OverflowError for what the language has no value for.
[[nodiscard]] Value to_value(nb::handle object);

// An instance of onnxql.Error. `path` is that of the model at fault, if any.
[[nodiscard]] nb::object to_exception(const Error& error, std::string_view path = {});
// The same, raised.
[[nodiscard]] nb::python_error to_python_error(const Error& error);
[[nodiscard]] nb::handle exception_of(const nb::python_error& error);

}  // namespace onnxql::python
