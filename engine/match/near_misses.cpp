#include "engine/match/near_misses.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "engine/match/miss_wording.h"
#include "query/plan.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;
using Flow = Machine::Flow;

// An attempt that has missed this often says nothing of use.
constexpr std::size_t kMostMisses = 6;
constexpr int kStepsPerCandidate = 2000;

bool wants_operator(const VertexTest& test) { return (test.roles() & role::kOp) != 0; }

// How many operators the term has at the least.
std::int64_t operators_in(const PatternTerm& term) {
  if (term.when_taken != kNoRegister) return operators_in(term.operands[0]);
  std::vector<std::int64_t> counts;
  for (const PatternTerm& operand : term.operands)
    counts.push_back(operand.when_present == kNoRegister ? operators_in(operand) : 0);
  if (term.kind == PatternTerm::Kind::kEither) return std::ranges::min(counts);
  return std::ranges::fold_left(counts, term.is_place() && wants_operator(term.test) ? 1 : 0, std::plus());
}

// Goes on past each miss, and keeps the attempt with the fewest.
class Tracer final : public Machine::Listener {
 public:
  Tracer(const Search& search, Evaluator& evaluator, const NumberedModel& open,
         const std::function<bool(const NearMiss&)>& each)
      : search_(search), evaluator_(evaluator), open_(open), code_(search.programs[0].instructions), each_(each) {}

  bool run() {
    Machine machine(search_, search_.programs[0], evaluator_, *this, {.tolerant = true});
    if (machine.prepare(open_) && machine.run() == Flow::kStop) return false;
    if (!report()) return false;
    return reported_ || each_(no_candidate(machine.binding()));
  }

 private:
  struct Miss {
    std::uint32_t instruction;
    std::int64_t lost;  // The operators of the pattern that it leaves unmatched.
  };
  using Score = std::tuple<std::int64_t, std::size_t, std::int64_t>;

  [[nodiscard]] std::int64_t lost_by(const Instruction& in) const {
    if (in.code == Code::kExpand || in.code == Code::kReach) return 1;
    if (in.node != nullptr) return 1;
    const bool skips_term = in.code != Code::kOutputs && in.code != Code::kRest && in.term != nullptr;
    return skips_term ? operators_in(*in.term) : 0;
  }

  [[nodiscard]] NearMiss no_candidate(const Binding& binding) const {
    const Instruction& first = code_[0];
    const std::int64_t of = std::max<std::int64_t>(lost_by(first), 1);
    if (first.term != nullptr && first.route.bound && binding.has(first.route_reads[0])) {
      return {.at = open_.model->topology().producer(TensorId{binding[first.route_reads[0]]}),
              .of = of,
              .reason = concat("wanted ", excerpt(first.term->span), ", found none there")};
    }
    const std::string wanted = first.node != nullptr   ? first.node->test.label().text()
                               : first.term != nullptr ? head_text(*first.term)
                                                       : "a match";
    return {.of = of, .reason = concat("wanted ", wanted, ", found none in the model")};
  }

  bool report() {
    if (!best_) return true;
    reported_ = true;
    return each_(*std::exchange(best_, std::nullopt));
  }

  // What to do instead of going on, if anything.
  std::optional<Flow> take_step(Machine& machine) {
    const std::uint32_t candidate = code_[0].to == kNoRegister ? 0 : machine.binding()[code_[0].to];
    if (std::exchange(candidate_, candidate) != candidate) {
      steps_ = 0;
      if (!report()) return Flow::kStop;
    }
    return ++steps_ > kStepsPerCandidate ? std::optional(Flow::kNextRow) : std::nullopt;
  }

  Flow resume(Machine& machine, Miss miss, std::uint32_t pc) {
    misses_.push_back(miss);
    const Flow flow = machine.run(pc);
    misses_.pop_back();
    return flow;
  }

  Flow missed(Machine& machine, std::uint32_t pc) override {
    if (const auto instead = take_step(machine)) return *instead;
    if (best_ && misses_.size() >= kMostMisses) return Flow::kMore;
    const Instruction& in = code_[pc];
    Binding& binding = machine.binding();
    const Binding::Mark mark = binding.mark();
    const bool is_call = in.code == Code::kPlace && in.term != nullptr && in.term->kind == PatternTerm::Kind::kCall;
    // An optional operator that is not there is no miss: the other way on is tried anyway.
    if (is_call && in.term->when_taken != kNoRegister &&
        !MissWording(search_, machine, evaluator_, open_).has_wanted_type(pc))
      return Flow::kMore;
    // Another operator may stand where the pattern has this one, with the same operands.
    if (is_call && misses_.empty() && binding.has(in.from) &&
        open_.model->topology()[binding.vertex(in.from)].is(role::kOp)) {
      const Flow flow = binding.unify(in.to, binding[in.from]) ? resume(machine, {pc, 1}, pc + 1) : Flow::kMore;
      binding.undo(mark);
      if (flow != Flow::kMore) return flow;
    }
    return resume(machine, {pc, lost_by(in)}, in.jump);
  }

  Flow found(Machine& machine) override {
    if (const auto instead = take_step(machine)) return *instead;
    const Topology& topology = open_.model->topology();
    const MissWording wording(search_, machine, evaluator_, open_);
    std::vector<VertexId> matched;
    for (const Binding::Claim& claim : machine.binding().claims()) {
      const bool counts = search_.roots.empty() || is_computed(topology[claim.vertex]);
      if (!claim.is_edge() && counts && !std::ranges::contains(matched, claim.vertex)) matched.push_back(claim.vertex);
    }
    // A root of another type is a near miss only if all else fits, and something ties it to the pattern.
    const bool other_root = code_[0].code == Code::kCandidates && !misses_.empty() && misses_[0].instruction == 1 &&
                            !wording.has_wanted_type(1);
    if (other_root && ((matched.empty() && !code_[0].route.bound) || misses_.size() > 1)) return Flow::kMore;
    std::int64_t of = std::ssize(matched);
    for (const Miss& miss : misses_) {
      of += miss.lost;
      if (miss.lost == 0) std::erase(matched, wording.culprit(miss.instruction));
    }
    const std::int64_t count = misses_.empty() ? of : std::max<std::int64_t>(std::min(std::ssize(matched), of - 1), 0);
    const Score score{of - count, misses_.size(), -count};
    if (!best_ || score < best_score_) {
      best_score_ = score;
      best_ = misses_.empty() ? NearMiss{wording.first_root(), count, of, std::string(kNoMiss)}
                              : NearMiss{wording.culprit(misses_[0].instruction), count, of,
                                         wording.reason(misses_[0].instruction)};
    }
    if (misses_.empty()) steps_ = kStepsPerCandidate;
    return Flow::kMore;
  }

  const Search& search_;
  Evaluator& evaluator_;
  const NumberedModel& open_;
  const std::vector<Instruction>& code_;
  const std::function<bool(const NearMiss&)>& each_;
  std::vector<Miss> misses_;
  std::uint32_t candidate_ = Binding::kUnset;
  int steps_ = 0;
  std::optional<NearMiss> best_;
  Score best_score_;
  bool reported_ = false;
};

}  // namespace

bool for_each_near_miss(const Search& search, Evaluator& evaluator, const NumberedModel& open,
                        const std::function<bool(const NearMiss&)>& each) {
  return Tracer(search, evaluator, open, each).run();
}

}  // namespace onnxql
