#pragma once

#include <cstdint>

// Input past one of these is refused. docs/limits.md lists them for users.
namespace onnxql::limits {

inline constexpr std::size_t kScriptBytes = std::size_t{16} << 20U;
inline constexpr int kScriptNesting = 200;
inline constexpr int kExpressionHeight = 1000;
inline constexpr int kIncludeNesting = 32;
inline constexpr int kClauses = 1000;
inline constexpr std::size_t kExplainedClauses = 100;  // WHY plans each with all those before it.
inline constexpr int kPatternPlaces = 4000;
inline constexpr int kValueNesting = 1000;
inline constexpr std::int64_t kListItems = 100'000'000;
inline constexpr std::uint64_t kStringBytes = std::uint64_t{1} << 30U;

inline constexpr int kBodyNesting = 32;
inline constexpr int kCallNesting = 100;
// A chain of Gathers doubles the rank at each step, and a Reshape takes it from a declared size.
inline constexpr std::int64_t kInferredRank = 1024;
inline constexpr std::uint64_t kModelGraphBytes = (std::uint64_t{1} << 31U) - 1;
inline constexpr std::uint64_t kTextModelBytes = std::uint64_t{256} << 20U;
inline constexpr std::uint64_t kCatalogBlobBytes = std::uint64_t{900} << 20U;
inline constexpr std::uint64_t kDensifiedBytes = std::uint64_t{16} << 30U;

inline constexpr std::uint64_t kFoldBytes = std::uint64_t{1} << 30U;
inline constexpr std::uint64_t kVerifyInputElements = std::uint64_t{1} << 30U;
inline constexpr int kOperatorOutputs = 1'000'000;
inline constexpr int kRepeatRounds = 1000;
inline constexpr std::size_t kRepeatGrowthFactor = 10;
inline constexpr std::size_t kRepeatGrowthSlack = 1000;

}  // namespace onnxql::limits
