// Values as text for people, and as JSON.

#include <cmath>

#include "base/compare.h"
#include "base/text.h"
#include "onnxql/value.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

std::string_view text_at(const Map& map, std::string_view key) {
  const Value* value = map.find(key);
  return value != nullptr && value->is(Kind::kString) ? std::string_view(value->as_string()) : "";
}

std::string type_text(const Map& description) {
  std::string text(text_at(description, "dtype"));
  const Value* shape = description.find("shape");
  if (shape == nullptr || !shape->is(Kind::kList)) return text;
  std::vector<std::string> dims;
  for (const Value& dim : shape->as_list()) {
    dims.push_back(dim.is_null() ? "?" : dim.is(Kind::kString) ? dim.as_string() : to_text(dim));
  }
  return concat(text, '[', join(dims, ","), ']');
}

// An operator without a name goes by its first output.
std::string description_text(const Map& description) {
  const std::string_view kind = text_at(description, "kind");
  const std::string_view name = text_at(description, "name");
  std::string text = in_quotes(name);
  if (kind == "Op") {
    const std::string_view domain = text_at(description, "domain");
    text = concat(domain, domain.empty() ? "" : ".", text_at(description, "op"), ' ',
                  name.empty() ? "-> " + in_quotes(text_at(description, "output")) : text);
  } else if (kind != "Tensor") {
    text = concat(kind, ' ', text);
  }
  const std::string type = type_text(description);
  return type.empty() ? text : concat(text, ' ', type);
}

std::string string_literal(std::string_view text) {
  std::string out = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') out += '\\';
    out += c;
  }
  return out + '\'';
}

}  // namespace

std::string to_text(const Value& value) {
  const NestingGuard guard;
  std::vector<std::string> parts;
  switch (value.kind()) {
    case Kind::kBool:
      return value.as_bool() ? "true" : "false";
    case Kind::kInt:
      return std::to_string(value.as_int());
    case Kind::kFloat:
      return float_text(value.as_double(), value.stored_type());
    case Kind::kString:
      return string_literal(value.as_string());
    case Kind::kList:
      for (const Value& item : value.as_list()) parts.push_back(to_text(item));
      return concat('[', join(parts, ", "), ']');
    case Kind::kMap:
      if (value.as_map().role == Map::Role::kDescription) return description_text(value.as_map());
      for (const auto& [key, item] : value.as_map().entries) parts.push_back(concat(key, ": ", to_text(item)));
      return concat('{', join(parts, ", "), '}');
    default:
      return std::string(kind_name(value));
  }
}

void append_json(std::string& out, const Value& value) {
  const NestingGuard guard;
  const char* separator = "";
  switch (value.kind()) {
    case Kind::kNull:
    case Kind::kBool:
    case Kind::kInt:
      out += to_text(value);
      return;
    case Kind::kFloat:
      if (!std::isfinite(value.as_double())) break;
      out += float_text(value.as_double(), value.stored_type());
      return;
    case Kind::kString:
      append_json(out, std::string_view(value.as_string()));
      return;
    case Kind::kList:
      out += '[';
      for (const Value& item : value.as_list()) {
        out += std::exchange(separator, ", ");
        append_json(out, item);
      }
      out += ']';
      return;
    case Kind::kMap:
      out += '{';
      for (const auto& [key, item] : value.as_map().entries) {
        out += std::exchange(separator, ", ");
        append_json(out, std::string_view(key));
        out += ": ";
        append_json(out, item);
      }
      out += '}';
      return;
    default:
      break;
  }
  append_json(out, std::string_view(to_text(value)));
}

}  // namespace onnxql
