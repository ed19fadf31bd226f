#include "python/values.h"

namespace onnxql::python {
namespace {

using Kind = Value::Kind;

// Raises RecursionError before the stack runs out, as for a list that holds itself.
class Deeper {
 public:
  Deeper() {
    if (Py_EnterRecursiveCall(" in a value") != 0) throw nb::python_error();
  }
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper() { Py_LeaveRecursiveCall(); }
};

nb::object to_piece(const Value& description, const std::shared_ptr<const Origin>& origin) {
  static nb::handle piece_of;
  return imported(piece_of, "onnxql._pieces", "piece_of")(Handle{description, origin},
                                                          to_python(*description.as_map().find("kind"), origin));
}

Value to_integer(nb::handle object) {
  const long long number = PyLong_AsLongLong(object.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return Value::integer(number);
}

}  // namespace

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

// An initializer in place of `kept` could deadlock: an import lets go of the GIL, while C++ holds the variable's guard.
nb::handle imported(nb::handle& kept, const char* module, const char* name) {
  if (!kept.is_valid()) kept = nb::getattr(nb::module_::import_(module), name).release();
  return kept;
}

nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

std::string text_of(nb::handle object) {
  if (nb::isinstance<nb::str>(object) && PyUnicode_IS_COMPACT_ASCII(object.ptr()))
    return {static_cast<const char*>(PyUnicode_DATA(object.ptr())),
            static_cast<std::size_t>(PyUnicode_GET_LENGTH(object.ptr()))};
  const auto bytes =
      nb::isinstance<nb::bytes>(object)
          ? nb::borrow<nb::bytes>(object)
          : nb::borrow<nb::bytes>(checked(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> texts_of(nb::handle objects) {
  std::vector<std::string> texts;
  for (const nb::handle object : objects) texts.push_back(text_of(object));
  return texts;
}

nb::object to_python(const Value& value, const std::shared_ptr<const Origin>& origin) {
  switch (value.kind()) {
    case Kind::kBool:
      return nb::bool_(value.as_bool());
    case Kind::kInt:
      return checked(PyLong_FromLongLong(value.as_int()));
    case Kind::kFloat:
      return nb::float_(value.as_double());
    case Kind::kString:
      return to_str(value.as_string());
    case Kind::kList: {
      const Deeper deeper;
      nb::list items;
      for (const Value& item : value.as_list()) items.append(to_python(item, origin));
      return items;
    }
    case Kind::kMap:
      if (value.as_map().role == Map::Role::kDescription) return to_piece(value, origin);
      return to_dict(value.as_map(), origin);
    default:
      return nb::none();
  }
}

nb::dict to_dict(const Map& map, const std::shared_ptr<const Origin>& origin) {
  const Deeper deeper;
  nb::dict entries;
  for (const auto& [key, item] : map.entries) entries[to_str(key)] = to_python(item, origin);
  return entries;
}

Value to_value(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return Value::boolean(object.ptr() == Py_True);
  if (nb::isinstance<nb::int_>(object)) return to_integer(object);
  if (nb::isinstance<nb::float_>(object)) return Value::real(PyFloat_AS_DOUBLE(object.ptr()));
  if (nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object)) return Value::string(text_of(object));
  const Deeper deeper;
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    List items;
    for (const nb::handle item : object) items.push_back(to_value(item));
    return Value::list(std::move(items));
  }
  if (nb::isinstance<nb::dict>(object)) {
    Map map;
    for (const auto [key, item] : nb::borrow<nb::dict>(object)) {
      if (!nb::isinstance<nb::str>(key)) throw nb::type_error("the keys of a map must be strings");
      map.entries.emplace_back(text_of(key), to_value(item));
    }
    return Value::map(std::move(map));
  }
  return to_value(nb::module_::import_("onnxql._inputs").attr("plain")(object));
}

nb::handle exception_of(const nb::python_error& error) {
  std::ignore = error.what();  // Before Python 3.12, only this makes an instance of the exception.
  return error.value();
}

nb::python_error to_python_error(const Error& error) {
  const nb::object exception = to_exception(error);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  return {};
}

nb::object to_exception(const Error& error, std::string_view path) {
  nb::object place = nb::none();
  if (const auto& script = error.span.script) {
    const auto [line, column] = locate(error.span);
    const auto characters = [&](std::size_t bytes) {
      return nb::len(to_str(std::string_view(script->text).substr(0, bytes)));
    };
    place = nb::make_tuple(to_str(script->name), to_str(script->text), line, column, characters(error.span.begin),
                           characters(error.span.end));
  }
  const std::string prefix = path.empty() ? "" : printable(path) + ": ";
  return nb::module_::import_("onnxql._errors")
      .attr("error_of")(static_cast<int>(error.stage), to_str(prefix + error.render()), to_str(error.message),
                        to_str(error.hint), place, to_str(path));
}

}  // namespace onnxql::python
