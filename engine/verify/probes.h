#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/model.h"

// Where an edited model is compared with its origin, and which differences count.
namespace onnxql {

// The default tolerances for `Difference::relative`.
inline constexpr double kFullPrecisionTolerance = 1e-4;
inline constexpr double kFloat16Tolerance = 3e-2;
inline constexpr double kBfloat16Tolerance = 1.5e-1;

// Two tensors of the main graphs that should hold the same values.
struct Probe {
  std::string before;  // Its name in the origin.
  std::string now;
  TensorId origin = TensorId::kNone;
  TensorId tensor = TensorId::kNone;  // In the edited model.
  double tolerance = 0;               // By the coarsest type on the way to it.
  bool is_output = false;
  bool is_interior = false;  // Changed operators alone make and read it, so it may have got another meaning.
  // Rounding can grow on the way here: it was computed in half precision, quantized, or ranked after a change.
  bool amplifies_rounding = false;
};

// The outputs, what changed operators make, and what they read from earlier changes.
class Probes {
 public:
  Probes(const Model& edited, bool outputs_only);

  // Inner tensors in topological order, then the outputs.
  [[nodiscard]] std::span<const Probe> all() const { return probes_; }
  // The name of the origin's tensor that a new input stands for; empty if there is none.
  [[nodiscard]] std::string_view origin_of_input(TensorId input) const;

  // Instead of an excess: both sides are all zeros, as behind a Relu of negative numbers.
  static constexpr double kTellsNothing = -1;
  // `excess` is each probe's difference over its tolerance. Returns the earliest probe whose difference no later change
  // undoes. A difference that merely fades on its way to the outputs counts.
  [[nodiscard]] std::optional<std::size_t> first_fault(std::span<const double> excess) const;

 private:
  [[nodiscard]] bool is_old(TensorId t) const { return index_of(t) < origin_.topology().size(); }
  [[nodiscard]] bool stands_for(TensorId now, TensorId before) const;
  [[nodiscard]] bool differs(VertexId v) const;
  void mark_changes();
  void add_inner(std::span<const char> after_change);
  void add_outputs();

  const Model& model_;
  const Model& origin_;
  std::vector<VertexId> order_;
  std::unordered_multimap<TensorId, TensorId> replaces_;  // What each tensor stands in for, other than itself.
  std::vector<char> changed_;                             // By vertex. An owner or a caller changes with its graphs.
  std::vector<Probe> probes_;
};

}  // namespace onnxql
