#include "engine/inspect/wording.h"

#include <algorithm>

#include "base/text.h"
#include "storage/inference.h"
#include "storage/schemas.h"
#include "storage/skeleton.h"
#include "storage/symbolic/symbolic.h"

namespace onnxql {

std::string input_name(const Model& model, VertexId v, std::size_t slot) {
  const OperatorSchema* schema = model.topology()[v].is(role::kOp) ? schema_of(model, v) : nullptr;
  const ParameterSchema* input = schema == nullptr ? nullptr : schema->input(slot);
  return input == nullptr || input->variadic ? concat(slot) : input->name;
}

Type fullest_type(const Model& model, TensorId t) {
  Type type = type_of(model, t);
  if (type.kind != Type::Kind::kTensor || (type.shape && std::ranges::all_of(*type.shape, &Dim::known))) return type;
  const Shape* found = symbolic_shape(model, t);
  if (found == nullptr) return type;
  // Other symbols are made up, and would tell the reader nothing.
  const auto is_declared = [&](const Dim& dim) {
    return std::ranges::any_of(model.graph(GraphId::kMain).inputs, [&](VertexId input) {
      const std::optional<Shape>& shape = type_of(model, input).shape;
      return shape && std::ranges::contains(*shape, dim);
    });
  };
  Shape shape = *found;
  for (Dim& dim : shape) {
    if (!dim.size && !is_declared(dim)) dim = {};
  }
  return merge(type, Type::tensor(type.dtype, std::move(shape))).value_or(type);
}

std::string type_text(const StoredTensor& tensor) {
  std::vector<std::string> dims;
  dims.reserve(tensor.dims().size());
  for (const std::int64_t size : tensor.dims()) dims.push_back(concat(size));
  return concat(name_of(tensor.dtype()), '[', join(dims, ","), ']');
}

Value short_value(const StoredTensor& tensor) {
  constexpr std::int64_t kLongest = 8;
  const auto& dims = tensor.dims();
  if (dims.size() > 1 || (dims.size() == 1 && dims[0] > kLongest)) return {};
  try {
    return tensor.value();
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return {};
  }
}

std::string literal(const Value& value) {
  if (value.names_type() && !name_of(data_type_coded(value.as_int())).empty()) {
    return in_quotes(name_of(data_type_coded(value.as_int())));
  }
  std::string text = to_text(value);
  if (printable(text) == text) return text;
  text.clear();
  append_json(text, value);  // Its escapes are the language's too.
  return text;
}

void blame(Error& error, const std::string& path) {
  if (error.stage == Error::Stage::kModel && !error.message.starts_with(path)) error.message.insert(0, path + ": ");
}

}  // namespace onnxql
