#include <algorithm>

#include "base/text.h"
#include "engine/match/miss_wording.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

// For WHY: says of each row which part of a WITH's condition drops it.
class WhyFilter final : public Stage {
 public:
  WhyFilter(Worker& worker, const Step& step, Stage& next) : Stage(worker, &next), step_(step) {
    const Expression& condition = step.expressions[0];
    const bool has_parts = condition.kind == Expression::Kind::kLogic && condition.op == Operator::kAnd;
    parts_ = has_parts ? std::span(condition.args) : std::span(&condition, 1);
    condition.collect_reads(reads_);
  }

  bool push() override {
    const auto failed = std::ranges::find_if(parts_, [&](const Expression& part) { return !worker().holds(part); });
    const std::string reason =
        failed == parts_.end() ? std::string(kNoMiss) : failure_text(*failed, excerpt(failed->span), worker());
    List row{
        {}, {}, Value::integer(failed - parts_.begin()), Value::integer(std::ssize(parts_)), Value::string(reason)};
    if (const Value piece = first_piece(); !piece.is_null()) {
      const Model& model = worker().model_of(piece);
      row[0] = property_of(model, vertex_value(piece.model(), VertexId::kModel), "name");
      row[1] = vertex_value(piece.model(), vertex_of(model.topology(), piece));
    }
    restore(step_.slots, row);
    return next().push();
  }

 private:
  // The first piece of a model that the condition reads, or null.
  [[nodiscard]] Value first_piece() const {
    for (const Slot slot : reads_) {
      if (const Value& value = result_of(worker()[slot]); value.is_handle()) return value;
    }
    return {};
  }

  const Step& step_;
  std::span<const Expression> parts_;
  std::vector<Slot> reads_;
};

}  // namespace

StagePointer make_why_filter(Worker& worker, const Step& step, Stage& next) {
  return std::make_unique<WhyFilter>(worker, step, next);
}

}  // namespace onnxql
