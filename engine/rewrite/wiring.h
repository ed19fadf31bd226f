#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/rewrite/blueprint.h"
#include "engine/rewrite/folder.h"
#include "storage/edit/editor.h"

namespace onnxql {

inline constexpr const char* kRowsOverlap = "an earlier row changed one of its operators";

// Builds the blueprints of one statement's rows and wires them in. What a row replaces or inserts after, later rows
// get the new tensor for. A row that cannot apply throws a Refusal.
class Wiring {
 public:
  Wiring(Editor& editor, const Folder& folder) : editor_(editor), model_(editor.model()), folder_(folder) {}

  void begin_row();
  // Call it for a row that stays.
  void end_row();

  // The tensor that earlier rows have put in the place of `t`.
  [[nodiscard]] TensorId current(TensorId t);
  [[nodiscard]] bool was_replaced(TensorId t) const;

  TensorId build(const Source& source, Place place);
  // A row's replacements happen at once: no term of theirs reads another's result instead of what it names.
  void replace(const Source& value, TensorId t);
  void insert_after(const Source& value, TensorId t);
  void insert_between(const Source& value, TensorId t, VertexId reader, std::span<const Use> reads);
  // Every reader of `from` that passes `moves` reads `to`, in later rows too.
  bool forward(TensorId from, TensorId to, bool replaced, const std::function<bool(Use)>& moves);

 private:
  struct Forward {
    TensorId to;
    std::uint32_t made_in;     // Rows are counted from 1.
    std::uint32_t arrived_in;  // The row that led to `to`, once the path is shortened.
    bool replaced;
  };
  // While this holds, an operand `written` is built as `meant`.
  struct Subject {
    TensorId written = TensorId::kNone;
    TensorId meant = TensorId::kNone;
  };
  TensorId build(const Source& source, Place place, Subject subject, bool shared);
  void build_operator(Blueprint& blueprint, Place place, Subject subject);
  [[nodiscard]] bool is_built(const Blueprint& blueprint, GraphId graph) const;
  void gather(const Source& source, std::unordered_set<VertexId>& built) const;
  [[nodiscard]] TensorId in_this_row(TensorId t) const;
  void hand_over(const Source& value, TensorId now, TensorId before);

  Editor& editor_;
  const Model& model_;
  const Folder& folder_;
  std::unordered_map<TensorId, Forward> forwards_;
  std::unordered_map<TensorId, Forward> row_forwards_;
  std::uint32_t row_ = 0;
  std::uint32_t first_of_row_ = 0;
  std::unordered_set<std::uint64_t> replaced_reads_;  // In this row.
  std::unordered_set<VertexId> replacing_;            // What this row's replacements have built.
  std::unordered_set<VertexId> heirs_;                // In this row.
};

}  // namespace onnxql
