#pragma once

#include <map>
#include <span>
#include <string>

#include "engine/rewrite/wiring.h"

namespace onnxql {

// Moves operators into model-local functions, for one statement.
class Wrapper {
 public:
  Wrapper(Editor& editor, Wiring& wiring) : editor_(editor), model_(editor.model()), wiring_(wiring) {}

  // Puts a call in the place of the operators. Equal bodies share a function; the first is named `function`, and the
  // others get a number. Throws a Refusal if no call can stand for them.
  void wrap(std::span<const VertexId> operators, OpId function);

 private:
  OpId function_with(const std::string& body, OpId wanted);

  Editor& editor_;
  const Model& model_;
  Wiring& wiring_;
  struct Family {
    std::map<std::string, OpId> by_body;
    int last_number = 0;  // Of the names that were looked at.
  };
  std::map<OpId, Family> families_;
};

}  // namespace onnxql
