#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxql/value.h"

// Shorthand for reports that are made of plain values.
namespace onnxql::plain {

[[nodiscard]] inline Value number(std::uint64_t count) { return Value::integer(static_cast<std::int64_t>(count)); }

[[nodiscard]] inline Value text(std::string_view text) { return Value::string(text); }

[[nodiscard]] inline Value text_or_null(std::string_view text) { return text.empty() ? Value() : Value::string(text); }

[[nodiscard]] inline Value object(std::vector<std::pair<std::string, Value>> entries) {
  return Value::map({.entries = std::move(entries)});
}

template <class Items, class Convert>
[[nodiscard]] Value list_of(const Items& items, Convert convert) {
  return Value::list(items | std::views::transform(convert) | std::ranges::to<List>());
}

[[nodiscard]] inline std::string json(const Value& value) {
  std::string out;
  append_json(out, value);
  return out;
}

}  // namespace onnxql::plain
