#pragma once

#include <boost/pfr/core.hpp>
#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/op_type.h"
#include "onnxql/error.h"
#include "onnxql/value.h"

// Objects as bytes, for another process of the same release: numbers, strings, Values, Errors, op types, and any
// containers, optionals, pairs and aggregates of those. Nothing is stored in this form.
namespace onnxql {

namespace detail {
template <class T>
concept Optional = requires(T t) { t.has_value(); };
template <class T>
concept Pair = requires { typename T::second_type; };
}  // namespace detail

class Packer {
 public:
  void put(const Value& value);
  void put(const Error& error);
  void put(OpId op);
  template <class T>
  void put(const T& object) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&object), sizeof object);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put(object.size());
      bytes += object;
    } else if constexpr (detail::Optional<T>) {
      put(object.has_value());
      if (object) put(*object);
    } else if constexpr (detail::Pair<T>) {
      put(object.first);
      put(object.second);
    } else if constexpr (std::ranges::sized_range<T>) {
      put(std::ranges::size(object));
      for (const auto& item : object) put(item);
    } else {
      boost::pfr::for_each_field(object, [this](const auto& field) { this->put(field); });
    }
  }

  std::string bytes;
};

// Takes objects in the order in which they were put. Fails (kStopped) on bytes that end too soon.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  template <class T>
  T take() {
    if constexpr (std::is_same_v<T, Value>) {
      return take_value();
    } else if constexpr (std::is_same_v<T, Error>) {
      return take_error();
    } else if constexpr (std::is_same_v<T, OpId>) {
      const auto domain = take<std::string_view>();
      return op_id(domain, take<std::string_view>());
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      T number;
      std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
      return number;
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      return T(take_bytes(take<std::size_t>()));
    } else if constexpr (detail::Optional<T>) {
      return take<bool>() ? T(take<typename T::value_type>()) : T();
    } else if constexpr (detail::Pair<T>) {
      return {take<std::remove_const_t<typename T::first_type>>(), take<typename T::second_type>()};
    } else if constexpr (std::ranges::sized_range<T>) {
      T items;
      for (auto left = take<std::size_t>(); left > 0; --left) items.insert(items.end(), take<typename T::value_type>());
      return items;
    } else {
      T object;
      boost::pfr::for_each_field(object, [this]<class Field>(Field& field) { field = this->take<Field>(); });
      return object;
    }
  }

 private:
  std::string_view take_bytes(std::size_t size);
  Value take_value();
  Error take_error();

  std::string_view rest_;
};

template <class T>
[[nodiscard]] std::string pack(const T& object) {
  Packer packer;
  packer.put(object);
  return std::move(packer.bytes);
}

template <class T>
[[nodiscard]] T unpack(std::string_view bytes) {
  return Unpacker(bytes).take<T>();
}

}  // namespace onnxql
