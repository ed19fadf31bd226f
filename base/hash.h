#pragma once

#include <cstdint>
#include <string_view>

namespace onnxql {

[[nodiscard]] std::uint64_t hash_bytes(std::string_view bytes);

[[nodiscard]] inline std::uint64_t hash_mix(std::uint64_t seed, std::uint64_t next) {
  const std::uint64_t mixed = (seed ^ next) * 0x9E3779B97F4A7C15ULL;
  return mixed ^ (mixed >> 32U);
}

// Lets a container with string keys be searched by a view.
struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return hash_bytes(text); }
};

}  // namespace onnxql
