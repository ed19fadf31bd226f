#include "engine/verify/verifier.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "base/text.h"
#include "engine/verify/difference.h"
#include "engine/verify/numbers.h"
#include "engine/verify/probes.h"
#include "engine/verify/variant.h"
#include "storage/inference.h"

namespace onnxql {
namespace {

using Verdict = Verification::Verdict;

// Puts `what` before the message of whatever goes wrong with the model.
template <class Work>
auto explaining(std::string_view what, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    fail_model(what, error.message);
  }
}

// One set of inputs, and what the original makes of them.
struct Trial {
  int guess = 0;
  int number = 0;
  Tensors inputs;
  Results expected;
};

// Any Error of the stage kModel that it throws means "not verified".
class Verifier {
 public:
  Verifier(const Model& edited, const VerifyOptions& options, int threads)
      : model_(edited),
        options_(options),
        threads_(threads),
        probes_(edited, options.outputs_only),
        maker_(edited, options) {}

  Verification run() {
    if (probes_.all().empty()) fail_model("the result has no output that the original also computes");
    explaining("the original does not load: ",
               [&] { original_.emplace(model_.origin(), origin_names(), Tensors(), threads_); });
    std::optional<Trial> trial = first_trial();
    const int guess = trial->guess;
    original_->forbid_growth();  // Later trials have larger values, which some models take for sizes.
    explaining("the result does not load: ", [&] { edited_.emplace(model_, names(&Probe::now), Tensors(), threads_); });
    const bool cheap = is_cheap(*trial);
    for (int number = 0; number < InputMaker::kTrials && (cheap || !has_evidence_); ++number) {
      if (number > 0) trial = try_original(guess, number);
      if (trial && !agrees(*trial)) return std::move(verification_);
    }
    if (!has_evidence_) fail_model("the original's outputs hold only NaN, or nothing; give inputs that suit it");
    verification_.verdict = Verdict::kPassed;
    std::vector<std::string> notes;
    if (passed_locally_)
      notes.emplace_back(
          "each change agrees when given the original's values; the rest is rounding that the model amplifies");
    for (const std::string& name : maker_.unused_options())
      notes.push_back(concat("the model has no input or dimension ", in_quotes(name)));
    verification_.reason = join(notes, "; ");
    return std::move(verification_);
  }

 private:
  [[nodiscard]] std::set<std::string> names(std::string Probe::* side) const {
    return probes_.all() | std::views::transform(side) | std::ranges::to<std::set>();
  }

  [[nodiscard]] std::vector<VertexId> edited_inputs() const {
    std::vector<VertexId> inputs = model_.graph(GraphId::kMain).inputs;
    std::erase_if(inputs, [&](VertexId v) { return !model_.topology()[v].is(role::kInput); });
    return inputs;
  }

  [[nodiscard]] std::set<std::string> origin_names() const {
    std::set<std::string> wanted = names(&Probe::before);
    for (const VertexId v : edited_inputs()) {
      if (index_of(v) >= model_.origin().topology().size())
        wanted.emplace(probes_.origin_of_input(model_.topology().output(v)));
    }
    wanted.erase("");
    return wanted;
  }

  std::optional<Trial> try_original(int guess, int number) {
    try {
      Trial trial{.guess = guess, .number = number, .inputs = maker_.make(guess, number)};
      trial.expected = original_->run(trial.inputs);
      return trial;
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel) throw;
      if (first_refusal_.empty()) first_refusal_ = error.message;
      return std::nullopt;
    }
  }

  Trial first_trial() {
    for (int guess = 0; guess < InputMaker::kGuesses; ++guess) {
      if (auto trial = try_original(guess, 0)) return std::move(*trial);
    }
    fail_model("the original does not run on the inputs that were tried; give sizes, ranges or inputs that suit it. ",
               first_refusal_);
  }

  // Small tensors are small samples, so they get more trials.
  static bool is_cheap(const Trial& trial) {
    constexpr std::size_t kCheapBytes = std::size_t{256} << 10U;
    std::size_t bytes = 0;
    for (const TensorData& data : trial.inputs | std::views::values) bytes += data.bytes.size();
    for (const TensorData& data : trial.expected | std::views::values | std::views::join) bytes += data.bytes.size();
    return bytes <= kCheapBytes;
  }

  [[nodiscard]] Tensors inputs_for_result(const Trial& trial) const {
    const Model& origin = model_.origin();
    Tensors inputs;
    for (const VertexId v : edited_inputs()) {
      const TensorData* values = nullptr;
      if (index_of(v) < origin.topology().size()) {
        const auto given = trial.inputs.find(std::string(origin.detail(v).name));
        if (given != trial.inputs.end()) values = &given->second;
      } else if (const auto computed =
                     trial.expected.find(std::string(probes_.origin_of_input(model_.topology().output(v))));
                 computed != trial.expected.end() && computed->second.size() == 1) {
        values = computed->second.data();
      }
      if (values == nullptr && model_.topology()[v].is(role::kInitializer)) continue;
      inputs[std::string(model_.detail(v).name)] = values != nullptr ? converted(*values, type_of(model_, v).dtype)
                                                                     : maker_.make_new(v, trial.guess, trial.number);
    }
    return inputs;
  }

  [[nodiscard]] double tolerance(const Probe& probe) const { return options_.tolerance.value_or(probe.tolerance); }

  [[nodiscard]] static Gap measure(const Probe& probe, const Trial& trial, const Results& found,
                                   bool one_step = false) {
    const bool half = probe.tolerance > kFullPrecisionTolerance;
    return measure_gap(trial.expected.at(probe.before), found.at(probe.now),
                       {.half_precision = half, .masks = half && !probe.is_output, .one_step = one_step});
  }

  bool agrees(const Trial& trial) {
    Tensors inputs = inputs_for_result(trial);
    Results found = explaining("the result does not run: ", [&] { return edited_->run(inputs); });
    std::vector<Gap> gaps;
    std::vector<double> excess;
    for (const Probe& probe : probes_.all()) {
      const Gap& gap = gaps.emplace_back(measure(probe, trial, found));
      const double agreement = gap.blank && !probe.is_output ? Probes::kTellsNothing : 0;
      excess.push_back(gap.relative == 0 ? agreement : gap.relative / tolerance(probe));
    }
    record(gaps);
    std::optional<std::size_t> fault = probes_.first_fault(excess);
    if (!fault) return true;
    if (!options_.tolerance && !options_.outputs_only &&
        (probes_.all()[*fault].amplifies_rounding || is_unstable(trial, gaps))) {
      fault = first_local_fault(trial, std::move(inputs), std::move(found), gaps);
      passed_locally_ = !fault;
      if (passed_locally_) return true;
    }
    const Probe& probe = probes_.all()[*fault];
    if (measure_gap(trial.expected.at(probe.before), original_->run(trial.inputs).at(probe.before), {}).relative >
        tolerance(probe))
      fail_model("the original gives other values for ", in_quotes(probe.before), " at each run");
    const Gap& gap = gaps[*fault];
    verification_.verdict = Verdict::kDifferent;
    verification_.reason =
        concat(probe.is_output ? "the output " : "the tensor ", in_quotes(probe.before), " differs: ", gap.detail);
    if (std::isfinite(gap.relative))
      verification_.reason +=
          std::format(" (relative difference {:.2g}, tolerance {:.2g})", gap.relative, tolerance(probe));
    return false;
  }

  // Whether some outputs differ, and the last digits of the inputs are enough to make the original's own differ too.
  bool is_unstable(const Trial& trial, std::span<const Gap> gaps) {
    std::vector<const Probe*> differing;
    for (const auto& [probe, gap] : std::views::zip(probes_.all(), gaps)) {
      if (probe.is_output && gap.relative > tolerance(probe)) differing.push_back(&probe);
    }
    if (differing.empty()) return false;
    Tensors inputs = trial.inputs;
    for (TensorData& data : inputs | std::views::values) data = nudged(std::move(data));
    const Results found = explaining("the original does not run again: ", [&] { return original_->run(inputs); });
    return std::ranges::all_of(differing, [&](const Probe* probe) {
      return measure_gap(trial.expected.at(probe->before), found.at(probe->before), {}).relative > tolerance(*probe);
    });
  }

  // Gives every change the original's values to read, so that no difference can build on another.
  std::optional<std::size_t> first_local_fault(const Trial& trial, Tensors inputs, Results found,
                                               std::vector<Gap>& gaps) {
    const std::span<const Probe> probes = probes_.all();
    const auto has_new_meaning = [&](std::size_t i) { return probes[i].is_interior && gaps[i].relative > 1; };
    Tensors cut;
    for (std::size_t i = 0; i < probes.size(); ++i) {
      const std::vector<TensorData>& expected = trial.expected.at(probes[i].before);
      const std::vector<TensorData>& values = found.at(probes[i].now);
      const Topology& topology = model_.topology();
      if (!probes[i].is_output && !has_new_meaning(i) && expected.size() == 1 && values.size() == 1 &&
          topology[topology.producer(probes[i].tensor)].is(role::kOp) &&
          type_of(model_, probes[i].tensor).kind != Type::Kind::kContainer) {
        cut.try_emplace(probes[i].now, converted(expected[0], values[0].dtype));
      }
    }
    found.clear();
    try {
      Variant variant(model_, names(&Probe::now), cut, threads_);
      inputs.merge(cut);
      found = variant.run(inputs);
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel) throw;
      return std::ranges::max_element(gaps, {}, &Gap::relative) - gaps.begin();
    }
    for (std::size_t i = 0; i < probes.size(); ++i) {
      if (has_new_meaning(i)) continue;
      gaps[i] = measure(probes[i], trial, found, probes[i].amplifies_rounding);
      if (gaps[i].relative > tolerance(probes[i])) return i;
    }
    return std::nullopt;
  }

  void record(std::span<const Gap> gaps) {
    Gap outputs;
    std::uint64_t inner_numbers = 0;
    std::size_t next = 0;
    for (const auto& [probe, gap] : std::views::zip(probes_.all(), gaps)) {
      (probe.is_output ? outputs.numbers : inner_numbers) += gap.numbers;
      if (!probe.is_output) continue;
      outputs.nans += gap.nans;
      if (next == verification_.outputs.size()) verification_.outputs.push_back({.tensor = probe.now});
      Verification::Difference& largest = verification_.outputs[next++];
      largest.absolute = std::max(largest.absolute, gap.absolute);
      largest.relative = std::max(largest.relative, gap.relative);
    }
    verification_.inner_tensors = gaps.size() - next;
    // A detector that finds nothing in noise has still computed something.
    has_evidence_ |= outputs.numbers > 0 || (outputs.nans == 0 && inner_numbers > 0);
  }

  const Model& model_;
  const VerifyOptions& options_;
  int threads_;
  Probes probes_;
  InputMaker maker_;
  std::optional<Variant> original_;
  std::optional<Variant> edited_;
  std::string first_refusal_;
  Verification verification_;
  bool has_evidence_ = false;
  bool passed_locally_ = false;
};

}  // namespace

void check_options(const VerifyOptions& options) {
  if (options.tolerance && !(*options.tolerance >= 0)) fail_usage("the tolerance must not be negative");
  for (const auto& [name, size] : options.dimensions) {
    if (size < 0) fail_usage("the dimension ", in_quotes(name), " must not be negative");
  }
  for (const auto& [name, range] : options.ranges) {
    if (!std::isfinite(range.second - range.first) || range.first > range.second)
      fail_usage("a range goes from low to high, not from ", float_text(range.first), " to ", float_text(range.second));
  }
  for (const auto& [name, tensor] : options.inputs) {
    const auto count = element_count(tensor.shape);
    if (!count || tensor.bytes.size() != byte_count(*count, tensor.dtype) ||
        tensor.strings.size() != (tensor.dtype == DataType::kString ? *count : 0)) {
      fail_usage("the elements given for ", in_quotes(name), " do not fit their shape");
    }
  }
}

Verification verify_edits(const Model& edited, const VerifyOptions& options, int threads) {
  try {
    return Verifier(edited, options, threads).run();
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return {.verdict = Verdict::kNotVerified, .reason = error.message};
  }
}

}  // namespace onnxql
