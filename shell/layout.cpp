#include "shell/layout.h"

#include <array>

#include "base/text.h"
#include "onnxql/value.h"

namespace onnxql::shell {
namespace {

// How many bytes of `text` fit.
std::size_t fitting(std::string_view text, std::size_t width) {
  std::size_t bytes = 0;
  while (bytes < text.size()) {
    const std::size_t size = first_code_point(text.substr(bytes)).size;
    const std::size_t cells = display_width(text.substr(bytes, size));
    if (cells > width) break;
    width -= cells;
    bytes += size;
  }
  return bytes;
}

std::string filler(std::string_view text, std::size_t width) {
  return repeated(" ", width - std::min(width, display_width(text)));
}

}  // namespace

std::string repeated(std::string_view piece, std::size_t count) {
  if (piece.size() == 1) return std::string().append(count, piece.front());
  std::string out;
  while (count-- > 0) out += piece;
  return out;
}

std::string padded(std::string_view text, std::size_t width) { return concat(text, filler(text, width)); }

std::string right_aligned(std::string_view text, std::size_t width) { return concat(filler(text, width), text); }

std::string cut(std::string_view text, std::size_t width) {
  if (fitting(text, width) == text.size()) return std::string(text);
  return concat(text.substr(0, fitting(text, std::max<std::size_t>(width, 1) - 1)), "…");
}

std::vector<std::string> wrapped(std::string_view text, std::size_t width, std::size_t most_lines) {
  std::vector<std::string> lines;
  while (lines.size() + 1 < most_lines) {
    const std::size_t bytes = fitting(text, width);
    if (bytes == text.size() || bytes == 0) break;
    const std::size_t space = text.substr(0, bytes + 1).rfind(' ');
    const bool at_space = space != std::string_view::npos && space > bytes / 3;
    lines.emplace_back(text.substr(0, at_space ? space : bytes));
    text.remove_prefix(at_space ? space + 1 : bytes);
  }
  lines.push_back(cut(text, width));
  return lines;
}

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string amount(std::uint64_t count, std::string_view noun) {
  return concat(with_commas(count), ' ', noun, count == 1 ? "" : "s");
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  if (bytes < 1000) return concat(bytes, " B");
  std::uint64_t tenth = 100;
  std::size_t unit = 0;
  for (; unit + 1 < kUnits.size() && bytes / tenth >= 10'000; ++unit) tenth *= 1000;
  const std::uint64_t tenths = (bytes + tenth / 2) / tenth;
  return concat(tenths / 10, '.', tenths % 10, ' ', kUnits[unit]);
}

}  // namespace onnxql::shell
