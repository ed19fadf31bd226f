#include "onnxql/error.h"

#include <algorithm>

#include "base/text.h"
#include "onnxql/value.h"

namespace onnxql {
namespace {

std::string shown(std::string_view text) {
  std::string spaced(without_bom(text));
  std::ranges::replace(spaced, '\t', ' ');
  return printable(spaced);
}

std::size_t line_start(std::string_view text, std::size_t position) {
  return position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
}

// The span's line, cut to the part around it, above a row of carets.
std::string underlined(const SourceSpan& span) {
  constexpr std::size_t kContext = 70;
  const std::string_view text = span.script->text;
  const std::size_t start = line_start(text, span.begin);
  const std::size_t stop = std::min(text.find_first_of("\r\n", span.begin), text.size());
  const auto at_character = [&](std::size_t position) {
    while (position < stop && (static_cast<unsigned char>(text[position]) & 0xC0U) == 0x80) ++position;
    return position;
  };
  const std::size_t from = span.begin - start > kContext ? at_character(span.begin - kContext) : start;
  const std::size_t marked = at_character(std::min({std::size_t{span.end}, stop, span.begin + kContext}));
  const std::size_t to = at_character(std::min(stop, marked + kContext));
  const std::string before = concat(from > start ? "..." : "", shown(text.substr(from, span.begin - from)));
  const std::string inside = shown(text.substr(span.begin, marked - span.begin));
  return concat("\n  ", before, inside, shown(text.substr(marked, to - marked)), to < stop ? "..." : "", "\n  ",
                std::string(display_width(before), ' '),
                std::string(std::max<std::size_t>(display_width(inside), 1), '^'));
}

}  // namespace

LineColumn locate(const SourceSpan& span) {
  const std::string_view before = std::string_view(span.script->text).substr(0, span.begin);
  return {.line = static_cast<int>(std::ranges::count(before, '\n')) + 1,
          .column = static_cast<int>(display_width(shown(before.substr(line_start(before, before.size()))))) + 1};
}

std::string Error::render() const {
  std::string out;
  if (span.script) {
    const auto [line, column] = locate(span);
    out = concat(printable(span.script->name), span.script->name.empty() ? "" : ":", line, ':', column, ": ");
  }
  out += printable(message);
  if (span.script) out += underlined(span);
  if (!hint.empty()) out += concat("\n  ", printable(hint));
  return out;
}

}  // namespace onnxql
