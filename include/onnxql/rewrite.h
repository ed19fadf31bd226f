#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "onnxql/onnxql.h"
#include "onnxql/weights.h"

// Rewriting: `rewrite` takes every model of a Database from file to file, and a Workspace edits models in memory.
// A wrong script or option throws before any model is touched. A model that fails stays as it was, is told to
// Observer::failure and marked in its report, and the other models are still done.
namespace onnxql {

struct InputTensor {
  DataType dtype = DataType::kUndefined;
  std::vector<std::int64_t> shape;
  std::string bytes;  // Little-endian and row-major.
  std::vector<std::string> strings;
};

// How the original and the result are compared in ONNX Runtime. What is not given is worked out from the model.
// A name that a model lacks is ignored for that model.
struct VerifyOptions {
  // The largest `Difference::relative` that passes. By default it follows the precision that the model computes at.
  std::optional<double> tolerance;
  bool outputs_only = false;  // Otherwise the tensors that were replaced or changed are compared too.
  std::uint64_t seed = 0;
  std::map<std::string, std::int64_t> dimensions;           // The size for each symbol.
  std::map<std::string, std::vector<std::int64_t>> shapes;  // By input.
  std::map<std::string, std::pair<double, double>> ranges;  // By input, inclusive. "" stands for every other input.
  std::map<std::string, InputTensor> inputs;
};

// Reads a NumPy array (.npy) or a serialized TensorProto.
[[nodiscard]] InputTensor read_input_tensor(const std::string& path);

struct Verification {
  enum class Verdict : std::uint8_t {
    kPassed,
    kDifferent,
    kNotVerified,  // The original does not run, gives only NaN, or differs from run to run.
  };
  // The largest over a tensor's elements. Infinite if the shapes differ, or only one side is a finite number.
  struct Difference {
    std::string tensor;
    double absolute = 0;
    double relative = 0;  // To the element's magnitude plus the mean magnitude in the tensor.
  };

  Verdict verdict = Verdict::kNotVerified;
  std::string reason;  // Why it did not pass; or, if it did, anything that qualifies that.
  std::vector<Difference> outputs;
  std::size_t inner_tensors = 0;  // How many more were compared.
};

// What one rewriting statement did to one model, over all rounds of a REPEAT.
struct RuleSummary {
  struct Skipped {
    std::string reason;
    std::uint64_t rows = 0;
  };

  std::string rule;  // Its name, or else where it stands.
  std::uint64_t applied = 0;
  std::vector<Skipped> skipped;
};

// What a statement with RETURN gave on one model, as the statements before it had left that.
struct StatementRows {
  std::string statement;  // Its name, or else where it stands.
  Table table;
};

struct ModelReport {
  // Operators of one type, in bodies and functions too.
  struct OpChange {
    std::string op;
    std::uint64_t before = 0;
    std::uint64_t after = 0;
  };

  // As `onnxql rewrite --format json` prints it.
  [[nodiscard]] Value to_value() const;

  std::size_t model = 0;  // Its number in the Database.
  std::string path;
  std::string output;  // The file that now holds the result; empty if none was written.
  bool changed = false;
  std::optional<Error> error;
  std::vector<RuleSummary> rules;      // Those that had rows, in the script's order.
  std::vector<StatementRows> results;  // Likewise.
  // Both 0 for a model that a catalog ruled out unread.
  std::uint64_t operators_before = 0;
  std::uint64_t operators_after = 0;
  std::vector<OpChange> op_changes;          // Only the counts that changed, by name.
  std::optional<Verification> verification;  // A model that did not change is not run.
};

// Where results go. A file is replaced whole or not at all, together with its external data.
struct Destination {
  enum class Kind : std::uint8_t {
    kNowhere,  // A dry run: everything but writing.
    kInPlace,  // A model that did not change is not touched.
    kFile,     // For one model. The text form, if the name ends in `.onnxtxt`.
    kFolder,   // Each model under its path below the folder that it was found in.
  };

  static Destination in_place() { return {.kind = Kind::kInPlace}; }
  // What exists at the path, or else a file if the name has a model's extension, and otherwise a folder.
  static Destination at(std::string path);

  Kind kind = Kind::kNowhere;
  std::string path;
  Weights weights = Weights::kKeep;
};

struct RewriteOptions {
  Destination destination;
  std::optional<VerifyOptions> verify;  // With it, only results that pass are written.
  // Hears of each model as it is done, in order, on the calling thread.
  std::function<void(const ModelReport&)> on_report;
};

// Runs the scripts in order, as one transaction for each model, in parallel. Statements that read run on each model
// alone too. A catalog among the sources is brought up to date with files that were rewritten in place.
std::vector<ModelReport> rewrite(Database& database, std::span<const Script> scripts, const RewriteOptions& options,
                                 Observer& observer);

// Edits to the models of a Database, in memory. The Database's queries see them, and no file changes before `save`.
// The Database must outlive it, and has at most one. Where `model` is optional, none means all.
class Workspace {
 public:
  explicit Workspace(Database& database);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // Runs any script. Statements that read run over all models, give their rows to `observer`, and see the edits before
  // them. Returns a report for each model in which a rewrite had rows or failed. If it throws, nothing has changed.
  std::vector<ModelReport> run(const Script& script, Observer& observer, std::optional<std::size_t> model = {});
  // Takes back the last `run` that changed something, and returns its script. Saving in place cannot be undone.
  std::optional<Script> undo();
  // The scripts that changed something and were not undone, oldest first.
  [[nodiscard]] std::vector<Script> history() const;
  // The models with edits that no file holds, ascending.
  [[nodiscard]] std::vector<std::size_t> unsaved() const;
  // The models that differ from their sources, ascending: also those that were saved elsewhere.
  [[nodiscard]] std::vector<std::size_t> edited() const;

  // Compares each edited model with its source.
  std::vector<ModelReport> verify(const VerifyOptions& options, Observer& observer,
                                  std::optional<std::size_t> model = {});
  // In place, this writes the edited models; elsewhere, all. Fails a model whose file has changed since it was read.
  std::vector<ModelReport> save(const Destination& destination, Observer& observer,
                                std::optional<std::size_t> model = {});
  // The model as it is now, as a serialized ModelProto. Fails past 2 GB. With kKeep, external tensors stay references
  // from the folder of the model's path; kExternal is refused.
  [[nodiscard]] std::string serialized(std::size_t model, Weights weights = Weights::kKeep);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnxql
