#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The functions and properties that the language has, and what the binder knows of them.
namespace onnxql {

// What an expression gives, if not null.
enum class ValueType : std::uint8_t {
  kAny,
  kBool,
  kNumber,
  kString,
  kList,
  kMap,
  kNewTensor,
  // From here on, a piece of one model.
  kVertex,
  kTensor,
  kEdge,
  kPath,
  kDefinition,
};

enum class Builtin : std::uint8_t {
  // Of one float.
  kSqrt,
  kExp,
  kLog,
  kLog10,
  kSin,
  kCos,
  kTan,
  kCot,
  kAsin,
  kAcos,
  kAtan,
  kDegrees,
  kRadians,
  kHaversin,
  kCeil,
  kFloor,
  // Other numbers.
  kRound,
  kAbs,
  kSign,
  kAtan2,
  kE,
  kPi,
  kIsNan,
  kRand,
  kNear,
  // Strings.
  kToUpper,
  kToLower,
  kTrim,
  kLtrim,
  kRtrim,
  kReplace,
  kSubstring,
  kLeft,
  kRight,
  kSplit,
  kJoin,
  // Conversions.
  kToInteger,
  kToFloat,
  kToString,
  kToBoolean,
  // Lists and maps.
  kSize,
  kIsEmpty,
  kHead,
  kLast,
  kTail,
  kReverse,
  kSorted,
  kRange,
  kCoalesce,
  kNullIf,
  kExists,
  kIsStatic,
  kError,
  // Pieces of a model.
  kKeys,
  kProperties,
  kLabels,
  kType,
  kId,
  kStartNode,
  kEndNode,
  kNodes,
  kRelationships,
  kLength,
  kStats,
  kDigest,
  kFoldable,
  // Terms.
  kTensor,
  kFold,
  // Aggregates.
  kCount,
  kSum,
  kAvg,
  kMin,
  kMax,
  kCollect,
  kStDev,
  kStDevP,
  kPercentileCont,
  kPercentileDisc,
};

struct FunctionInfo {
  [[nodiscard]] bool aggregates() const { return id >= Builtin::kCount; }

  std::string_view name;
  Builtin id;
  int least;  // Arguments.
  int most;
  ValueType result = ValueType::kAny;
  ValueType element = ValueType::kAny;  // Of a list.
};

[[nodiscard]] std::span<const FunctionInfo> all_functions();
// In any case. Null if there is none.
[[nodiscard]] const FunctionInfo* function_named(std::string_view name);

enum class Property : std::uint8_t {
  kOther,  // An attribute, or a key of a map.
  kName,
  kGraph,
  kModel,
  kMetadata,
  kInputs,
  kOutputs,
  kOps,
  kProducer,
  kBytes,
  kParent,
  kFunction,
  kOp,
  kDomain,
  kAttrs,
  kCallee,
  kVersion,
  kDeprecated,
  kKnown,
  kFault,
  kOnCycle,
  kDtype,
  kShape,
  kRank,
  kElements,
  kValue,
  kScalar,
  kPartialValue,
  kDims,
  kDepth,
  kPinned,
  kConsumers,
  kFanout,
  kIsOutput,
  kSparse,
  kExternal,
  kSlot,
  kPort,
  kTensor,
  kPath,
  kIrVersion,
  kOpset,
  kOpsets,
  kRole,
  kOwner,
};

// What can have a property.
using Holders = std::uint8_t;
namespace holder {
inline constexpr Holders kOperator = 1, kTensor = 2, kEdge = 4, kModel = 8, kGraph = 16;
inline constexpr Holders kPort = 32;  // A vertex that is no operator. It has its tensor's properties too.
}  // namespace holder

struct PropertyInfo {
  std::string_view name;
  Property id;
  Holders holders;
  bool costly = false;  // It needs inference, weights or the whole graph.
  ValueType result = ValueType::kAny;
  ValueType element = ValueType::kAny;
};

[[nodiscard]] std::span<const PropertyInfo> all_properties();
// For any other name, an entry with kOther and no holders.
[[nodiscard]] const PropertyInfo& property_named(std::string_view name);

}  // namespace onnxql
