#pragma once

#include <list>
#include <memory>
#include <vector>

#include "engine/eval/evaluator.h"
#include "engine/run/run.h"

namespace onnxql {

// What one thread needs to run steps: a frame, the models that its rows point into, and its subqueries.
class Worker final : public Evaluator {
 public:
  // Makes a model the one that rows are of, while it lives.
  class Visit {
   public:
    Visit(Worker& worker, const NumberedModel& model) : worker_(worker), before_(worker.home()) {
      worker.set_home(&model);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { worker_.set_home(before_); }

   private:
    Worker& worker_;
    const NumberedModel* before_;
  };

  explicit Worker(Run& run);
  ~Worker() override;

  [[nodiscard]] Run& run() const { return run_; }
  // Opens a model for the caller alone.
  [[nodiscard]] NumberedModel open_own(std::uint32_t number) { return numbered(number, run_.open(number)); }
  // Opens a model, or finds it among those that were used last.
  [[nodiscard]] std::shared_ptr<const NumberedModel> hold(std::uint32_t number);
  void remember(std::uint32_t number, std::shared_ptr<const Model> model);
  // The model that was asked for last, other than the home.
  [[nodiscard]] std::optional<std::uint32_t> last_model() const { return last_model_; }
  // The model that the row's variables belong to, if they tell.
  [[nodiscard]] std::optional<std::uint32_t> anchored_model(const Step& match);

 private:
  class Inner;
  struct Recent {
    std::shared_ptr<const NumberedModel> open;
    std::size_t bytes;
  };

  const NumberedModel& open_other(std::uint32_t number) override { return *hold(number); }
  Value subquery(const Expression& expression) override;
  NumberedModel numbered(std::uint32_t number, std::shared_ptr<const Model> model);

  Run& run_;
  std::uint64_t serial_ = 1;
  std::list<Recent> recent_;  // The latest first.
  std::size_t recent_bytes_ = 0;
  std::optional<std::uint32_t> last_model_;
  std::vector<std::unique_ptr<Inner>> subqueries_;
};

}  // namespace onnxql
