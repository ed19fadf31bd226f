#pragma once

#include <cstdint>

#include "base/limits.h"
#include "base/text.h"
#include "storage/onnx_fields.h"

// The messages of a model through which a tensor can be reached.
namespace onnxql {

enum class Message : std::uint8_t { kOther, kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor };

inline Message child_of(Message parent, std::uint32_t number) {
  using enum Message;
  namespace f = fields;
  switch (parent) {
    case kModel:
      if (number == f::model::kGraph) return kGraph;
      if (number == f::model::kFunction) return kFunction;
      return number == f::model::kTrainingInfo ? kTraining : kOther;
    case kTraining:
      return number == f::training::kInitialization || number == f::training::kAlgorithm ? kGraph : kOther;
    case kFunction:
      if (number == f::function::kNode) return kNode;
      return number == f::function::kAttributeDefault ? kAttribute : kOther;
    case kGraph:
      if (number == f::graph::kNode) return kNode;
      if (number == f::graph::kInitializer) return kTensor;
      return number == f::graph::kSparseInitializer ? kSparse : kOther;
    case kNode:
      return number == f::node::kAttribute ? kAttribute : kOther;
    case kAttribute:
      if (number == f::attribute::kTensor || number == f::attribute::kTensors) return kTensor;
      if (number == f::attribute::kGraph || number == f::attribute::kGraphs) return kGraph;
      return number == f::attribute::kSparseTensor || number == f::attribute::kSparseTensors ? kSparse : kOther;
    case kSparse:
      return number == f::sparse::kValues || number == f::sparse::kIndices ? kTensor : kOther;
    default:
      return kOther;
  }
}

// Of a field of TensorProto.
inline bool holds_elements(std::uint32_t number) {
  namespace f = fields::tensor;
  return number == f::kRawData || number == f::kFloatData || number == f::kInt32Data || number == f::kInt64Data ||
         number == f::kDoubleData || number == f::kUint64Data;
}

// A body lies three messages below its graph.
inline int deeper(int depth) {
  if (depth > 3 * (limits::kBodyNesting + 3)) fail_model("bodies are nested more than ", limits::kBodyNesting, " deep");
  return depth + 1;
}

}  // namespace onnxql
