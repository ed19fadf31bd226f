#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxql/rewrite.h"
#include "shell/command.h"
#include "shell/interactive/input.h"
#include "shell/interactive/journal.h"
#include "shell/interactive/screen.h"

namespace onnxql::shell {

// What a script from a pipe is called in messages.
inline constexpr const char* kStandardInput = "stdin";

// The state of one shell: its models, their edits, and the last result.
class Session {
 public:
  explicit Session(CommonOptions options);

  [[nodiscard]] const CommonOptions& options() const { return options_; }
  [[nodiscard]] Database& database() { return *database_; }
  [[nodiscard]] Workspace& workspace() { return *workspace_; }
  [[nodiscard]] const Journal& journal() const { return journal_; }
  [[nodiscard]] const Map& parameters() const { return parameters_; }
  [[nodiscard]] std::optional<std::size_t> in_use() const { return in_use_; }

  void open(const std::string& source);
  // Drops the models and their edits. Definitions and parameters stay.
  void close();
  void use(std::optional<std::size_t> model);
  void set_parameter(const std::string& name, const Value& value);
  // Runs statements, and shows their rows and what they changed.
  void run(const Script& script);
  // Returns what it took back.
  std::optional<Script> undo();

  // The model in use, or the only one.
  [[nodiscard]] std::optional<std::size_t> sole_model() const;
  // The same, but fails if there is none.
  [[nodiscard]] std::size_t model() const;
  // By its number in `.models`, its path, its name, or a part of its path that no other has.
  [[nodiscard]] std::size_t model_named(std::string_view name) const;
  [[nodiscard]] std::string name_of(std::size_t model) const;
  // With their numbers of operators, the commonest first, as far as they are found within `limit` (0 for none).
  [[nodiscard]] std::vector<std::pair<std::string, std::uint64_t>> op_types(Observer& observer,
                                                                            std::chrono::milliseconds limit = {});

  // Fails if there is no result, or the models have changed since.
  [[nodiscard]] const Table& result() const;
  [[nodiscard]] bool has_result() const { return result_.has_value(); }
  // Call it when the models have changed.
  void outdate_result();
  // Grows whenever the models or their edits change.
  [[nodiscard]] std::size_t revision() const { return revision_; }
  // Whether unsaved edits may be dropped: there are none, or the user says so. A script only gets a warning.
  [[nodiscard]] bool may_drop_edits(std::string_view verb);
  void note_failures(std::size_t count);

  Screen screen;
  Typist* typist = nullptr;  // Null for a script.
  Status status = Status::kDone;
  bool ended = false;

 private:
  void keep_defaults(const Script& script);
  void report_edits(std::vector<ModelReport> reports, std::string_view time);

  CommonOptions options_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Workspace> workspace_;
  Journal journal_;
  Map parameters_;
  std::optional<std::size_t> in_use_;
  std::optional<Table> result_;
  bool result_is_outdated_ = false;
  std::size_t revision_ = 0;
};

}  // namespace onnxql::shell
