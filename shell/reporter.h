#pragma once

#include <memory>

#include "onnxql/onnxql.h"
#include "shell/command.h"
#include "shell/row_writer.h"

namespace onnxql::shell {

// Prints a call's warnings and failures on standard error, with a progress bar on a terminal while it lives, and
// hands its rows to a writer, if there is one.
class Reporter : public Observer {
 public:
  explicit Reporter(RowWriter* rows = nullptr);
  ~Reporter() override;

  void begin(std::span<const std::string> columns) override;
  bool row(std::span<const Value> values) override;
  void end() override;
  void warning(const Error& warning) override;
  void failure(const std::string& path, const Error& error) override;
  void progress(std::size_t done, std::size_t total) override;

  // kIncomplete once a model has failed.
  [[nodiscard]] Status status() const { return failures_ == 0 ? Status::kDone : Status::kIncomplete; }
  [[nodiscard]] std::size_t failures() const { return failures_; }

 private:
  class ProgressBar;

  RowWriter* rows_;
  std::size_t failures_ = 0;
  std::unique_ptr<ProgressBar> bar_;
};

}  // namespace onnxql::shell
