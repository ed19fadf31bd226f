#include "shell/reporter.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "shell/layout.h"

namespace onnxql::shell {

// It has a thread, so that the clock runs on while one large model takes all the time.
class Reporter::ProgressBar {
 public:
  ~ProgressBar() {
    painter_.request_stop();
    painter_.join();
    show_status("");
  }

  void update(std::size_t done, std::size_t total) {
    const std::scoped_lock lock(mutex_);
    done_ = std::min(done, total);
    total_ = total;
  }

 private:
  void paint(const std::stop_token& stop) {
    using namespace std::chrono_literals;
    constexpr std::size_t kCells = 24;
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock(mutex_);
    std::condition_variable_any sleeper;
    for (auto pause = 400ms; !sleeper.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
         pause = 100ms) {
      const auto tenths = (std::chrono::steady_clock::now() - start) / 100ms;
      std::string line = "working";
      if (total_ > 1) {
        const std::size_t filled = kCells * done_ / total_;
        line = concat(repeated("█", filled), repeated("░", kCells - filled), ' ', with_commas(done_), " of ",
                      with_commas(total_), " models");
      }
      show_status(cut(concat(line, ", ", tenths / 10, '.', tenths % 10, " s"), standard_error().width() - 1));
    }
  }

  std::mutex mutex_;
  std::size_t done_ = 0;
  std::size_t total_ = 0;
  std::jthread painter_{[this](const std::stop_token& stop) { paint(stop); }};
};

Reporter::Reporter(RowWriter* rows) : rows_(rows) {
  if (standard_error().moves_cursor()) bar_ = std::make_unique<ProgressBar>();
}

Reporter::~Reporter() = default;

void Reporter::begin(std::span<const std::string> columns) {
  if (rows_ != nullptr) rows_->begin(columns);
}

bool Reporter::row(std::span<const Value> values) {
  if (rows_ != nullptr) rows_->row(values);
  return true;
}

void Reporter::end() {
  if (rows_ != nullptr) rows_->end();
}

void Reporter::warning(const Error& warning) { print_warning(warning); }

void Reporter::failure(const std::string& path, const Error& error) {
  ++failures_;
  print_error(error, path);
}

void Reporter::progress(std::size_t done, std::size_t total) {
  if (bar_) bar_->update(done, total);
}

}  // namespace onnxql::shell
