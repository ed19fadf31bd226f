#include "query/builtins.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/text.h"

namespace onnxql {
namespace {

using B = Builtin;
using P = Property;
using T = ValueType;

constexpr auto kFunctions = std::to_array<FunctionInfo>({
    {"sqrt", B::kSqrt, 1, 1, T::kNumber},
    {"exp", B::kExp, 1, 1, T::kNumber},
    {"log", B::kLog, 1, 1, T::kNumber},
    {"log10", B::kLog10, 1, 1, T::kNumber},
    {"sin", B::kSin, 1, 1, T::kNumber},
    {"cos", B::kCos, 1, 1, T::kNumber},
    {"tan", B::kTan, 1, 1, T::kNumber},
    {"cot", B::kCot, 1, 1, T::kNumber},
    {"asin", B::kAsin, 1, 1, T::kNumber},
    {"acos", B::kAcos, 1, 1, T::kNumber},
    {"atan", B::kAtan, 1, 1, T::kNumber},
    {"degrees", B::kDegrees, 1, 1, T::kNumber},
    {"radians", B::kRadians, 1, 1, T::kNumber},
    {"haversin", B::kHaversin, 1, 1, T::kNumber},
    {"ceil", B::kCeil, 1, 1, T::kNumber},
    {"floor", B::kFloor, 1, 1, T::kNumber},
    {"abs", B::kAbs, 1, 1, T::kNumber},
    {"sign", B::kSign, 1, 1, T::kNumber},
    {"round", B::kRound, 1, 2, T::kNumber},
    {"atan2", B::kAtan2, 2, 2, T::kNumber},
    {"e", B::kE, 0, 0, T::kNumber},
    {"pi", B::kPi, 0, 0, T::kNumber},
    {"isNaN", B::kIsNan, 1, 1, T::kBool},
    {"rand", B::kRand, 0, 0, T::kNumber},
    {"near", B::kNear, 2, 3, T::kBool},
    {"toUpper", B::kToUpper, 1, 1, T::kString},
    {"upper", B::kToUpper, 1, 1, T::kString},
    {"toLower", B::kToLower, 1, 1, T::kString},
    {"lower", B::kToLower, 1, 1, T::kString},
    {"trim", B::kTrim, 1, 1, T::kString},
    {"lTrim", B::kLtrim, 1, 1, T::kString},
    {"rTrim", B::kRtrim, 1, 1, T::kString},
    {"replace", B::kReplace, 3, 3, T::kString},
    {"substring", B::kSubstring, 2, 3, T::kString},
    {"left", B::kLeft, 2, 2, T::kString},
    {"right", B::kRight, 2, 2, T::kString},
    {"split", B::kSplit, 2, 2, T::kList},
    {"join", B::kJoin, 2, 2, T::kString},
    {"toInteger", B::kToInteger, 1, 1, T::kNumber},
    {"toFloat", B::kToFloat, 1, 1, T::kNumber},
    {"toString", B::kToString, 1, 1, T::kString},
    {"toBoolean", B::kToBoolean, 1, 1, T::kBool},
    {"size", B::kSize, 1, 1, T::kNumber},
    {"isEmpty", B::kIsEmpty, 1, 1, T::kBool},
    {"head", B::kHead, 1, 1},
    {"last", B::kLast, 1, 1},
    {"tail", B::kTail, 1, 1, T::kList},
    {"reverse", B::kReverse, 1, 1},
    {"sorted", B::kSorted, 1, 1, T::kList},
    {"range", B::kRange, 2, 3, T::kList, T::kNumber},
    {"coalesce", B::kCoalesce, 1, INT_MAX},
    {"nullIf", B::kNullIf, 2, 2},
    {"exists", B::kExists, 1, 1, T::kBool},
    {"isStatic", B::kIsStatic, 1, 1, T::kBool},
    {"error", B::kError, 1, 1},
    {"keys", B::kKeys, 1, 1, T::kList, T::kString},
    {"properties", B::kProperties, 1, 1, T::kMap},
    {"labels", B::kLabels, 1, 1, T::kList, T::kString},
    {"type", B::kType, 1, 1, T::kString},
    {"id", B::kId, 1, 1, T::kNumber},
    {"startNode", B::kStartNode, 1, 1, T::kVertex},
    {"endNode", B::kEndNode, 1, 1, T::kVertex},
    {"nodes", B::kNodes, 1, 1, T::kList, T::kVertex},
    {"relationships", B::kRelationships, 1, 1, T::kList, T::kEdge},
    {"length", B::kLength, 1, 1, T::kNumber},
    {"stats", B::kStats, 1, 1, T::kMap},
    {"digest", B::kDigest, 1, 2, T::kString},
    {"foldable", B::kFoldable, 1, 1, T::kBool},
    {"tensor", B::kTensor, 1, 2, T::kNewTensor},
    {"fold", B::kFold, 1, 1},
    {"count", B::kCount, 1, 1, T::kNumber},
    {"sum", B::kSum, 1, 1, T::kNumber},
    {"avg", B::kAvg, 1, 1, T::kNumber},
    {"min", B::kMin, 1, 1},
    {"max", B::kMax, 1, 1},
    {"collect", B::kCollect, 1, 1, T::kList},
    {"stDev", B::kStDev, 1, 1, T::kNumber},
    {"stDevP", B::kStDevP, 1, 1, T::kNumber},
    {"percentileCont", B::kPercentileCont, 2, 2, T::kNumber},
    {"percentileDisc", B::kPercentileDisc, 2, 2, T::kNumber},
});

using namespace holder;

constexpr auto kProperties = std::to_array<PropertyInfo>({
    {"name", P::kName, kOperator | kTensor | kModel | kGraph, false, T::kString},
    {"graph", P::kGraph, kOperator | kTensor | kGraph, false, T::kVertex},
    {"model", P::kModel, kOperator | kTensor | kModel | kGraph, false, T::kVertex},
    {"metadata", P::kMetadata, kOperator | kModel | kGraph, false, T::kMap},
    {"inputs", P::kInputs, kOperator | kPort | kGraph, false, T::kList},
    {"outputs", P::kOutputs, kOperator | kPort | kGraph, false, T::kList},
    {"ops", P::kOps, kModel | kGraph},
    {"producer", P::kProducer, kTensor | kModel},
    {"bytes", P::kBytes, kTensor | kModel, true},
    {"parent", P::kParent, kOperator | kPort | kGraph, false, T::kVertex},
    {"function", P::kFunction, kOperator | kPort | kGraph, false, T::kString},
    {"op", P::kOp, kOperator | kPort, false, T::kString},
    {"domain", P::kDomain, kOperator | kPort, false, T::kString},
    {"attrs", P::kAttrs, kOperator, false, T::kMap},
    {"callee", P::kCallee, kOperator, false, T::kVertex},
    {"version", P::kVersion, kOperator},
    {"deprecated", P::kDeprecated, kOperator},
    {"known", P::kKnown, kOperator},
    {"fault", P::kFault, kOperator | kPort, true},
    {"on_cycle", P::kOnCycle, kOperator | kPort, true},
    {"dtype", P::kDtype, kTensor, true},
    {"shape", P::kShape, kTensor, true},
    {"rank", P::kRank, kTensor, true},
    {"elements", P::kElements, kTensor, true},
    {"value", P::kValue, kTensor, true},
    {"scalar", P::kScalar, kTensor, true},
    {"partial_value", P::kPartialValue, kTensor, true},
    {"dims", P::kDims, kTensor, true},
    {"depth", P::kDepth, kTensor, true},
    {"pinned", P::kPinned, kTensor},
    {"consumers", P::kConsumers, kTensor, false, T::kList, T::kVertex},
    {"fanout", P::kFanout, kTensor},
    {"is_output", P::kIsOutput, kTensor},
    {"sparse", P::kSparse, kTensor},
    {"external", P::kExternal, kTensor | kModel, true},
    {"slot", P::kSlot, kEdge},
    {"port", P::kPort, kEdge},
    {"tensor", P::kTensor, kEdge | kPort, false, T::kTensor},
    {"path", P::kPath, kModel},
    {"ir_version", P::kIrVersion, kModel},
    {"opset", P::kOpset, kModel},
    {"opsets", P::kOpsets, kModel},
    {"role", P::kRole, kGraph},
    {"owner", P::kOwner, kGraph, false, T::kVertex},
});

}  // namespace

std::span<const FunctionInfo> all_functions() { return kFunctions; }

const FunctionInfo* function_named(std::string_view name) {
  const auto* found =
      std::ranges::find_if(kFunctions, [&](const FunctionInfo& info) { return equal_ignoring_case(info.name, name); });
  return found == kFunctions.end() ? nullptr : found;
}

std::span<const PropertyInfo> all_properties() { return kProperties; }

const PropertyInfo& property_named(std::string_view name) {
  static constexpr PropertyInfo kOther{"", P::kOther, 0};
  const auto* found = std::ranges::find(kProperties, name, &PropertyInfo::name);
  return found == kProperties.end() ? kOther : *found;
}

}  // namespace onnxql
