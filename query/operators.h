#pragma once

#include <cstdint>

// The choices that the syntax tree and the plan spell alike.
namespace onnxql {

enum class Operator : std::uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kPower,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kStartsWith,
  kEndsWith,
  kContains,
  kMatches,
  kNegate,
  kPlus,
  kNot,
  kIsNull,
  kIsNotNull,
  kAnd,
  kOr,
  kXor,
  kAll,  // The quantifiers.
  kAny,
  kNone,
  kSingle,
  kExists,  // The subqueries.
  kCount,
  kCollect,
};

// From the left end of an arrow to its right end.
enum class Direction : std::uint8_t { kDownstream, kUpstream, kEither };
enum class OperandOrder : std::uint8_t { kByOperator, kOrdered, kUnordered };
enum class Shortest : std::uint8_t { kNo, kOne, kAll };

inline constexpr std::uint32_t kUnlimited = UINT32_MAX;

}  // namespace onnxql
