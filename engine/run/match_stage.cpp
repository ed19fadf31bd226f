#include "engine/match/matcher.h"
#include "engine/match/near_misses.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

class Match final : public Stage {
 public:
  Match(Worker& worker, const Step& step, bool at_home, Stage& next)
      : Stage(worker, &next),
        step_(step),
        search_(*step.search),
        at_home_(at_home || worker.run().sources == nullptr),
        matcher_(search_, worker, worker.run().keeps_models || worker.run().edits != nullptr,
                 !step.yields.empty() || step.vertices != kNoSlot, [this](Machine& machine) { return take(machine); }) {
  }

  bool push() override {
    matched_ = false;
    const bool wanted = match_where_it_belongs();
    if (matched_ || !step_.optional) return wanted;
    for (const std::uint32_t variable : step_.yields) worker()[search_.pattern.variables[variable].slot] = {};
    if (step_.vertices != kNoSlot) worker()[step_.vertices] = Value::list(earlier_vertices());
    return next().push();
  }

 private:
  bool match_where_it_belongs() {
    const NumberedModel* home = worker().home();
    const auto anchored = at_home_ ? std::nullopt : worker().anchored_model(step_);
    if (home != nullptr && (anchored ? anchored == home->number : at_home_ || step_.in_model)) return match_in(*home);
    if (anchored) return visit(*worker().hold(*anchored));
    const auto is_null = [&](const PatternVariable& variable) {
      return variable.given && worker()[variable.slot].is_null();
    };
    if (std::ranges::any_of(search_.pattern.variables, is_null)) return true;
    if (!candidates_) candidates_ = worker().run().candidates(search_.needs);
    const bool wanted = std::ranges::all_of(*candidates_, [&](std::uint32_t number) { return try_model(number); });
    worker().run().stopped_early |= !wanted && number_of_models() > 1;
    return wanted;
  }

  [[nodiscard]] std::size_t number_of_models() const { return worker().run().model_count(); }

  // One model that fails does not stop the others. If it is the only one, what it gave so far must not pass for all.
  bool try_model(std::uint32_t number) {
    std::shared_ptr<const NumberedModel> open;
    try {
      open = worker().hold(number);
      return visit(*open);
    } catch (const Error& error) {
      if (error.stage != Error::Stage::kModel || (open && number_of_models() == 1)) throw;
      worker().run().fail(number, error);
      return true;
    }
  }

  bool visit(const NumberedModel& open) {
    const Worker::Visit visit(worker(), open);
    return match_in(open);
  }

  bool match_in(const NumberedModel& open) {
    open_ = &open;
    if (step_.kind == Step::Kind::kWhy)
      return for_each_near_miss(search_, worker(), open, [this](const NearMiss& miss) { return take(miss); });
    return step_.weight == kNoSlot ? matcher_.run(open) : count_by_type();
  }

  [[nodiscard]] List earlier_vertices() const {
    return step_.earlier_vertices == kNoSlot ? List() : worker()[step_.earlier_vertices].as_list();
  }

  bool take(Machine& machine) {
    matched_ = true;
    machine.publish(step_.yields);
    if (step_.vertices != kNoSlot) {
      List vertices = earlier_vertices();
      machine.binding().add_vertices(*open_, vertices);
      worker()[step_.vertices] = Value::list(std::move(vertices));
    }
    return next().push();
  }

  bool take(const NearMiss& miss) {
    const Value name = property_of(*open_->model, vertex_value(open_->number, VertexId::kModel), "name");
    restore(step_.slots, List{name, vertex_value(open_->number, miss.at), Value::integer(miss.matched),
                              Value::integer(miss.of), Value::string(miss.reason)});
    return next().push();
  }

  bool count_by_type() {
    const Pattern& pattern = search_.pattern;
    const Topology& topology = open_->model->topology();
    if (pattern.variables.empty() && pattern.conditions.empty() && pattern.nodes[0].test.ops().empty()) {
      const auto all = static_cast<std::int64_t>(topology.operator_count());
      worker()[step_.weight] = Value::integer(all);
      return all == 0 || next().push();
    }
    const auto holds = [&](const PatternCondition& condition) { return worker().holds(condition.expression); };
    return std::ranges::all_of(topology.op_counts(), [&](const Topology::OpCount& entry) {
      if (entry.count == 0 || !pattern.nodes[0].test.holds(entry.op, role::kOp)) return true;
      if (!pattern.variables.empty())
        worker()[pattern.variables[0].slot] = vertex_value(open_->number, topology.with_op(entry.op)[0]);
      worker()[step_.weight] = Value::integer(entry.count);
      return !std::ranges::all_of(pattern.conditions, holds) || next().push();
    });
  }

  const Step& step_;
  const Search& search_;
  bool at_home_;
  Matcher matcher_;
  const NumberedModel* open_ = nullptr;
  bool matched_ = false;
  std::optional<std::vector<std::uint32_t>> candidates_;
};

}  // namespace

StagePointer make_match(Worker& worker, const Step& step, bool at_home, Stage& next) {
  return std::make_unique<Match>(worker, step, at_home, next);
}

}  // namespace onnxql
