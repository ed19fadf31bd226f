#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/compare.h"
#include "engine/eval/entities.h"
#include "query/expression.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace onnxql {

// Gives expressions their values, on one thread. Who runs the statement supplies models and subqueries.
class Evaluator : public TensorResolver {
 public:
  explicit Evaluator(std::uint32_t slot_count) : frame_(slot_count) {}

  [[nodiscard]] Value& operator[](Slot slot) { return frame_[slot]; }
  [[nodiscard]] Value evaluate(const Expression& expression) {
    if (expression.kind == Expression::Kind::kSlot) return frame_[expression.slot];
    return expression.kind == Expression::Kind::kLiteral ? expression.value : evaluate_compound(expression);
  }
  // Whether it is true, rather than false or null.
  [[nodiscard]] bool holds(const Expression& condition) { return truth(condition) == true; }

  // The reference lasts until another model is asked for.
  [[nodiscard]] const NumberedModel& open(std::uint32_t number) {
    return home_ != nullptr && home_->number == number ? *home_ : open_other(number);
  }
  [[nodiscard]] const Model& model_of(const Value& handle) { return *open(handle.model()).model; }
  // The model that the row at hand is of, or null.
  [[nodiscard]] const NumberedModel* home() const { return home_; }
  void set_home(const NumberedModel* home) { home_ = home; }

  // The one that is calling a host function on this thread, or null.
  [[nodiscard]] static Evaluator* calling();

  [[nodiscard]] Value describe(const Value& value);
  Value tensor_for(const Value& piece) override;
  void seed(std::uint64_t seed) { random_ = seed; }
  // From 0 up to 1. The sequence follows from the seed, so that runs agree.
  [[nodiscard]] double random();

 protected:
  virtual const NumberedModel& open_other(std::uint32_t number) = 0;
  virtual Value subquery(const Expression& expression) = 0;

 private:
  Value evaluate_compound(const Expression& expression);
  Value dispatch(const Expression& expression);
  std::optional<bool> truth(const Expression& condition);
  Value property(const Expression& expression);
  Value property(const Value& subject, Property property, std::string_view name);
  Value item(const Value& subject, const Value& index);
  Value list(const Expression& expression);
  Value map(const Expression& expression);
  Value unary(const Expression& expression);
  Value binary(Operator op, const Value& a, const Value& b);
  std::optional<bool> contains(const Value& list, const Value& item);
  bool matches(const std::string& text, const std::string& pattern);
  std::optional<bool> chain(const Expression& expression);
  std::optional<bool> logic(const Expression& expression);
  Value has_label(const Expression& expression);
  Value call(const Expression& expression);
  Value choose(const Expression& expression);
  Value iterate(const Expression& expression);
  std::optional<bool> quantify(const Expression& expression, const List& items);

  std::vector<Value> frame_;
  const NumberedModel* home_ = nullptr;
  std::uint64_t random_ = 0;
  std::unordered_map<std::string, std::shared_ptr<const re2::RE2>> patterns_;
};

// An error from evaluating gets the place of the innermost expression.
void place_error(Error& error, const SourceSpan& span);

}  // namespace onnxql
