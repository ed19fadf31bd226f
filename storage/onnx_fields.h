#pragma once

#include <cstdint>

// The field numbers of onnx.proto that this project reads or writes.
namespace onnxql::fields {

namespace model {
inline constexpr std::uint32_t kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kGraph = 7, kOpsetImport = 8,
                               kMetadata = 14, kTrainingInfo = 20, kFunction = 25;
}  // namespace model

namespace graph {
inline constexpr std::uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
                               kAnnotation = 14, kSparseInitializer = 15, kMetadata = 16;
}  // namespace graph

namespace function {
inline constexpr std::uint32_t kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10,
                               kAttributeDefault = 11, kValueInfo = 12, kOverload = 13, kMetadata = 14;
}  // namespace function

namespace node {
inline constexpr std::uint32_t kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDocString = 6,
                               kDomain = 7, kOverload = 8, kMetadata = 9, kDeviceConfiguration = 10;
}  // namespace node

namespace attribute {
inline constexpr std::uint32_t kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7,
                               kInts = 8, kStrings = 9, kTensors = 10, kGraphs = 11, kTypeProto = 14, kTypeProtos = 15,
                               kType = 20, kReference = 21, kSparseTensor = 22, kSparseTensors = 23;
}  // namespace attribute

namespace tensor {
inline constexpr std::uint32_t kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kStringData = 6,
                               kInt64Data = 7, kName = 8, kRawData = 9, kDoubleData = 10, kUint64Data = 11,
                               kExternalData = 13, kDataLocation = 14;
}  // namespace tensor

namespace sparse {
inline constexpr std::uint32_t kValues = 1, kIndices = 2, kDims = 3;
}  // namespace sparse

namespace value_info {
inline constexpr std::uint32_t kName = 1, kType = 2;
}  // namespace value_info

namespace type {
inline constexpr std::uint32_t kTensor = 1, kSequence = 4, kMap = 5, kOpaque = 7, kSparseTensor = 8, kOptional = 9;
}  // namespace type

namespace tensor_type {
inline constexpr std::uint32_t kElement = 1, kShape = 2;
}  // namespace tensor_type

namespace container_type {
inline constexpr std::uint32_t kElement = 1, kMapKey = 1, kMapValue = 2;
}  // namespace container_type

namespace shape {
inline constexpr std::uint32_t kDim = 1;
}  // namespace shape

namespace dim {
inline constexpr std::uint32_t kSize = 1, kSymbol = 2;
}  // namespace dim

namespace opset {
inline constexpr std::uint32_t kDomain = 1, kVersion = 2;
}  // namespace opset

namespace entry {
inline constexpr std::uint32_t kKey = 1, kValue = 2;
}  // namespace entry

namespace training {
inline constexpr std::uint32_t kInitialization = 1, kAlgorithm = 2, kInitializationBinding = 3, kUpdateBinding = 4;
}  // namespace training

namespace annotation {
inline constexpr std::uint32_t kTensorName = 1, kParameter = 2;
}  // namespace annotation

namespace sharding {
inline constexpr std::uint32_t kSpec = 2, kTensorName = 1;
}  // namespace sharding

}  // namespace onnxql::fields
