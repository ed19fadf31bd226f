#include "engine/audit/finding.h"

#include <unordered_set>

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/audit/checks.h"
#include "engine/eval/entities.h"
#include "engine/inspect/selection.h"
#include "engine/plain_values.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

// A tensor stands for its producer, and an edge for both its ends.
std::vector<VertexId> vertices_of(const Topology& topology, const Value& handle) {
  std::vector<VertexId> vertices;
  const TensorId tensor = handle.is(Kind::kVertex) ? TensorId::kNone : tensor_of(topology, handle);
  if (tensor != TensorId::kNone) vertices.push_back(topology.producer(tensor));
  if (!handle.is(Kind::kTensor)) vertices.push_back(VertexId{handle.id()});
  return vertices;
}

std::string graph_title(const Model& model, GraphId id) {
  if (id == GraphId::kMain) return "main";
  const Graph& graph = model.graph(id);
  if (graph.is_function()) return "function " + op_type(graph.function).qualified();
  return concat(graph.attribute, " of ", model.mention(graph.owner),
                graph.parent == GraphId::kMain ? "" : " in " + graph_title(model, graph.parent));
}

// What tells a row from others. Measures such as counts and sizes drift as a model is trained, so they count only
// where there is nothing else.
class Identity {
 public:
  explicit Identity(const Model& model) : model_(model) {}

  void add(const Value& value) {
    const NestingGuard guard;
    if (value.is_handle()) {
      for (const VertexId v : vertices_of(model_.topology(), value)) mix(names_, model_.mention(v));
    } else if (value.is(Kind::kString)) {
      if (value.as_string() != model_.path()) mix(names_, value.as_string());
    } else if (value.is(Kind::kList) || value.is(Kind::kPath)) {
      for (const Value& item : value.as_list()) add(item);
    } else if (value.is(Kind::kMap)) {
      for (const auto& [key, item] : value.as_map().entries) add(item);
    } else {
      mix(measures_, to_text(value));
    }
  }

  [[nodiscard]] std::string fingerprint(const Finding& finding) const {
    std::uint64_t hash = names_ != 0 ? names_ : measures_;
    mix(hash, finding.check);
    mix(hash, finding.graph);
    std::string digits;
    for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[(hash >> shift) & 15U];
    return digits;
  }

 private:
  static void mix(std::uint64_t& hash, std::string_view text) { hash = hash_mix(hash, hash_bytes(text)); }

  const Model& model_;
  std::uint64_t names_ = 0;
  std::uint64_t measures_ = 0;
};

}  // namespace

Finding finding_of(const Statement& check, const Model& model, std::span<const Value> row) {
  Finding finding{.check = check.name, .severity = severity_of(check), .message = check.message};
  const Topology& topology = model.topology();
  std::unordered_set<VertexId> named;
  for (const Value& handle : handles_in(row)) {
    const std::vector<VertexId> vertices = vertices_of(topology, handle);
    if (finding.graph.empty()) finding.graph = graph_title(model, topology[vertices.back()].graph);
    for (const VertexId v : vertices) {
      if (topology[v].is(role::kOp) && named.insert(v).second) finding.operators.push_back(model.mention(v));
    }
  }
  Map evidence;
  Identity identity(model);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < row.size(); ++i) {
    identity.add(row[i]);
    const Value& value = evidence.entries.emplace_back(check.columns[i], described(model, row[i]).owned()).second;
    if (!value.is_null()) parts.push_back(concat(check.columns[i], ": ", to_text(value)));
  }
  finding.evidence = Value::map(std::move(evidence));
  finding.evidence_text = join(parts, ", ");
  finding.fingerprint = identity.fingerprint(finding);
  return finding;
}

Value Finding::to_value(std::string_view model_path) const {
  using namespace plain;
  return object({{"check", text(check)},
                 {"severity", text(name_of(severity))},
                 {"message", text(message)},
                 {"model", text(model_path)},
                 {"graph", text_or_null(graph)},
                 {"operators", list_of(operators, text)},
                 {"evidence", evidence},
                 {"fingerprint", text(fingerprint)}});
}

}  // namespace onnxql
