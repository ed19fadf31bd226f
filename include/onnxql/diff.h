#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"

// Comparing two models by structure. These do not count: the names of operators and inner tensors, the order of nodes
// and of commutative operands, how a constant is stored or shared, and whether a default is written out.
namespace onnxql {

struct Diff {
  enum class Change : std::uint8_t { kAdded, kRemoved, kChanged };
  enum class Part : std::uint8_t { kOpset, kInput, kOutput, kOperator, kWeight };

  // One way in which a thing that both models have differs. A side that lacks it is null.
  struct Detail {
    std::string what;  // An attribute's name, "input B", "type".
    Value before;
    Value after;
    std::string note;  // For weights: how far apart they are.
  };
  struct Entry {
    Change change = Change::kChanged;
    Part part = Part::kOperator;
    // The piece's description in each model, or null. For an opset: its domain.
    Value before;
    Value after;
    std::vector<Detail> details;
  };

  [[nodiscard]] std::size_t count(Part part, Change change) const;
  // As `onnxql diff --format json` prints it.
  [[nodiscard]] Value to_value() const;

  std::vector<Entry> entries;  // By part; operators in the order of the data's flow. Empty if the models are the same.
  std::size_t same_operators = 0;
};

struct DiffOptions {
  bool weights = true;  // Otherwise constants of more than 1 KiB are not read, and count by type and shape alone.
};

// The time is about linear in the size of the models. The two may be of one Database.
[[nodiscard]] Diff diff(Database& before, std::size_t before_model, Database& after, std::size_t after_model,
                        const DiffOptions& options = {});
// What a Workspace has changed in a model since it was read.
[[nodiscard]] Diff diff_edits(Database& database, std::size_t model, const DiffOptions& options = {});

}  // namespace onnxql
