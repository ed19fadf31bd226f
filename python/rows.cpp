#include "python/rows.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace onnxql::python {
namespace {

using Kind = Value::Kind;

template <class Number, class Read>
nb::bytearray array_of(const List& values, Read read) {
  nb::bytearray bytes(nullptr, values.size() * sizeof(Number));
  std::ranges::transform(values, static_cast<Number*>(bytes.data()), read);
  return bytes;
}

bool is_exact_as_double(const Value& value) {
  constexpr std::int64_t kExact = std::int64_t{1} << 53U;
  return !value.is(Kind::kInt) || (value.as_int() >= -kExact && value.as_int() <= kExact);
}

constexpr unsigned bit_of(Kind kind) { return 1U << static_cast<unsigned>(kind); }

}  // namespace

void Rows::reset(std::span<const std::string> names, const std::shared_ptr<const Origin>& origin) {
  *this = {};
  for (const std::string& name : names) columns_.push_back({name, origin});
}

void Rows::add(std::span<const Value> row) {
  for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].values.push_back(row[i]);
  ++size_;
}

void Rows::reset(const Map& example, const std::shared_ptr<const Origin>& origin) {
  reset(example.entries | std::views::keys | std::ranges::to<std::vector>(), origin);
}

void Rows::add(const Map& row) {
  for (Column& column : columns_) {
    const Value* value = row.find(column.name);
    column.values.push_back(value != nullptr ? *value : Value());
  }
  ++size_;
}

void Rows::set_origin(std::string_view name, std::shared_ptr<const Origin> origin) {
  std::ranges::find(columns_, name, &Column::name)->origin = std::move(origin);
}

std::shared_ptr<const Origin> Rows::origin() const {
  const auto same = [&](const Column& column) { return column.origin == columns_[0].origin; };
  return !columns_.empty() && std::ranges::all_of(columns_, same) ? columns_[0].origin : nullptr;
}

std::vector<List> Rows::slice(std::size_t begin, std::size_t end) const {
  std::vector<List> rows;
  for (std::size_t row = begin; row < std::min(end, size_); ++row) {
    List& values = rows.emplace_back();
    for (const Column& column : columns_) values.push_back(column.values[row]);
  }
  return rows;
}

nb::tuple Rows::names() const {
  nb::list names;
  for (const Column& column : columns_) names.append(to_str(column.name));
  return nb::tuple(names);
}

nb::object Rows::scalar() const {
  if (size_ != 1 || columns_.size() != 1)
    throw to_python_error({Error::Stage::kUsage, std::format("not one value, but {} by {}", size_, columns_.size())});
  return to_python(columns_[0].values[0], columns_[0].origin);
}

nb::list Rows::tuples(std::size_t begin, std::size_t end) const {
  nb::list rows;
  for (std::size_t row = begin; row < std::min(end, size_); ++row) {
    const nb::object cells = checked(PyTuple_New(static_cast<Py_ssize_t>(columns_.size())));
    for (const auto& [i, column] : std::views::enumerate(columns_))
      PyTuple_SET_ITEM(cells.ptr(), i, to_python(column.values[row], column.origin).release().ptr());
    rows.append(cells);
  }
  return rows;
}

nb::list Rows::texts(std::size_t most) const {
  nb::list names;
  for (const Column& column : columns_) names.append(to_str(printable(column.name)));
  nb::list rows;
  rows.append(names);
  for (const List& row : slice(0, most)) {
    nb::list cells;
    for (const Value& value : row)
      cells.append(to_str(printable(value.is(Kind::kString) ? value.as_string() : to_text(value))));
    rows.append(cells);
  }
  return rows;
}

nb::list Rows::objects(std::size_t column) const {
  const Column& chosen = columns_.at(column);
  nb::list objects;
  for (const Value& value : chosen.values) objects.append(to_python(value, chosen.origin));
  return objects;
}

nb::list Rows::json(std::size_t column) const {
  nb::list texts;
  for (const Value& value : columns_.at(column).values) {
    std::string text;
    append_json(text, value);
    texts.append(value.is_null() ? nb::none() : to_str(text));
  }
  return texts;
}

nb::object Rows::numbers(std::size_t column) const {
  const List& values = columns_.at(column).values;
  unsigned kinds = 0;
  for (const Value& value : values) kinds |= bit_of(value.kind());
  const auto with_nulls = [&](const char* dtype, const nb::bytearray& numbers) {
    const bool has_nulls = (kinds & bit_of(Kind::kNull)) != 0;
    return nb::make_tuple(dtype, numbers, has_nulls ? array_of<bool>(values, &Value::is_null) : nb::object(nb::none()));
  };
  switch (kinds & ~bit_of(Kind::kNull)) {
    case bit_of(Kind::kBool):
      return with_nulls("bool", array_of<bool>(values, &Value::is_true));
    case bit_of(Kind::kInt):
      return with_nulls("int64",
                        array_of<std::int64_t>(values, [](const Value& v) { return v.is_null() ? 0 : v.as_int(); }));
    case bit_of(Kind::kFloat):
    case bit_of(Kind::kFloat) | bit_of(Kind::kInt):
      if (!std::ranges::all_of(values, is_exact_as_double)) break;
      return with_nulls("float64",
                        array_of<double>(values, [](const Value& v) { return v.is_null() ? 0 : v.as_double(); }));
    default:
      break;
  }
  return nb::none();
}

}  // namespace onnxql::python
