// Opening a model, and saying what a file is when it is none.

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "storage/model.h"
#include "storage/onnx/text_form.h"
#include "storage/onnx_fields.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

constexpr std::size_t kSniffedBytes = 256;

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() && equal_ignoring_case(path.substr(path.size() - extension.size()), extension);
}

// In a TensorProto, the dimensions are followed by a varint that in a ModelProto would be a string.
bool looks_like_tensor(std::string_view start) {
  try {
    for (const wire::Field& field : wire::Fields(start)) {
      if (field.number() != fields::tensor::kDims) return field.is_varint(fields::tensor::kDataType);
    }
  } catch (const Error&) {
    return false;
  }
  return false;
}

// What a file that begins so is, whichever form of model was expected; empty if that cannot be told.
std::string_view recognise(std::string_view start) {
  struct Signature {
    std::string_view prefix;
    std::string_view meaning;
  };
  constexpr std::array<Signature, 9> kSignatures{{
      {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the model"},
      {"<!doctype", "an HTML page; the download probably failed"},
      {"<html", "an HTML page; the download probably failed"},
      {"<?xml", "an XML document; the download probably failed"},
      {"pk\x03\x04", "a zip archive, such as a PyTorch checkpoint"},
      {"\x1f\x8b", "a gzip archive; unpack it first"},
      {"\xff\xfe", "UTF-16 text; save it as UTF-8"},
      {"sqlite format 3", "an SQLite database"},
      {"gguf", "a GGUF file"},
  }};
  if (start.empty()) return "an empty file";
  start = without_bom(start);
  const std::string lowered = ascii_lower(start.substr(std::min(start.find_first_not_of(" \t\r\n"), start.size())));
  for (const auto& [prefix, meaning] : kSignatures) {
    if (lowered.starts_with(prefix)) return meaning;
  }
  return "";
}

std::string_view recognise_binary(std::string_view start) {
  if (const std::string_view known = recognise(start); !known.empty()) return known;
  if (looks_like_tensor(start)) return "a single tensor (a TensorProto)";
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; };
  return std::ranges::all_of(start, is_text) ? "text; a model in ONNX's text form needs the extension .onnxtxt" : "";
}

Model load_binary(const std::string& path, const Store& file, const Store& open) {
  try {
    return {path, file, read_skeleton(open)};
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    const std::string start = open.read(0, std::min<std::uint64_t>(open.size(), kSniffedBytes));
    if (const std::string_view what = recognise_binary(start); !what.empty())
      fail_model("not an ONNX model: it is ", what);
    const auto ir_version_tag = static_cast<char>(wire::tag_of(fields::model::kIrVersion, wire::Encoding::kVarint));
    if (start[0] != ir_version_tag) fail_model("not an ONNX model: it does not begin like one");
    throw;
  }
}

}  // namespace

bool is_text_model_path(std::string_view path) { return has_extension(path, ".onnxtxt"); }

bool is_model_path(std::string_view path) { return has_extension(path, ".onnx") || is_text_model_path(path); }

Model load_model_from_bytes(const std::string& path, std::string bytes) {
  return load_model_from_memory(path, Store::of_memory(std::move(bytes)));
}

Model load_model_from_memory(const std::string& path, const Store& memory) { return load_binary(path, memory, memory); }

Model load_model(const std::string& path) {
  if (is_text_model_path(path)) {
    const std::string text = read_text_file(path, limits::kTextModelBytes);
    const std::string_view what = recognise(std::string_view(text).substr(0, kSniffedBytes));
    if (!what.empty()) fail_model("not an ONNX model: it is ", what);
    Model model = load_model_from_bytes(path, parse_text_form(without_bom(text)));
    model.set_file_bytes(text.size());
    return model;
  }
  const auto file = std::make_shared<const File>(File::open(path));
  const FileStamp stamp = file->stamp();
  return load_binary(path, Store::of_file(path, stamp), Store::of_open_file(file, stamp.size));
}

}  // namespace onnxql
