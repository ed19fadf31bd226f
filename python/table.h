#pragma once

#include "python/rows.h"

// _native.Table, the base class of onnxql.Result. It is a plain Python type, and not one of nanobind's: those cannot
// be mixed with Sequence, and making a second object around one costs a short query a twentieth of its time.
namespace onnxql::python {

void bind_table(nb::module_& module);
// An onnxql.Result.
[[nodiscard]] nb::object to_result(Rows&& rows);

}  // namespace onnxql::python
