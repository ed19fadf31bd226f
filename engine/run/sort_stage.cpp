#include <algorithm>
#include <numeric>

#include "base/watch.h"
#include "engine/run/stage.h"

namespace onnxql {
namespace {

// Stable. Under a LIMIT it holds not much more than that many rows.
class Sort final : public Stage {
 public:
  Sort(Worker& worker, const Step& step, std::uint64_t count, Stage& next)
      : Stage(worker, &next), step_(step), count_(count) {
    for (const Slot key : step.slots) keys_.push_back(std::ranges::find(step.needed, key) - step.needed.begin());
  }

  void start() override {
    values_.clear();
    full_ = false;
    Stage::start();
  }

  bool push() override {
    constexpr std::size_t kLeastSlack = 256;
    if (values_.size() + width() > values_.capacity()) watch::reserve(values_.size() * sizeof(Value));
    save(step_.needed, values_);
    if (full_ && !precedes(rows() - 1, count_ - 1)) values_.resize(values_.size() - width());
    if (rows() > kLeastSlack && (rows() - kLeastSlack) / 2 > count_) {
      List kept;
      for (const std::size_t index : first_rows()) kept.append_range(row(index));
      values_ = std::move(kept);
      full_ = count_ > 0;
    }
    return true;
  }

  void finish() override {
    for (const std::size_t index : first_rows()) {
      watch::tick();
      restore(step_.needed, row(index));
      if (!next().push()) break;
    }
    values_ = {};
    Stage::finish();
  }

 private:
  [[nodiscard]] std::size_t width() const { return step_.needed.size(); }
  [[nodiscard]] std::size_t rows() const { return values_.size() / width(); }
  [[nodiscard]] std::span<const Value> row(std::size_t index) const {
    return {values_.data() + (index * width()), width()};
  }

  [[nodiscard]] bool precedes(std::size_t a, std::size_t b) const {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      const auto result = order(row(a)[keys_[i]], row(b)[keys_[i]]);
      if (std::is_neq(result)) return std::is_lt(result) != step_.descending[i];
    }
    return false;
  }

  [[nodiscard]] std::vector<std::size_t> first_rows() const {
    std::vector<std::size_t> indexes(rows());
    std::ranges::iota(indexes, 0);
    std::ranges::stable_sort(indexes, [&](std::size_t a, std::size_t b) {
      watch::tick();
      return precedes(a, b);
    });
    indexes.resize(std::min<std::uint64_t>(indexes.size(), count_));
    return indexes;
  }

  const Step& step_;
  std::uint64_t count_;
  std::vector<std::size_t> keys_;  // Their places in a row.
  List values_;
  bool full_ = false;  // The first `count_` rows are sorted, so a row that does not precede the last of them is out.
};

}  // namespace

StagePointer make_sort(Worker& worker, const Step& step, std::uint64_t count, Stage& next) {
  return std::make_unique<Sort>(worker, step, count, next);
}

}  // namespace onnxql
