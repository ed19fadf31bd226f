#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "onnxql/value.h"

namespace onnxql {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// Edits between two names, ignoring case; swapping neighbours is one edit.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  for (std::size_t j = 0; j <= b.size(); ++j) row[j] = j;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) && lower(a[i - 2]) == lower(b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

// Controls, line breaks and the marks that reorder text.
bool steers_terminal(std::int32_t code) {
  const auto category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP ||
         (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

void append_hex(std::string& out, std::string_view prefix, std::uint32_t number, unsigned digits) {
  out += prefix;
  while (digits-- > 0) out += "0123456789abcdef"[(number >> (4 * digits)) & 0xFU];
}

bool is_plain_ascii(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string out;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) out += separator;
    out += piece;
  }
  return out;
}

std::string in_quotes(std::string_view text) { return concat('\'', text, '\''); }

std::string counted(std::size_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string ascii_lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(), lower);
  return out;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, lower, lower); }

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kBom = "\xEF\xBB\xBF";
  return text.starts_with(kBom) ? text.substr(kBom.size()) : text;
}

std::string float_text(double value, DataType stored) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::array<char, 48> digits{};
  const bool plain = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e15);
  const auto style = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const bool narrow = is_floating(stored) && stored != DataType::kDouble;
  char* end = narrow ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(value), style).ptr
                     : std::to_chars(digits.begin(), digits.end(), value, style).ptr;
  std::string text(digits.data(), end);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string suggest(std::string_view wrong, std::span<const std::string> candidates) {
  constexpr std::size_t kLongestName = 200;
  const std::string* best = nullptr;
  std::size_t best_distance = (wrong.size() + 1) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (candidate == wrong || std::max(candidate.size(), wrong.size()) > kLongestName) continue;
    const std::size_t edits = distance(wrong, candidate);
    if (edits < best_distance) {
      best = &candidate;
      best_distance = edits;
    }
  }
  if (best == nullptr && wrong.size() >= 3) {  // An abbreviation: `BatchNorm`, `kernel`.
    for (const std::string& candidate : candidates) {
      const bool extends =
          candidate != wrong && equal_ignoring_case(std::string_view(candidate).substr(0, wrong.size()), wrong);
      if (extends && (best == nullptr || candidate.size() < best->size())) best = &candidate;
    }
  }
  return best == nullptr ? "" : concat("did you mean ", in_quotes(*best), '?');
}

CodePoint first_code_point(std::string_view text) {
  utf8proc_int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &code);
  return size > 0 ? CodePoint{code, static_cast<std::size_t>(size)} : CodePoint{-1, 1};
}

void append_code_point(std::string& out, std::int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, is_plain_ascii)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const auto [code, size] = first_code_point(text);
    if (code == '\n' || code == '\t' || code == '\r') {
      out += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
    } else if (code < 0 || (size == 1 && steers_terminal(code))) {
      append_hex(out, "\\x", static_cast<unsigned char>(text[0]), 2);
    } else if (steers_terminal(code)) {
      append_hex(out, "\\u", code, 4);
    } else {
      out += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return out;
}

std::size_t display_width(std::string_view text) {
  if (std::ranges::all_of(text, is_plain_ascii)) return text.size();
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [code, size] = first_code_point(text);
    width += code < 0 ? 1 : utf8proc_charwidth(code);
    text.remove_prefix(size);
  }
  return width;
}

void append_json(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const auto* special =
        std::ranges::find_if(text, [](char c) { return !is_plain_ascii(c) || c == '"' || c == '\\'; });
    out.append(text.begin(), special);
    text = {special, text.end()};
    if (text.empty()) break;
    const auto [code, size] = first_code_point(text);
    if (code == '"' || code == '\\' || code == '\n') {
      out += code == '"' ? "\\\"" : code == '\\' ? "\\\\" : "\\n";
    } else if (code < 0 || steers_terminal(code)) {
      append_hex(out, "\\u", code < 0 ? 0xFFFD : code, 4);
    } else {
      out += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  out += '"';
}

std::string excerpt(const SourceSpan& span) {
  std::string out;
  if (!span.script) return out;
  for (const char c : std::string_view(span.script->text).substr(span.begin, span.end - span.begin)) {
    const bool blank = c == ' ' || c == '\n' || c == '\r' || c == '\t';
    if (!blank || !out.ends_with(' ')) out += blank ? ' ' : c;
  }
  return out;
}

}  // namespace onnxql
