#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Fitting printable text into the cells of a terminal.
namespace onnxql::shell {

[[nodiscard]] std::string repeated(std::string_view piece, std::size_t count);
// With spaces behind, or before, up to `width`.
[[nodiscard]] std::string padded(std::string_view text, std::size_t width);
[[nodiscard]] std::string right_aligned(std::string_view text, std::size_t width);
// Ends in an ellipsis if it had to be cut.
[[nodiscard]] std::string cut(std::string_view text, std::size_t width);
// At least one line, broken at spaces where that wastes little room. The last that is allowed is cut.
[[nodiscard]] std::vector<std::string> wrapped(std::string_view text, std::size_t width,
                                               std::size_t most_lines = SIZE_MAX);
// "1,234,567".
[[nodiscard]] std::string with_commas(std::uint64_t number);
// "1 row", "1,234 rows".
[[nodiscard]] std::string amount(std::uint64_t count, std::string_view noun);
// "12.3 MB".
[[nodiscard]] std::string size_text(std::uint64_t bytes);

}  // namespace onnxql::shell
