#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "onnxql/value.h"

namespace onnxql {

// A domain and an op type. The number is the same in every model and plan of a process, and in no other process.
enum class OpId : std::uint32_t { kNone = 0 };

struct OpType {
  [[nodiscard]] const std::string& domain() const { return domain_value.as_string(); }
  [[nodiscard]] const std::string& name() const { return name_value.as_string(); }
  // "Conv", "com.microsoft.Gelu".
  [[nodiscard]] std::string qualified() const;

  Value domain_value;  // Empty for the standard domain.
  Value name_value;
  bool commutative = false;
};

// "ai.onnx" is another name of the standard domain.
[[nodiscard]] inline std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}
[[nodiscard]] OpId op_id(std::string_view domain, std::string_view name);
[[nodiscard]] inline OpId op_id(std::string_view name) { return op_id("", name); }
// The result lives as long as the process.
[[nodiscard]] const OpType& op_type(OpId id);

// What a vertex is, apart from its op type. All but the last three are labels of the language.
using Roles = std::uint16_t;
namespace role {
inline constexpr Roles kOp = 1U << 0U;
inline constexpr Roles kInitializer = 1U << 1U;
inline constexpr Roles kInput = 1U << 2U;
inline constexpr Roles kOutput = 1U << 3U;
inline constexpr Roles kBodyInput = 1U << 4U;
inline constexpr Roles kBodyOutput = 1U << 5U;
inline constexpr Roles kConst = 1U << 6U;
inline constexpr Roles kModel = 1U << 7U;
inline constexpr Roles kGraph = 1U << 8U;
inline constexpr Roles kUndefined = 1U << 9U;   // Stands in for the producer of a name that nothing defines.
inline constexpr Roles kOmitted = 1U << 10U;    // An output with the empty name.
inline constexpr Roles kLaterPort = 1U << 11U;  // No vertex, but an output after an operator's first.
inline constexpr Roles kOwnsBodies = 1U << 12U;

inline constexpr int kLabelCount = 10;
inline constexpr Roles kAnyInput = kInput | kBodyInput;
inline constexpr Roles kAnyOutput = kOutput | kBodyOutput;
// What a pattern without a label can match.
inline constexpr Roles kDataflow = kOp | kInitializer | kAnyInput | kAnyOutput;

// The label of the role `1 << bit`.
[[nodiscard]] std::string_view label(int bit);
[[nodiscard]] std::optional<Roles> labelled(std::string_view name);
}  // namespace role

}  // namespace onnxql
