#include "engine/inspect/alignment.h"

#include <algorithm>

#include "base/hash.h"
#include "base/watch.h"

namespace onnxql {
namespace {

using enum Structure::Key;
using Key = Structure::Key;
constexpr std::uint32_t kNone = Structure::kNone;

// Only candidates with the same tag can pair.
struct Candidate {
  auto operator<=>(const Candidate&) const = default;
  std::uint64_t tag;
  std::uint32_t node;
};
using Candidates = std::array<std::vector<Candidate>, 2>;

// One way to find further pairs from a pair.
struct Step {
  bool upstream;
  bool across_gap;  // Through nodes that have no partner, rather than to neighbours alone.
  bool ties;        // Candidates that cannot be told apart pair in order.
  Key weakest;
};

// An input has one producer but a tensor many readers, so looking upstream is surer.
constexpr std::array kSteps = {
    Step{true, false, false, kContent}, Step{false, false, false, kContent}, Step{true, false, false, kForm},
    Step{false, false, false, kForm},   Step{true, false, true, kContent},   Step{true, false, false, kKind},
    Step{true, true, false, kContent},  Step{false, false, false, kKind},    Step{true, true, true, kForm},
    Step{false, true, false, kForm},    Step{false, false, true, kKind},     Step{true, false, true, kKind}};
// How many nodes a search across a gap looks at.
constexpr std::size_t kGapNodes = 48;

class Aligner {
 public:
  Aligner(const Structure& before, const Structure& after) : sides_{&before, &after} {
    for (const int side : {0, 1}) partners_[side].assign(sides_[side]->nodes.size(), kNone);
  }

  Alignment run() {
    const auto is_port = [](const Structure& side, const Structure::Node& node) {
      const Vertex& vertex = side.model.topology()[node.vertex];
      return !vertex.is(role::kOp) && !side.model.graph_of(node.vertex).is_body();
    };
    const auto has_weights = [](const Structure&, const Structure::Node& node) { return node.has_weights; };
    const auto any = [](const Structure&, const Structure::Node&) { return true; };
    pair_by(all(is_port), kForm, true);
    pair_by(all(is_port), kKind, true);
    pair_by(all(any), kWhole, false);
    pair_by(all(any), kUpstream, false);
    pair_by(all(has_weights), kContent, false);
    spread();
    // What no edge led to.
    for (const auto& [key, ties] : {std::pair{kWhole, true}, {kContext, false}, {kUpstream, true}, {kContent, false}}) {
      pair_by(all(any), key, ties);
      spread();
    }
    return std::move(partners_);
  }

 private:
  template <class Filter>
  [[nodiscard]] Candidates all(Filter filter) const {
    Candidates candidates;
    for (const int side : {0, 1}) {
      for (std::uint32_t node = 0; node < partners_[side].size(); ++node) {
        if (filter(*sides_[side], sides_[side]->nodes[node])) candidates[side].push_back({0, node});
      }
    }
    return candidates;
  }

  void pair_by(Candidates candidates, Key key, bool ties) {
    for (const int side : {0, 1}) {
      auto& list = candidates[side];
      watch::tick(list.size() + 1);
      std::erase_if(list, [&](const Candidate& one) { return partners_[side][one.node] != kNone; });
      for (Candidate& one : list) one.tag = hash_mix(one.tag + 1, sides_[side]->nodes[one.node].keys[key]);
      std::ranges::stable_sort(list, {}, &Candidate::tag);
      list.erase(std::ranges::unique(list).begin(), list.end());
    }
    for (std::span<const Candidate> rest = candidates[0]; !rest.empty();) {
      const auto ours = std::ranges::equal_range(rest, rest.front().tag, {}, &Candidate::tag);
      const auto theirs = std::ranges::equal_range(candidates[1], rest.front().tag, {}, &Candidate::tag);
      if (ties || (ours.size() == 1 && theirs.size() == 1)) {
        for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) pair(ours[i].node, theirs[i].node);
      }
      rest = rest.subspan(ours.size());
    }
  }

  void pair(std::uint32_t before, std::uint32_t after) {
    if (partners_[0][before] != kNone || partners_[1][after] != kNone) return;
    partners_[0][before] = after;
    partners_[1][after] = before;
    paired_.push_back(before);
  }

  [[nodiscard]] std::vector<Candidate> around(int side, std::uint32_t start, const Step& step) const {
    std::vector<Candidate> found;
    const auto look = [&](std::uint32_t from) {
      const Structure::Node& node = sides_[side]->nodes[from];
      for (const Structure::Operand& edge : step.upstream ? node.operands : node.readers) {
        if (step.across_gap && found.size() == kGapNodes) break;
        if (edge.node == kNone || partners_[side][edge.node] != kNone) continue;
        if (!step.across_gap) {
          found.push_back({step.upstream && node.commutes ? 0 : edge.slot, edge.node});
        } else if (!std::ranges::contains(found, edge.node, &Candidate::node)) {
          found.push_back({0, edge.node});
        }
      }
    };
    look(start);
    for (std::size_t next = 0; step.across_gap && next < found.size(); ++next) look(found[next].node);
    return found;
  }

  void take(const Step& step, std::uint32_t before) {
    const Candidates candidates = {around(0, before, step), around(1, partners_[0][before], step)};
    if (candidates[0].empty() || candidates[1].empty()) return;
    if (step.across_gap && step.ties) return pair_nearest(candidates, step.weakest);
    for (int key = 0; key <= step.weakest; ++key) pair_by(candidates, static_cast<Key>(key), step.ties);
  }

  // Just one pair, since its neighbours then follow by surer steps. Candidates come nearest first.
  void pair_nearest(const Candidates& candidates, Key key) {
    for (const Candidate& ours : candidates[0]) {
      for (const Candidate& theirs : candidates[1]) {
        if (sides_[0]->nodes[ours.node].keys[key] == sides_[1]->nodes[theirs.node].keys[key]) {
          return pair(ours.node, theirs.node);
        }
      }
    }
  }

  void spread() {
    for (std::size_t step = 0; step < kSteps.size();) {
      if (done_[step] == paired_.size()) {
        ++step;
      } else {
        take(kSteps[step], paired_[done_[step]++]);
        step = 0;
      }
    }
  }

  std::array<const Structure*, 2> sides_;
  Alignment partners_;
  std::vector<std::uint32_t> paired_;              // The nodes of `before`, as they found partners.
  std::array<std::size_t, kSteps.size()> done_{};  // How many of those each step has been taken from.
};

}  // namespace

Alignment align(const Structure& before, const Structure& after) { return Aligner(before, after).run(); }

}  // namespace onnxql
