#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/rewrite/blueprint.h"
#include "storage/edit/editor.h"
#include "storage/type_table.h"

namespace onnxql {

// Evaluates terms over constants in ONNX Runtime. Requests are gathered and share sessions, and what was evaluated once
// is remembered for the whole script.
class Folder {
 public:
  explicit Folder(Editor& editor) : editor_(editor), model_(editor.model()) {}

  // Fails (kRun) if the term reads what is not Const, or is random.
  FoldId request(const Source& term);
  // Evaluates all that was requested. Fails (kRun) on an invalid term, or a result past the limit.
  void evaluate();
  // A TensorProto. Throws a Refusal if ONNX Runtime could not evaluate it.
  [[nodiscard]] std::string_view result(FoldId id) const;

 private:
  static constexpr std::uint32_t kNoNode = UINT32_MAX;
  // A constant, or an output of a node.
  struct Item {
    [[nodiscard]] bool settled() const { return tensor || !failure.empty(); }

    std::optional<StoredTensor> tensor;
    std::optional<Facts> facts;
    std::string failure;
    std::uint32_t node = kNoNode;
    bool wanted = false;
  };
  struct Node {
    OpId op;
    int opset;
    std::string record;
    std::vector<std::optional<FoldId>> inputs;
    std::vector<std::optional<FoldId>> outputs;
    const SourceSpan* span;
    bool from_model;
    std::uint64_t bytes = 0;  // That evaluating it reads and writes.
    std::uint32_t scheduled_in = 0;
    std::uint32_t blocked_in = 0;
  };

  Item& item(FoldId id) { return items_[index_of(id)]; }
  FoldId add(const Source& source);
  FoldId add_constant(const StoredTensor& tensor);
  void add_operator(Blueprint& blueprint);
  Facts facts(FoldId id);
  bool schedule(FoldId id);
  bool infer(Node& node);
  [[nodiscard]] std::string hazard_in(const Node& node);
  [[nodiscard]] bool is_sturdy(const Node& node);
  void want(FoldId id);
  void flush();
  void run(std::span<const FoldId> wanted);
  void run_session(std::span<const FoldId> wanted);

  Editor& editor_;
  const Model& model_;
  std::deque<Item> items_;
  std::deque<Node> nodes_;
  StringMap<FoldId> constants_;
  StringMap<std::uint32_t> node_numbers_;
  std::vector<FoldId> requested_;
  std::vector<FoldId> batch_;
  std::uint64_t batch_bytes_ = 0;
  std::uint32_t batch_number_ = 1;
  std::uint32_t wave_number_ = 0;
};

}  // namespace onnxql
