#include "storage/external_data.h"

#include <charconv>
#include <filesystem>

#include "base/text.h"
#include "storage/onnx_fields.h"
#include "storage/skeleton.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;
namespace f = fields::tensor;

constexpr std::uint32_t kExternalLocation = 1;

std::uint64_t parse_count(std::string_view key, std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    fail_model("external data has the ", key, ' ', in_quotes(text), ", which is no byte count");
  return number;
}

// Protobuf reads 32 bits of an enumeration, and passes over a value that it does not know.
bool is_external(std::string_view tensor_record) {
  std::uint32_t location = 0;
  for (const wire::Field& field : wire::Fields(tensor_record)) {
    const auto code = static_cast<std::uint32_t>(field.varint);
    if (field.is_varint(f::kDataLocation) && code <= kExternalLocation) location = code;
  }
  return location == kExternalLocation;
}

bool lies_below(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::optional<ExternalData> ExternalData::of(std::string_view tensor_record) {
  if (!is_external(tensor_record)) return std::nullopt;
  ExternalData data;
  for (const wire::Field& field : wire::Fields(tensor_record)) {
    if (!field.is_bytes(f::kExternalData)) continue;
    const std::string_view key = wire::find_bytes(field.bytes, fields::entry::kKey);
    const std::string_view value = wire::find_bytes(field.bytes, fields::entry::kValue);
    if (key == "location") data.location = value;
    if (key == "offset") data.offset = parse_count(key, value);
    if (key == "length") data.length = parse_count(key, value);
  }
  return data;
}

std::string with_elements(std::string_view tensor_record, std::string_view element_fields) {
  return wire::replace(tensor_record, {{f::kFloatData, ""},
                                       {f::kInt32Data, ""},
                                       {f::kStringData, ""},
                                       {f::kInt64Data, ""},
                                       {f::kRawData, element_fields},
                                       {f::kDoubleData, ""},
                                       {f::kUint64Data, ""},
                                       {f::kExternalData, ""},
                                       {f::kDataLocation, ""},
                                       {Payload::kField, ""}});
}

std::string ExternalData::applied_to(std::string_view tensor_record) const {
  std::string entries;
  const auto put = [&](std::string_view key, std::string_view value) {
    wire::put_bytes(entries, f::kExternalData,
                    wire::bytes_field(fields::entry::kKey, key) + wire::bytes_field(fields::entry::kValue, value));
  };
  put("location", location);
  put("offset", std::to_string(offset));
  put("length", std::to_string(length));
  return wire::replace(
      with_elements(tensor_record, ""),
      {{f::kExternalData, entries}, {f::kDataLocation, wire::integer_field(f::kDataLocation, kExternalLocation)}});
}

DataFile DataFile::locate(const std::string& model_path, std::string_view location) {
  DataFile file{.state = State::kEscaping, .location = std::string(location)};
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.contains('\0') || relative.is_absolute() || *relative.begin() == "..") return file;
  std::error_code error;
  const fs::path folder = fs::path(model_path).parent_path();
  file.path = folder / relative;
  const fs::path real = fs::canonical(file.path, error);
  if (error) {
    file.state = State::kMissing;
    return file;
  }
  file.below_given_folder = lies_below(real, fs::canonical(folder.empty() ? "." : folder, error));
  if (file.below_given_folder || lies_below(real, fs::canonical(model_path, error).parent_path())) {
    file.real_path = real;
    file.state = fs::is_regular_file(real, error) ? State::kPresent : State::kMissing;
  }
  return file;
}

std::string DataFile::problem() const {
  if (state == State::kEscaping)
    return concat("the external data location ", in_quotes(location), " leads outside the model's folder");
  return concat("the external data file ", in_quotes(path), " is missing");
}

Store DataFile::store() const {
  const auto stamp = state == State::kPresent ? stamp_of(real_path) : std::nullopt;
  if (!stamp) fail_model(problem());
  return Store::of_file(real_path, *stamp);
}

}  // namespace onnxql
