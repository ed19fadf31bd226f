#include "base/pack.h"

#include <optional>

#include "base/compare.h"
#include "base/text.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

struct Handle {
  std::uint32_t model = 0;
  std::uint32_t id = 0;
  std::uint32_t slot = 0;
};

struct ErrorFields {
  Error::Stage stage = Error::Stage::kUsage;
  std::string message;
  std::string hint;
  std::optional<Script> script;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

}  // namespace

void Packer::put(const Value& value) {
  put(value.kind());
  switch (value.kind()) {
    case Kind::kNull:
      return;
    case Kind::kBool:
      return put(value.as_bool());
    case Kind::kInt:
      put(value.names_type());
      put(value.stored_type());
      return put(value.as_int());
    case Kind::kFloat:
      put(value.stored_type());
      return put(value.as_double());
    case Kind::kString:
      return put(value.as_string());
    case Kind::kList:
    case Kind::kPath: {
      const NestingGuard guard;
      return put(value.as_list());
    }
    case Kind::kMap: {
      const NestingGuard guard;
      return put(value.as_map());
    }
    case Kind::kOpaque:
      fail_run(kind_name(value), " cannot be sent to another process");
    default:
      return put(Handle{value.model(), value.id(), value.slot()});
  }
}

void Packer::put(const Error& error) {
  const SourceSpan& span = error.span;
  put(ErrorFields{error.stage, error.message, error.hint, span.script ? std::optional(*span.script) : std::nullopt,
                  span.begin, span.end});
}

void Packer::put(OpId op) {
  put(op_type(op).domain());
  put(op_type(op).name());
}

std::string_view Unpacker::take_bytes(std::size_t size) {
  if (size > rest_.size()) throw Error(Error::Stage::kStopped, "a message from another process is cut short");
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

Value Unpacker::take_value() {
  const auto kind = take<Kind>();
  switch (kind) {
    case Kind::kNull:
      return {};
    case Kind::kBool:
      return Value::boolean(take<bool>());
    case Kind::kInt: {
      const bool names_type = take<bool>();
      const auto stored = take<DataType>();
      const auto number = take<std::int64_t>();
      return names_type ? Value::type_code(number) : Value::integer(number, stored);
    }
    case Kind::kFloat: {
      const auto stored = take<DataType>();
      return Value::real(take<double>(), stored);
    }
    case Kind::kString:
      return Value::string(take<std::string_view>());
    case Kind::kList:
      return Value::list(take<List>());
    case Kind::kPath:
      return Value::path(take<List>());
    case Kind::kMap:
      return Value::map(take<Map>());
    default: {
      const auto [model, id, slot] = take<Handle>();
      return Value::handle(kind, model, id, slot);
    }
  }
}

Error Unpacker::take_error() {
  auto [stage, message, hint, script, begin, end] = take<ErrorFields>();
  return {stage,
          std::move(message),
          {script ? std::make_shared<const Script>(std::move(*script)) : nullptr, begin, end},
          std::move(hint)};
}

}  // namespace onnxql
