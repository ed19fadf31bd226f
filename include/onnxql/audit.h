#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxql/onnxql.h"
#include "onnxql/picture.h"

// Audits: `audit` runs CHECK statements and gives each model's findings, a Baseline takes the known ones out, and a
// ReportWriter prints the rest. Each works a model at a time, so memory does not grow with the zoo.
namespace onnxql {

// The gravest comes first.
enum class Severity : std::uint8_t { kError, kWarning, kNote };
// "error", "warning" or "note".
[[nodiscard]] std::string_view name_of(Severity severity);

struct Check {
  std::string name;
  Severity severity = Severity::kError;
  std::string message;
  std::string explanation;  // The comment above it.
  std::string script;       // "std:lint", a path, or empty for typed text.
  std::string source;       // The statement as written.
};

// One row of a check.
struct Finding {
  // As `onnxql audit --format json` prints it.
  [[nodiscard]] Value to_value(std::string_view model_path) const;

  std::string check;
  Severity severity = Severity::kError;
  std::string message;
  std::string graph;                   // "main", "function local.F", "then_branch of If 'a'"; empty for a whole model.
  std::vector<std::string> operators;  // Those in the row, and the producers of its tensors: "Conv 'stem'".
  Value evidence;                      // The row, as a map by column.
  std::string evidence_text;           // The same as people read it. Not yet printable.
  // The same for as long as the row's names and strings are, wherever the model lies.
  std::string fingerprint;
  std::optional<Picture> picture;
};

struct ModelAudit {
  std::string path;
  std::string relative_path;  // Below the folder that it was found in.
  // Why it could not be read, or why some checks could not run on it. The other checks' findings stand.
  std::vector<Error> failures;
  std::vector<Finding> findings;  // In the order of the checks.
  // With AuditOptions::census only.
  int opset = 0;
  std::vector<std::pair<std::string, std::uint64_t>> op_counts;
};

struct AuditOptions {
  // Sets `census` and `pictures` as an HTML report of so many models wants them.
  void prepare_html(std::size_t models);

  // They may only define and check. Without any: std:lint, or with `select` every shipped check.
  std::vector<Script> scripts;
  // Names of checks, where `*` stands for any text. One that fits no check is an error.
  std::vector<std::string> select;  // Empty for all.
  std::vector<std::string> ignore;
  bool census = false;       // Also count each model's operators.
  std::size_t pictures = 0;  // So many findings of each check in each model get a picture.
};

// The checks that `audit` would run. No model is read.
[[nodiscard]] std::vector<Check> checks_of(Database& database, const AuditOptions& options);

// Opens each model once, in parallel, and runs every check on it alone: aggregates and LIMIT too. `each` gets every
// model in order, on the calling thread; the observer hears of failures as well. A wrong script throws before that.
void audit(Database& database, const AuditOptions& options, Observer& observer,
           const std::function<void(ModelAudit)>& each);

// Findings that have been accepted, kept in a file. It knows models by their path from the file's folder, and those of
// a zoo that has moved since by their `relative_path`.
class Baseline {
 public:
  // An empty one, to be saved at `path`.
  explicit Baseline(std::string path);
  // Fails (kUsage) unless the file is a baseline.
  [[nodiscard]] static Baseline read(const std::string& path);
  Baseline(Baseline&&) noexcept;
  Baseline& operator=(Baseline&&) noexcept;
  ~Baseline();

  void add(const ModelAudit& model);
  // Replaces the file whole or not at all.
  void save() const;
  // Removes the accepted findings, and returns how many they were.
  std::size_t filter(ModelAudit& model) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class ReportWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  // `format` is "json", "sarif" or "html"; any other fails (kUsage). The text goes to `sink` in pieces.
  // An HTML report lists the findings that have a picture, and counts the others.
  [[nodiscard]] static std::unique_ptr<ReportWriter> make(std::string_view format, std::vector<Check> checks,
                                                          Sink sink);

  ReportWriter() = default;
  ReportWriter(const ReportWriter&) = delete;
  ReportWriter& operator=(const ReportWriter&) = delete;
  virtual ~ReportWriter() = default;

  virtual void add(const ModelAudit& model) = 0;
  virtual void finish() = 0;
};

}  // namespace onnxql
