#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "storage/topology.h"

namespace onnxql {

// Numbers in a TypeTable. Equal numbers mean equal content; 0 means unknown, or none.
enum class TypeId : std::uint32_t { kUnknown = 0 };
enum class ElementsId : std::uint32_t { kNone = 0 };  // The partly known elements of a shape computation.
enum class ConstantId : std::uint32_t { kNone = 0 };  // A constant small enough to steer inference.
enum class FaultId : std::uint32_t { kNone = 0 };

// What inference found for one tensor, and in `fault` for the vertex of the same number.
struct Facts {
  enum class State : std::uint8_t { kUnknown, kVisiting, kKnown };
  bool operator==(const Facts&) const = default;

  TypeId type = TypeId::kUnknown;
  TypeId inferred = TypeId::kUnknown;  // Without what the file declares.
  ElementsId elements = ElementsId::kNone;
  ConstantId constant = ConstantId::kNone;
  FaultId fault = FaultId::kNone;
  State state = State::kUnknown;
  bool stale = false;    // Edits have outdated the declared type.
  bool changed = false;  // Edits have changed the type, or what it follows from.
};

class TypeTable;

// What a model remembers of inference. See inference.h.
struct TypeCache {
  std::shared_ptr<TypeTable> table;  // Shared with the model's snapshots.
  std::vector<Facts> facts;
  std::vector<VertexId> touched;  // By statements that were committed since the last read.
  std::uint64_t function_revision = 0;
};

}  // namespace onnxql
