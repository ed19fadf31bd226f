#include "storage/inference/stored_facts.h"

#include "onnxql/error.h"

namespace onnxql {
namespace {

// Shapes, axes and scales. Weights are left out, so that equal layers have equal inputs.
ConstantId steering_constant(const StoredTensor& tensor, TypeTable& table) {
  constexpr std::uint64_t kMostIntegers = 128;
  constexpr std::uint64_t kMostOthers = 8;
  const bool integers = tensor.dtype() == DataType::kInt64 || tensor.dtype() == DataType::kInt32;
  const auto count = element_count(tensor.dims());
  if (tensor.dims().size() > 1 || bits_of(tensor.dtype()) == 0 || !count ||
      *count > (integers ? kMostIntegers : kMostOthers)) {
    return ConstantId::kNone;
  }
  try {
    std::string record = TensorData{.dtype = tensor.dtype(), .dims = tensor.dims(), .bytes = tensor.bytes()}.record();
    return table.constants.intern(record, [&] { return record; });
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return ConstantId::kNone;  // Its elements are missing; its type is still known.
  }
}

}  // namespace

Facts stored_facts(const StoredTensor& tensor, TypeTable& table) {
  Shape shape;
  for (const std::int64_t size : tensor.dims()) shape.push_back({.size = size});
  return {.inferred = table.add(Type::tensor(tensor.dtype(), std::move(shape))),
          .constant = steering_constant(tensor, table)};
}

}  // namespace onnxql
