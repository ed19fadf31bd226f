#pragma once

#include <span>
#include <string_view>

namespace onnxql {

inline constexpr std::string_view kShippedPrefix = "std:";

// A file of std/, compiled in.
struct ShippedScript {
  std::string_view name;  // Without the prefix.
  std::string_view text;
};

[[nodiscard]] std::span<const ShippedScript> all_shipped_scripts();

}  // namespace onnxql
