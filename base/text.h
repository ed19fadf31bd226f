#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>

#include "onnxql/data_type.h"
#include "onnxql/error.h"

namespace onnxql {

namespace detail {
inline void append(std::string& out, std::string_view piece) { out += piece; }
inline void append(std::string& out, char piece) { out += piece; }
void append(std::string& out, std::integral auto piece) { out += std::to_string(piece); }
}  // namespace detail

// Joins strings, characters and integers.
template <class... Pieces>
[[nodiscard]] std::string concat(const Pieces&... pieces) {
  std::string out;
  (detail::append(out, pieces), ...);
  return out;
}

[[nodiscard]] std::string join(std::span<const std::string> pieces, std::string_view separator);
[[nodiscard]] std::string in_quotes(std::string_view text);
// "1 row", "2 rows".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);
[[nodiscard]] std::string ascii_lower(std::string_view text);
[[nodiscard]] bool equal_ignoring_case(std::string_view a, std::string_view b);
[[nodiscard]] std::string_view without_bom(std::string_view text);
// The shortest digits that give the number back at the precision it was stored at. Always reads as a float.
[[nodiscard]] std::string float_text(double value, DataType stored = DataType::kUndefined);
// "did you mean 'x'?" for the candidate nearest to `wrong`, or empty if none is near.
[[nodiscard]] std::string suggest(std::string_view wrong, std::span<const std::string> candidates);

// One character of UTF-8. A byte that starts none has the code -1 and the size 1.
struct CodePoint {
  std::int32_t code;
  std::size_t size;
};
// Precondition: `text` is not empty.
[[nodiscard]] CodePoint first_code_point(std::string_view text);
void append_code_point(std::string& out, std::int32_t code);

// The script's text under a span, on one line.
[[nodiscard]] std::string excerpt(const SourceSpan& span);

template <class... Pieces>
[[noreturn]] void fail_model(const Pieces&... pieces) {
  throw Error(Error::Stage::kModel, concat(pieces...));
}

// The evaluator adds the place.
template <class... Pieces>
[[noreturn]] void fail_run(const Pieces&... pieces) {
  throw Error(Error::Stage::kRun, concat(pieces...));
}

template <class... Pieces>
[[noreturn]] void fail_usage(const Pieces&... pieces) {
  throw Error(Error::Stage::kUsage, concat(pieces...));
}

}  // namespace onnxql
