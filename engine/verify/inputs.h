#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnxql/rewrite.h"
#include "storage/tensor.h"
#include "storage/type.h"

namespace onnxql {

using Tensors = std::map<std::string, TensorData>;

// Seeded inputs for a model and its edited form. A model does not say which sizes and values it can take, so there are
// several guesses, most telling first.
class InputMaker {
 public:
  static constexpr int kGuesses = 8;
  // For one guess: values around zero, far from it, positive, and negative.
  static constexpr int kTrials = 4;

  // The options must outlive this. Fails (kModel) if an input is no tensor.
  InputMaker(const Model& edited, const VerifyOptions& options);

  // For the origin, by its names.
  [[nodiscard]] Tensors make(int guess, int trial) const;
  // For an input that only the edited model has.
  [[nodiscard]] TensorData make_new(VertexId input, int guess, int trial) const;
  // Names in the options that mean nothing in this model.
  [[nodiscard]] std::vector<std::string> unused_options() const;

 private:
  using Sizes = std::map<std::string, std::int64_t>;
  struct Input {
    std::string name;
    Type type;
    std::int64_t index_limit = INT64_MAX;  // The rows of the table that its values index, if they do.
  };

  [[nodiscard]] static Input describe(const Model& model, VertexId v);
  [[nodiscard]] Sizes symbol_sizes(int guess) const;
  [[nodiscard]] TensorData make(const Input& input, const Sizes& symbols, int guess, int trial) const;

  const Model& edited_;
  const VerifyOptions& options_;
  std::vector<Input> inputs_;
  Sizes fixed_symbols_;  // By the options or the script.
};

}  // namespace onnxql
