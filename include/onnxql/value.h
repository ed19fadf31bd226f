#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxql/data_type.h"

namespace onnxql {

class Value;
struct Map;
using List = std::vector<Value>;

// A value of the language. Immutable and cheap to copy; threads may share one.
// Results hold only the kinds up to kMap: there, a piece of a model is a map that describes it (see Map::Role).
// An accessor `as_x` requires the matching kind.
class Value {
 public:
  enum class Kind : std::uint8_t {
    kNull,
    kBool,
    kInt,
    kFloat,
    kString,
    kList,
    kMap,
    kPath,
    kOpaque,
    kVertex,
    kTensor,
    kEdge
  };

  // The base of everything that a value keeps on the heap.
  class Shared {
   public:
    Shared() = default;
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    virtual ~Shared() = default;

   private:
    friend Value;
    mutable std::atomic<std::uint32_t> references_{1};
  };

  Value() = default;
  Value(const Value& other) : head_(other.head_), body_(other.body_) {
    if (head_.owns) body_.shared->references_.fetch_add(1, std::memory_order_relaxed);
  }
  Value(Value&& other) noexcept : head_(std::exchange(other.head_, {})), body_(other.body_) {}
  Value& operator=(Value other) noexcept {
    std::swap(head_, other.head_);
    std::swap(body_, other.body_);
    return *this;
  }
  ~Value() {
    if (head_.owns) release();
  }

  static Value boolean(bool value) { return {{.kind = Kind::kBool}, {.integer = value ? 1 : 0}}; }
  // `stored` is the element type that the number was read at. Floats compare and print at that precision.
  static Value integer(std::int64_t value, DataType stored = DataType::kUndefined) {
    return {{.kind = Kind::kInt, .stored = stored}, {.integer = value}};
  }
  static Value real(double value, DataType stored = DataType::kUndefined) {
    return {{.kind = Kind::kFloat, .stored = stored}, {.real = value}};
  }
  // An integer that also equals the name of the element type that it codes, like Cast's `to`.
  static Value type_code(std::int64_t code) { return {{.kind = Kind::kInt, .names_type = true}, {.integer = code}}; }
  static Value string(std::string_view text);
  static Value list(List items);
  static Value map(Map entries);

  [[nodiscard]] Kind kind() const { return head_.kind; }
  [[nodiscard]] bool is(Kind kind) const { return head_.kind == kind; }
  [[nodiscard]] bool is_null() const { return is(Kind::kNull); }
  [[nodiscard]] bool is_number() const { return is(Kind::kInt) || is(Kind::kFloat); }
  [[nodiscard]] bool is_true() const { return is(Kind::kBool) && as_bool(); }
  [[nodiscard]] bool names_type() const { return head_.names_type; }
  [[nodiscard]] DataType stored_type() const { return head_.stored; }

  [[nodiscard]] bool as_bool() const { return body_.integer != 0; }
  [[nodiscard]] std::int64_t as_int() const { return body_.integer; }
  // Integers too.
  [[nodiscard]] double as_double() const { return is(Kind::kFloat) ? body_.real : static_cast<double>(body_.integer); }
  [[nodiscard]] const std::string& as_string() const { return boxed<std::string>(); }
  // Paths too: vertices and edges in turn.
  [[nodiscard]] const List& as_list() const { return boxed<List>(); }
  [[nodiscard]] const Map& as_map() const;

  // The rest is for the engine.

  static Value path(List steps);
  // Takes over `object`, which was made with `new`.
  static Value opaque(const Shared* object) { return {{.kind = Kind::kOpaque, .owns = true}, {.shared = object}}; }
  // A piece of the model that is source number `model`. An edge is input `slot` of the vertex `id`.
  static Value handle(Kind kind, std::uint32_t model, std::uint32_t id, std::uint32_t slot = 0) {
    return {{.kind = kind, .model = model}, {.integer = static_cast<std::int64_t>((std::uint64_t{slot} << 32U) | id)}};
  }
  [[nodiscard]] bool is_handle() const { return head_.kind >= Kind::kVertex; }
  [[nodiscard]] std::uint32_t model() const { return head_.model; }
  [[nodiscard]] std::uint32_t id() const { return static_cast<std::uint32_t>(body_.integer); }
  [[nodiscard]] std::uint32_t slot() const {
    return static_cast<std::uint32_t>(static_cast<std::uint64_t>(body_.integer) >> 32U);
  }
  [[nodiscard]] const Shared& as_opaque() const { return *body_.shared; }
  // A copy that takes no reference, so that threads do not contend on it. It and its copies must not outlive this.
  [[nodiscard]] Value borrowed() const {
    Head head = head_;
    head.owns = false;
    return {head, body_};
  }
  // Undoes `borrowed`, at the top level only.
  [[nodiscard]] Value owned() const;

 private:
  template <class T>
  struct Box final : Shared {
    explicit Box(T content) : content(std::move(content)) {}
    T content;
  };
  struct Head {
    Kind kind = Kind::kNull;
    DataType stored = DataType::kUndefined;
    bool owns = false;
    bool names_type = false;
    std::uint32_t model = 0;
  };
  union Body {
    std::int64_t integer;
    double real;
    const Shared* shared;
  };

  Value(Head head, Body body) : head_(head), body_(body) {}
  void release();
  template <class T>
  [[nodiscard]] const T& boxed() const {
    return static_cast<const Box<T>*>(body_.shared)->content;
  }

  Head head_;
  Body body_{.integer = 0};
};

// Keys in the order in which they were first set.
struct Map {
  enum class Role : std::uint8_t {
    kPlain,
    kDescription,  // In results: an operator, tensor or other piece of a model. Its "kind" says which.
    kAttributes,   // `n.attrs`; `subject` is the operator.
    kDefinition,   // The match of a DEFINE; `subject` is its result.
  };

  // Null if the key is absent.
  [[nodiscard]] const Value* find(std::string_view key) const;
  void set(std::string_view key, Value value);

  std::vector<std::pair<std::string, Value>> entries;
  Role role = Role::kPlain;
  Value subject;
};

inline const Map& Value::as_map() const { return boxed<Map>(); }

// The value as people read it: `[1, 'n']`, `Conv 'stem' float[1,64,112,112]`. Strings are quoted.
[[nodiscard]] std::string to_text(const Value& value);
// Appends the value as JSON. NaN and the infinities become strings; bytes that are no UTF-8 become U+FFFD.
void append_json(std::string& out, const Value& value);
void append_json(std::string& out, std::string_view text);

// `text` with control characters and bytes that are no UTF-8 written as escapes, so that a terminal shows it as text.
[[nodiscard]] std::string printable(std::string_view text);
// How many cells of a terminal `text` takes.
[[nodiscard]] std::size_t display_width(std::string_view text);

}  // namespace onnxql
