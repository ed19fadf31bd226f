// Tensors from files that users give.

#include <re2/re2.h>

#include "base/limits.h"
#include "base/text.h"
#include "onnxql/rewrite.h"
#include "storage/onnx_fields.h"
#include "storage/skeleton.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";

DataType numpy_type(char kind, int bytes) {
  if (kind == 'b' && bytes == 1) return DataType::kBool;
  if (kind == 'f' && bytes == 4) return DataType::kFloat;
  if (kind == 'f' && bytes == 8) return DataType::kDouble;
  const std::map<char, std::string_view> families{{'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
  const auto type = families.contains(kind) ? data_type_named(concat(families.at(kind), bytes * 8)) : std::nullopt;
  if (!type) fail_model("it holds no numbers of a type that ONNX has");
  return *type;
}

InputTensor parse_numpy(std::string_view file) {
  static const RE2 header(R"(\{'descr': '[<|=](\w)(\d\d?)', 'fortran_order': False, 'shape': \(([\d, ]*)\),? *\} *\n)",
                          RE2::Latin1);
  static const RE2 size(R"((\d+))");
  char kind = 0;
  int bytes = 0;
  std::string_view sizes;
  if (!RE2::FindAndConsume(&file, header, &kind, &bytes, &sizes))
    fail_model("it is no array of little-endian numbers in C order");
  InputTensor tensor{.dtype = numpy_type(kind, bytes), .bytes = std::string(file)};
  for (std::int64_t dim = 0; RE2::FindAndConsume(&sizes, size, &dim);) tensor.shape.push_back(dim);
  const auto count = element_count(tensor.shape);
  if (!count || byte_count(*count, tensor.dtype) != tensor.bytes.size())
    fail_model("its elements do not fit its shape");
  return tensor;
}

InputTensor parse_tensor_proto(const std::string& path, std::string_view record) {
  // A tensor is read as part of a model, which says where its external data lies.
  const std::string holder =
      wire::integer_field(fields::model::kIrVersion, 3) + wire::bytes_field(fields::model::kGraph, "");
  const Model model = load_model_from_bytes(path, holder);
  const StoredTensor stored = StoredTensor::of_record(model, record);
  if (stored.dtype() == DataType::kUndefined) fail_model("it is neither a NumPy array nor a TensorProto");
  auto [dtype, shape, bytes, strings] = TensorData::of(stored);
  return {dtype, std::move(shape), std::move(bytes), std::move(strings)};
}

}  // namespace

InputTensor read_input_tensor(const std::string& path) {
  try {
    const std::string file = read_text_file(path, limits::kModelGraphBytes);
    return file.starts_with(kNumpyMagic) ? parse_numpy(file) : parse_tensor_proto(path, file);
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    fail_usage("cannot read a tensor from ", in_quotes(path), ": ", error.message);
  }
}

}  // namespace onnxql
