#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/key_set.h"
#include "engine/match/machine.h"

namespace onnxql {

// The program that starts at the model's most selective place.
[[nodiscard]] std::size_t best_program(const Search& search, const Topology& topology);

// Turns the matches of a pattern into its rows: one for each set of roots and binding of its arrows.
class Matcher final : Machine::Listener {
 public:
  // Gets the machine that holds a row. Returns whether more are wanted.
  using Taker = std::function<bool(Machine&)>;

  // Without `reads_bindings`, any match of a row will do, not only the first in written order.
  Matcher(const Search& search, Evaluator& evaluator, bool resident, bool reads_bindings, Taker take);

  // Returns whether more rows are wanted.
  bool run(const NumberedModel& open);

 private:
  struct Keys {
    static std::uint64_t hash(std::span<const std::uint32_t> key);
    static bool same(std::span<const std::uint32_t> a, std::span<const std::uint32_t> b) {
      return std::ranges::equal(a, b);
    }
  };
  // A root, and how many optional operators were taken from it down.
  using Level = std::pair<std::uint32_t, std::uint32_t>;

  Machine::Flow found(Machine& machine) override;
  Machine::Flow found_again(Machine& machine);
  bool replay(Machine& machine);
  bool deliver(Machine& machine);
  void sort_roots(const Binding& binding, std::vector<VertexId>& roots) const;
  void append_identity(const Binding& binding);
  void note_shadows(const Binding& binding, std::vector<Level>& levels, bool shorter);
  void set_key(const Binding& binding, std::vector<Level> levels);

  const Search& search_;
  Evaluator& evaluator_;
  bool resident_;
  bool reads_bindings_;
  Taker take_;
  std::vector<std::unique_ptr<Machine>> machines_;  // By program; made on first use.
  std::unique_ptr<Machine> in_order_;
  const NumberedModel* open_ = nullptr;
  Machine* machine_ = nullptr;  // Null if the model cannot match.
  std::uint64_t serial_ = 0;
  bool wanted_ = true;
  bool finds_shadows_ = false;
  KeySet<std::uint32_t, Keys> seen_;
  KeySet<std::uint32_t, Keys> shadows_;  // The rows that are another row less an optional root.
  std::vector<VertexId> roots_;
  std::vector<VertexId> other_roots_;
  std::vector<std::uint32_t> key_;
};

}  // namespace onnxql
