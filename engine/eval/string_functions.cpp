// The functions on strings, and the conversions.

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "base/text.h"
#include "engine/eval/functions.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using enum Builtin;

Value recased(std::string_view text, utf8proc_int32_t (*recase)(utf8proc_int32_t)) {
  std::string out;
  while (!text.empty()) {
    const auto [code, size] = first_code_point(text);
    if (code < 0) out += text[0];
    if (code >= 0) append_code_point(out, recase(code));
    text.remove_prefix(size);
  }
  return Value::string(out);
}

std::string_view trimmed(std::string_view text, bool left = true, bool right = true) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  if (left) text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return right ? text.substr(0, text.find_last_not_of(kSpace) + 1) : text;
}

std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separator) {
  if (separator.empty()) return characters_of(text);
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece);
  if (pieces.empty()) pieces.emplace_back();
  return pieces;
}

Value replaced(const Call& call) {
  const std::vector<std::string_view> pieces = pieces_of(call.text(0), call.text(1));
  const std::string& replacement = call.text(2);
  check_text_size(call.text(0).size() + (pieces.size() * replacement.size()));
  std::string out;
  for (const std::string_view& piece : pieces) out.append(&piece == pieces.data() ? "" : replacement).append(piece);
  return Value::string(out);
}

Value part_of(const Call& call) {
  const std::vector<std::string_view> characters = characters_of(call.text(0));
  const auto count = [&](std::size_t i) {
    if (call.integer(i) < 0) fail_run(call.expression.name, " takes no negative number");
    return std::min<std::size_t>(call.integer(i), characters.size());
  };
  const std::size_t first = call.id() == kSubstring ? count(1) : call.id() == kRight ? characters.size() - count(1) : 0;
  const std::size_t length =
      call.id() == kSubstring && call.args.size() == 2 ? characters.size() : count(call.args.size() - 1);
  std::string out;
  for (std::size_t i = first; i < std::min(first + length, characters.size()); ++i) out += characters[i];
  return Value::string(out);
}

Value joined(const Call& call) {
  std::vector<std::string> pieces;
  for (const Value& item : call.list(0)) pieces.push_back(plain_text(item));
  check_text_size(pieces.size() * call.text(1).size());
  return Value::string(join(pieces, call.text(1)));
}

template <class Number>
std::optional<Number> parsed(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return error == std::errc() && end == std::to_address(text.end()) ? std::optional(number) : std::nullopt;
}

Value to_float(const Call& call) {
  const Value& value = call.args[0];
  if (value.is(Kind::kFloat)) return value;
  if (!value.is(Kind::kString)) return Value::real(call.number(0));
  return parsed<double>(value.as_string()).transform([](double x) { return Value::real(x); }).value_or(Value());
}

Value to_integer(const Call& call) {
  const Value& value = call.args[0];
  if (value.is(Kind::kInt) || value.is(Kind::kBool)) return Value::integer(value.as_int());
  if (const auto whole = value.is(Kind::kString) ? parsed<std::int64_t>(value.as_string()) : std::nullopt)
    return Value::integer(*whole);
  const Value number = to_float(call);
  constexpr double kLimit = 0x1p63;
  const bool fits = !number.is_null() && number.as_double() >= -kLimit && number.as_double() < kLimit;
  return fits ? Value::integer(static_cast<std::int64_t>(number.as_double())) : Value();
}

Value to_boolean(const Call& call) {
  const Value& value = call.args[0];
  if (value.is(Kind::kBool) || value.is(Kind::kInt)) return Value::boolean(value.as_int() != 0);
  const std::string word = ascii_lower(trimmed(call.text(0)));
  return word == "true" || word == "false" ? Value::boolean(word == "true") : Value();
}

}  // namespace

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  check_text_size(text.size());
  characters.reserve(text.size());
  while (!text.empty()) text.remove_prefix(characters.emplace_back(text.substr(0, first_code_point(text).size)).size());
  return characters;
}

Value call_string_function(const Call& call) {
  switch (call.id()) {
    case kToUpper:
      return recased(call.text(0), utf8proc_toupper);
    case kToLower:
      return recased(call.text(0), utf8proc_tolower);
    case kTrim:
    case kLtrim:
    case kRtrim:
      return Value::string(trimmed(call.text(0), call.id() != kRtrim, call.id() != kLtrim));
    case kReplace:
      return replaced(call);
    case kJoin:
      return joined(call);
    case kSplit: {
      List items;
      for (const std::string_view piece : pieces_of(call.text(0), call.text(1))) items.push_back(Value::string(piece));
      return Value::list(std::move(items));
    }
    default:
      return part_of(call);
  }
}

Value call_conversion(const Call& call) {
  if (call.id() == kToInteger) return to_integer(call);
  if (call.id() == kToFloat) return to_float(call);
  if (call.id() == kToBoolean) return to_boolean(call);
  if (call.args[0].kind() > Kind::kString) call.refuse(0, "a number, a boolean or a string");
  return Value::string(plain_text(call.args[0]));
}

}  // namespace onnxql
