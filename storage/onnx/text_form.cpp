#include "storage/onnx/text_form.h"

#include <google/protobuf/util/message_differencer.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <sstream>

#include "base/limits.h"
#include "base/text.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

// ONNX's parser recurses without a limit of its own.
void check_nesting(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '#') i = std::min(text.find('\n', i), text.size() - 1);
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
      continue;
    }
    depth = std::max(0, depth + (text[i] == '{' || text[i] == '(' ? 1 : text[i] == '}' || text[i] == ')' ? -1 : 0));
    if (depth > limits::kScriptNesting) fail_model("the text is nested more than ", limits::kScriptNesting, " deep");
  }
}

std::string one_line(std::string message) {
  std::erase(message, '\r');
  std::ranges::replace(message, '\n', ' ');
  return message;
}

onnx::ModelProto parse(std::string_view text) {
  if (text.contains('\0')) fail_model("not valid as ONNX text: byte ", text.find('\0'), " is zero");
  check_nesting(text);
  const std::string terminated(text);
  onnx::ModelProto model;
  onnx::OnnxParser parser(terminated.c_str());
  std::string problem;
  try {
    if (const auto status = parser.Parse(model); !status.IsOK()) problem = status.ErrorMessage();
  } catch (const std::exception& error) {
    problem = concat("cannot read the text at ", parser.GetCurrentPos(), ": ", error.what());
  }
  if (!problem.empty()) fail_model("not valid as ONNX text: ", one_line(problem));
  return model;
}

template <class Stored, class Field>
void unpack(const std::string& raw, Field* field) {
  for (std::size_t at = 0; at + sizeof(Stored) <= raw.size(); at += sizeof(Stored)) {
    Stored element;
    std::memcpy(&element, &raw[at], sizeof element);
    field->Add(element);
  }
}

// The printer can write every type only from the typed fields.
std::optional<std::string> with_typed_fields(std::string_view record) {
  onnx::TensorProto tensor;
  if (!tensor.ParseFromString(record) || !tensor.has_raw_data()) return std::nullopt;
  const std::string& raw = tensor.raw_data();
  switch (const DataType type = data_type_coded(tensor.data_type())) {
    case DataType::kFloat:
    case DataType::kComplex64:
      unpack<float>(raw, tensor.mutable_float_data());
      break;
    case DataType::kDouble:
    case DataType::kComplex128:
      unpack<double>(raw, tensor.mutable_double_data());
      break;
    case DataType::kInt64:
      unpack<std::int64_t>(raw, tensor.mutable_int64_data());
      break;
    case DataType::kUint64:
      unpack<std::uint64_t>(raw, tensor.mutable_uint64_data());
      break;
    case DataType::kUint32:
      unpack<std::uint32_t>(raw, tensor.mutable_uint64_data());
      break;
    case DataType::kInt32:
      unpack<std::int32_t>(raw, tensor.mutable_int32_data());
      break;
    case DataType::kInt16:
      unpack<std::int16_t>(raw, tensor.mutable_int32_data());
      break;
    case DataType::kInt8:
      unpack<std::int8_t>(raw, tensor.mutable_int32_data());
      break;
    default:
      if (bits_of(type) == 16) {
        unpack<std::uint16_t>(raw, tensor.mutable_int32_data());
      } else {
        unpack<std::uint8_t>(raw, tensor.mutable_int32_data());
      }
  }
  tensor.clear_raw_data();
  return tensor.SerializeAsString();
}

}  // namespace

std::string parse_text_form(std::string_view text) { return parse(text).SerializeAsString(); }

std::string print_text_form(std::string_view model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(transform_tensors(model, with_typed_fields))) wire::fail_malformed();
  std::string differences;
  // The fewest digits that lose nothing. The parser takes a float attribute without a point for an integer too.
  for (const auto& [digits, point] : {std::pair(6, false), {9, false}, {6, true}, {9, true}, {17, false}, {17, true}}) {
    std::ostringstream text;
    if (point) text << std::showpoint;
    text << std::setprecision(digits) << proto << '\n';
    differences.clear();
    google::protobuf::util::MessageDifferencer differencer;
    google::protobuf::util::DefaultFieldComparator comparator;
    comparator.set_treat_nan_as_equal(true);
    differencer.set_field_comparator(&comparator);
    differencer.set_message_field_comparison(google::protobuf::util::MessageDifferencer::EQUIVALENT);
    differencer.ReportDifferencesToString(&differences);
    try {
      if (differencer.Compare(proto, parse(text.view()))) return text.str();
    } catch (const Error& error) {
      differences = error.message;
    }
  }
  constexpr std::size_t kShown = 160;
  fail_model("ONNX's text form cannot hold this model whole (",
             differences.substr(0, std::min(differences.find('\n'), kShown)), "); write it as .onnx");
}

}  // namespace onnxql
