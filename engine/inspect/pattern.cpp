// A call pattern from an example.

#include <cmath>
#include <map>
#include <ranges>

#include "base/limits.h"
#include "base/text.h"
#include "engine/inspect/selection.h"
#include "engine/inspect/wording.h"
#include "query/builtins.h"
#include "storage/attribute.h"
#include "storage/attributes_in_effect.h"
#include "storage/schemas.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;

// A term that is longer gets a name and a line of its own.
constexpr std::size_t kLongestNestedTerm = 48;
constexpr std::size_t kLongestAttribute = 80;

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string identifier(std::string_view name) {
  const bool plain = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
                     std::ranges::all_of(name, is_word_character);
  if (plain) return std::string(name);
  std::string quoted = "`";
  for (const char c : name) quoted += c == '`' ? "``" : std::string(1, c);
  return quoted + '`';
}

std::string op_text(const OpType& op) {
  std::string text;
  for (const auto part : std::views::split(op.domain(), '.')) text += identifier(std::string_view(part)) + '.';
  return text + identifier(op.name());
}

// Whether a literal can say it.
bool is_writable(const Value& value, bool strings) {
  if (value.is(Kind::kList)) {
    return std::ranges::all_of(value.as_list(),
                               [&](const Value& item) { return !item.is(Kind::kList) && is_writable(item, strings); });
  }
  if (value.is(Kind::kString)) return strings && printable(value.as_string()) == value.as_string();
  return value.is_number() && std::isfinite(value.as_double());
}

// In a property map these are the operator's own properties, whatever attributes it has.
bool is_property(std::string_view name) { return (property_named(name).holders & holder::kOperator) != 0; }

class PatternWriter {
 public:
  PatternWriter(const Model& model, const Subgraph& subgraph)
      : model_(model), topology_(model.topology()), operators_(operators_of(model, subgraph)) {
    std::size_t places = operators_.size();
    for (const VertexId v : operators_) {
      for (const TensorId t : topology_.inputs(v)) ++reads_[t];
      places += topology_.inputs(v).size();
    }
    if (places > limits::kPatternPlaces) {
      fail_usage("a pattern cannot hold ", counted(operators_.size(), "operator"), ": choose a start nearer the end");
    }
    for (const TensorId t : outputs_of(topology_, operators_)) inner_.insert(t);
    std::vector<TensorId> starts;
    for (const std::uint32_t id : subgraph.starts) {
      if (reads_.contains(TensorId{id})) starts.push_back(TensorId{id});
    }
    name_all(starts, "x");
    name_all(ends_of(subgraph), "y");
  }

  std::string statement() {
    std::vector<std::string> lines;
    for (const VertexId v : operators_) {
      std::string term = call(v);
      const TensorId first = topology_.output(v);
      if (const std::string outputs = output_list(v); !outputs.empty()) {
        lines.push_back(concat(outputs, " = ", term));
      } else if (first == TensorId::kNone) {
        lines.push_back(std::move(term));
      } else if (!names_.contains(first) && reads_[first] == 1 && term.size() <= kLongestNestedTerm) {
        names_[first] = std::move(term);
      } else {
        lines.push_back(concat(name_of_tensor(first), " = ", term));
      }
    }
    return concat("MATCH ", join(lines, ",\n      "), "\nRETURN ",
                  returned_.empty() ? "count(*)" : join(returned_, ", "), ';');
  }

 private:
  // Those that were asked for, and the result of each other root.
  [[nodiscard]] std::vector<TensorId> ends_of(const Subgraph& subgraph) const {
    std::vector<TensorId> ends;
    ends.reserve(subgraph.ends.size());
    for (const std::uint32_t id : subgraph.ends) ends.push_back(TensorId{id});
    for (const VertexId v : operators_) {
      const std::vector<TensorId> outputs = outputs_of(topology_, {&v, 1});
      const auto is_used = [&](TensorId t) { return reads_.contains(t) || std::ranges::contains(ends, t); };
      if (!outputs.empty() && std::ranges::none_of(outputs, is_used)) ends.push_back(outputs[0]);
    }
    return ends;
  }

  void name_all(std::span<const TensorId> tensors, const std::string& stem) {
    for (const TensorId t : tensors) {
      if (names_.contains(t)) continue;
      returned_.push_back(names_[t] = tensors.size() == 1 ? stem : fresh(stem));
    }
  }

  // The number keeps it from being a keyword. A stem never ends in a digit.
  std::string fresh(const std::string& stem) { return concat(stem, ++counts_[stem]); }

  const std::string& name_of_tensor(TensorId t) {
    std::string& name = names_[t];
    if (!name.empty()) return name;
    std::string stem;
    if (inner_.contains(t)) {
      stem = ascii_lower(op_type(topology_[topology_.producer(t)].op).name());
      std::erase_if(stem, [](char c) { return c < 'a' || c > 'z'; });
    }
    return name = fresh(stem.empty() ? "t" : stem);
  }

  std::string operand(TensorId t) {
    if (t == TensorId::kNone) return "null";
    const auto constant =
        names_.contains(t) || inner_.contains(t) ? std::nullopt : StoredTensor::of_constant(model_, t);
    if (!constant) return name_of_tensor(t);
    const Value value = short_value(*constant);
    const bool says_it = is_writable(value, false) && constant->elements() > 0 && !is_complex(constant->dtype());
    return says_it ? to_text(value) : fresh("w") + ":Const";
  }

  [[nodiscard]] std::string attributes(VertexId v) const {
    const OperatorSchema* schema = schema_of(model_, v);
    const bool is_known = !onnx_schemas().versions(topology_[v].op).empty();
    std::map<std::string_view, std::string> entries;
    for_each_attribute(model_.attribute_records(v), [&](const Attribute& attribute) {
      const bool is_plain = !attribute.holds_graphs() && !attribute.holds_tensor() &&
                            attribute.type != AttributeType::kTensors && !topology_[v].is(role::kConst);
      if (!is_plain || is_property(attribute.name) || printable(attribute.name) != attribute.name) return;
      if (is_known && (schema == nullptr || schema->attribute(attribute.name) == nullptr)) return;
      const Value value = attribute_in_effect(model_, v, attribute.name);
      if (is_writable(value, true) && literal(value).size() <= kLongestAttribute) {
        entries[attribute.name] = concat(identifier(attribute.name), ": ", literal(value));
      }
    });
    const auto texts = std::ranges::to<std::vector>(std::views::values(entries));
    return texts.empty() ? "" : concat(" {", join(texts, ", "), '}');
  }

  std::string call(VertexId v) {
    std::vector<std::string> operands;
    for (const TensorId t : topology_.inputs(v).first(topology_.input_arity(v))) operands.push_back(operand(t));
    return concat(op_text(op_type(topology_[v].op)), '(', join(operands, ", "), ')', attributes(v));
  }

  // Empty unless an output after the first is needed.
  std::string output_list(VertexId v) {
    std::vector<std::string> items;
    std::size_t needed = 0;
    for (std::uint32_t port = 0; port < topology_.output_arity(v); ++port) {
      const TensorId t = topology_.output(v, port);
      if (t != TensorId::kNone && (reads_.contains(t) || names_.contains(t))) needed = port + 1;
    }
    if (needed < 2) return "";
    for (std::uint32_t port = 0; port < topology_.output_arity(v); ++port) {
      const TensorId t = topology_.output(v, port);
      items.push_back(t == TensorId::kNone ? "null" : name_of_tensor(t));
    }
    return concat('[', join(items, ", "), ']');
  }

  const Model& model_;
  const Topology& topology_;
  std::vector<VertexId> operators_;
  std::unordered_map<TensorId, std::size_t> reads_;
  std::unordered_set<TensorId> inner_;
  std::unordered_map<TensorId, std::string> names_;  // A variable, or the term that its one reader holds.
  std::map<std::string, int> counts_;
  std::vector<std::string> returned_;
};

}  // namespace

std::string pattern_of(Database& database, const Subgraph& subgraph) {
  return PatternWriter(*OpenModel(database, subgraph.model), subgraph).statement();
}

}  // namespace onnxql
