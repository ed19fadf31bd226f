#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/eval/evaluator.h"
#include "onnxql/error.h"
#include "storage/type.h"
#include "storage/type_cache.h"

// A term with every choice made: literals typed, and attributes in the form that the opset wants. Blueprints are drawn
// from the graph as it was, before a statement's first edit.
namespace onnxql {

struct Blueprint;
enum class FoldId : std::uint32_t {};

// Where a tensor comes from.
struct Source {
  enum class Kind : std::uint8_t { kOmitted, kExisting, kConstant, kBuilt, kFolded };

  Kind kind = Kind::kOmitted;
  TensorId tensor = TensorId::kNone;  // kExisting.
  std::string_view constant;          // kConstant: a TensorProto.
  Blueprint* blueprint = nullptr;     // kBuilt and kFolded, with `port`.
  std::uint32_t port = 0;
  FoldId fold{};  // kFolded.
};

struct Blueprint {
  enum class Kind : std::uint8_t { kOperator, kInput, kInlinedBody };

  Kind kind = Kind::kOperator;
  OpId op = OpId::kNone;
  int opset = 0;
  std::string record;  // A NodeProto without tensors, or the name of an input.
  std::vector<Source> inputs;
  std::vector<bool> outputs;    // Which are present.
  std::vector<GraphId> bodies;  // To copy, in the order of their attributes.
  VertexId copy_of = VertexId::kNone;
  Type type;  // Of an input.
  const SourceSpan* span = nullptr;

  std::vector<Facts> facts;     // Of the outputs, once asked for.
  std::vector<FoldId> folds;    // Likewise.
  std::vector<TensorId> built;  // The outputs, once it is in the model.
};

// Runs `step`, and gives an Error without a place this one.
template <class Step>
auto at_place(const SourceSpan* span, const Step& step) {
  try {
    return step();
  } catch (Error& error) {
    if (span != nullptr) place_error(error, *span);
    throw;
  }
}

}  // namespace onnxql
