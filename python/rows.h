#pragma once

#include <span>
#include <vector>

#include "python/values.h"

namespace onnxql::python {

// A result, by column. It holds no Python objects, so it is filled without the GIL.
class Rows {
 public:
  // `origin` is that of the pieces in it.
  void reset(std::span<const std::string> names, const std::shared_ptr<const Origin>& origin);
  void add(std::span<const Value> row);
  // The same with a map for each row, whose keys name the columns.
  void reset(const Map& example, const std::shared_ptr<const Origin>& origin);
  void add(const Map& row);
  // Precondition: there is such a column.
  void set_origin(std::string_view name, std::shared_ptr<const Origin> origin);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::shared_ptr<const Origin> origin() const;
  [[nodiscard]] std::vector<List> slice(std::size_t begin, std::size_t end) const;

  [[nodiscard]] nb::tuple names() const;
  // Fails unless there is exactly one value.
  [[nodiscard]] nb::object scalar() const;
  [[nodiscard]] nb::list tuples(std::size_t begin, std::size_t end) const;
  // The names and the first rows as people read them, safe for a terminal.
  [[nodiscard]] nb::list texts(std::size_t most) const;
  [[nodiscard]] nb::list objects(std::size_t column) const;
  [[nodiscard]] nb::list json(std::size_t column) const;
  // (dtype, the numbers' bytes, a byte for each that is 1 for null, or None without nulls).
  // None unless one of bool, int64 and float64 holds the whole column exactly.
  [[nodiscard]] nb::object numbers(std::size_t column) const;

 private:
  struct Column {
    std::string name;
    std::shared_ptr<const Origin> origin;
    List values;
  };

  std::vector<Column> columns_;
  std::size_t size_ = 0;
};

}  // namespace onnxql::python
