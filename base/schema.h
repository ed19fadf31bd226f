#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/op_type.h"
#include "onnxql/value.h"

// Operator schemas as plain data. storage/ fills them from ONNX; query/ sees nothing else of it.
namespace onnxql {

// Numbered as in ONNX.
enum class AttributeType : std::uint8_t {
  kUndefined,
  kFloat,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings,
  kTensors,
  kGraphs,
  kSparseTensor,
  kSparseTensors,
  kTypeProto,
  kTypeProtos,
};

struct AttributeSchema {
  std::string name;
  AttributeType type = AttributeType::kUndefined;
  bool required = false;
  Value default_value;  // Null if the schema gives none.
  // From 0 if this version takes the attribute as that input; otherwise -1.
  int input = -1;
  // False for an attribute that only other versions have; `default_value` then says how this version behaves.
  bool writable = true;
};

struct ParameterSchema {
  std::string name;
  std::string type_variable;    // Parameters that share one have the same type.
  std::vector<DataType> types;  // The element types of the tensors that it accepts.
  bool optional = false;
  bool variadic = false;
  bool homogeneous = true;
};

// One version of one operator.
struct OperatorSchema {
  [[nodiscard]] const AttributeSchema* attribute(std::string_view name) const {
    for (const AttributeSchema& candidate : attributes) {
      if (candidate.name == name) return &candidate;
    }
    return nullptr;
  }
  // Null past the last input.
  [[nodiscard]] const ParameterSchema* input(std::size_t slot) const {
    if (slot < inputs.size()) return &inputs[slot];
    return !inputs.empty() && inputs.back().variadic ? &inputs.back() : nullptr;
  }

  int since_version = 0;
  bool deprecated = false;
  int min_outputs = 0;
  std::vector<ParameterSchema> inputs;
  std::vector<ParameterSchema> outputs;
  std::vector<AttributeSchema> attributes;  // Of every version, by name.
};

// The first call of either function costs milliseconds.
struct Schemas {
  // Oldest first; empty for an operator that ONNX does not know.
  std::span<const OperatorSchema> (*versions)(OpId op);
  std::span<const OpId> (*operators)();
};

}  // namespace onnxql
