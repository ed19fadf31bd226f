#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"

// Looking at one model: what it holds, what its operators accept, and the subgraphs in it.
// A `model` is a number below Database::size(). Rows must come from the same Database, with no edit since.
namespace onnxql {

struct ModelSummary {
  struct Port {
    std::string name;
    std::string type;  // "float[batch,3]".
  };
  struct Count {
    std::string name;
    std::uint64_t count = 0;
  };

  std::string producer;
  std::int64_t ir_version = 0;
  std::vector<Count> opsets;  // Each domain with its version.
  std::vector<Port> inputs;   // Without those that an initializer fills.
  std::vector<Port> outputs;
  std::vector<Count> operators;   // By type, the commonest first; in bodies and functions too.
  std::vector<Count> parameters;  // The elements of initializers and Constant operators, by element type.
  std::uint64_t parameter_bytes = 0;
  std::size_t bodies = 0;
  std::size_t functions = 0;
};
// Reads no weights.
[[nodiscard]] ModelSummary summarize(Database& database, std::size_t model);

// What ONNX says of one version of an operator.
struct OperatorHelp {
  int version = 0;
  std::vector<int> all_versions;
  bool deprecated = false;
  // Its inputs, outputs and attributes, in the columns part, name, type and default.
  Table parts;
};
// `op` is qualified outside the standard domain. Without a model, or if the model does not import the domain, this
// gives the newest version. Fails (kUsage) for an operator that ONNX, or the model's opset, does not have.
[[nodiscard]] OperatorHelp operator_help(Database& database, std::optional<std::size_t> model, std::string_view op);
// Every operator that ONNX has, sorted.
[[nodiscard]] std::vector<std::string> known_operators();
// The attributes that any version of the operator has, and those that the model's operators of this type carry.
[[nodiscard]] std::vector<std::string> attribute_names(Database& database, std::optional<std::size_t> model,
                                                       std::string_view op);

// What the scripts so far have named with DEFINE, sorted.
[[nodiscard]] std::vector<std::string> definition_names(Database& database);

// The names of the model's tensors and operators, sorted.
[[nodiscard]] std::vector<std::string> piece_names(Database& database, std::size_t model);
// The description of the tensor with this name, or else of the operator. Fails (kUsage) with the nearest name.
[[nodiscard]] Value piece_named(Database& database, std::size_t model, std::string_view name);
// The model of the first operator, tensor, edge or graph in the row, if it holds any.
[[nodiscard]] std::optional<std::size_t> model_of(std::span<const Value> row);

// Operators of one graph, body or function of a model.
struct Subgraph {
  std::size_t model = 0;
  std::vector<std::uint32_t> operators;  // For the library's own use, as are the rest.
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> ends;
};
// The operators on the way from the tensors `starts` to the tensors `ends`; without starts, all that the ends need.
// An operator's name stands for its output as an end, and for its first input as a start.
[[nodiscard]] Subgraph subgraph_between(Database& database, std::size_t model, std::span<const std::string> starts,
                                        std::span<const std::string> ends);
// The operators of a row, and those that lead from its tensors to its other pieces. Fails (kUsage) if there are none.
[[nodiscard]] Subgraph subgraph_of(Database& database, std::span<const Value> row);

// A statement whose call pattern matches the subgraph, with its attributes and small constants. It returns the starts
// as x (or x1, x2, ...) and the ends as y.
[[nodiscard]] std::string pattern_of(Database& database, const Subgraph& subgraph);

// Writes the subgraph as a model that needs no other file: what it reads becomes inputs, and what others read outputs.
// Without `weights`, constants of more than 1 KiB become inputs too. A file of the Database is never replaced.
void export_subgraph(Database& database, const Subgraph& subgraph, const std::string& path, Observer& observer,
                     bool weights = true);

}  // namespace onnxql
