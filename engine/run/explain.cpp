#include "engine/run/explain.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "engine/match/may_match.h"
#include "engine/match/program_wording.h"

namespace onnxql {
namespace {

using Kind = Step::Kind;

// How many models are opened, at most, to find one that the pattern may match in.
constexpr std::size_t kModelsTried = 20;

std::string text_of(const SourceSpan& span) { return span.script ? excerpt(span) : ""; }

std::string detail_of(const Step& step) {
  std::vector<std::string> parts;
  if (step.kind == Kind::kSkip || step.kind == Kind::kLimit) return counted(step.count, "row");
  for (const Expression& expression : step.kind == Kind::kCompute ? step.expressions : std::vector<Expression>())
    parts.push_back(text_of(expression.span));
  for (const Aggregation& aggregation : step.aggregations) parts.push_back(text_of(aggregation.span));
  if (step.kind == Kind::kAggregate && !step.slots.empty())
    parts.push_back(concat("grouped by ", counted(step.slots.size(), "key")));
  if (step.search) return text_of(step.search->pattern.span);
  return parts.empty() ? text_of(step.span) : join(parts, ", ");
}

class Explainer {
 public:
  explicit Explainer(Run& run) : run_(run), profile_(std::exchange(run.profile, nullptr)) {}

  Table explain(const Statement& statement) && {
    table_.columns = {"step", "detail"};
    if (profile_ != nullptr) table_.columns.insert(table_.columns.end(), {"rows", "ms"});
    for (const std::vector<Step>& steps : run_.plan.branches) {
      if (&steps != run_.plan.branches.data())
        add("union", run_.plan.distinct ? "without repeated rows" : "of all rows");
      for (const Step& step : steps) add_step(step);
    }
    if (!statement.columns.empty()) add("return", join(statement.columns, ", "));
    return std::move(table_);
  }

 private:
  void add(std::string_view step, std::string_view detail, const Profile::Entry* entry = nullptr) {
    List& row = table_.rows.emplace_back(List{Value::string(step), Value::string(detail)});
    row.resize(table_.columns.size(), Value::string(""));
    if (entry == nullptr) return;
    constexpr double kMicrosecondsPerMillisecond = 1000;
    row[2] = Value::integer(static_cast<std::int64_t>(entry->rows));
    row[3] = Value::real(std::round(std::chrono::duration<double, std::micro>(entry->time).count()) /
                         kMicrosecondsPerMillisecond);
  }

  void add_step(const Step& step) {
    constexpr std::array kNames{"match",    "why",  "compute", "filter", "unwind",   "aggregate",
                                "distinct", "sort", "skip",    "limit",  "describe", "edit"};
    std::shared_ptr<const Model> example;
    if (step.search) example = add_models(step);
    add(step.optional ? "optional match" : kNames.at(static_cast<std::size_t>(step.kind)),
        step.kind == Kind::kDescribe ? "operators and tensors, with their types" : detail_of(step),
        profile_ == nullptr ? nullptr : &profile_->of(&step));
    if (step.weight != kNoSlot && step.search) {
      add("", "read the model's count of each op type");
    } else if (example) {
      for (const std::string& line : program_in_words(*step.search, *example)) add("", line);
    }
  }

  // Returns a model to show the plan for, as that depends on op counts.
  std::shared_ptr<const Model> add_models(const Step& step) {
    const std::vector<std::uint32_t> models = run_.candidates(step.search->needs);
    if (!step.in_model) {
      Profile::Entry opening{
          models.size(), profile_ == nullptr ? std::chrono::seconds(0) : std::exchange(profile_->of(nullptr).time, {})};
      add("models", concat(models.size(), " of ", counted(run_.model_count(), "model"), " left to search"),
          profile_ == nullptr ? nullptr : &opening);
    }
    std::shared_ptr<const Model> example;
    for (const std::uint32_t number : std::span(models).first(std::min(models.size(), kModelsTried))) {
      try {
        example = run_.open(number);
      } catch (const Error& error) {
        if (error.stage != Error::Stage::kModel) throw;
        run_.fail(number, error);
      }
      if (example && may_match(step.search->needs, *example)) break;
    }
    return example;
  }

  Run& run_;
  Profile* profile_;
  Table table_;
};

}  // namespace

Table explain(const Statement& statement, Run& run) { return Explainer(run).explain(statement); }

}  // namespace onnxql
