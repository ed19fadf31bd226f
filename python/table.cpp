#include "python/table.h"

#include <array>

namespace onnxql::python {
namespace {

struct Table {
  PyObject head;
  Rows rows;
};

Rows& rows_of(PyObject* self) { return reinterpret_cast<Table*>(self)->rows; }

// What nanobind does around its own functions.
template <class Make>
PyObject* returned(const Make& make) noexcept {
  try {
    return make().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

PyObject* scalar(PyObject* self, PyObject* /*no arguments*/) {
  return returned([&] { return rows_of(self).scalar(); });
}

PyObject* bound_rows(PyObject* self, void* /*closure*/) {
  return returned([&] { return nb::cast(&rows_of(self), nb::rv_policy::reference_internal, self); });
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  std::destroy_at(&rows_of(self));
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void bind_table(nb::module_& module) {
  static std::array methods{PyMethodDef{"scalar", scalar, METH_NOARGS,
                                        "scalar($self)\n--\n\nThe value of a result with one row and one column."},
                            PyMethodDef{}};
  static std::array properties{PyGetSetDef{"_rows", bound_rows}, PyGetSetDef{}};
  std::array slots{PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                   PyType_Slot{Py_tp_methods, methods.data()}, PyType_Slot{Py_tp_getset, properties.data()},
                   PyType_Slot{}};
  PyType_Spec spec{.name = "onnxql._native.Table",
                   .basicsize = sizeof(Table),
                   .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   .slots = slots.data()};
  module.attr("Table") = checked(PyType_FromSpec(&spec));
}

nb::object to_result(Rows&& rows) {
  static nb::handle result_type;
  auto* type = reinterpret_cast<PyTypeObject*>(imported(result_type, "onnxql._result", "Result").ptr());
  nb::object result = checked(type->tp_alloc(type, 0));
  std::construct_at(&rows_of(result.ptr()), std::move(rows));
  return result;
}

}  // namespace onnxql::python
