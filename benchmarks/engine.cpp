// The benchmarks that must run inside one process:
//   onnxql_bench match ZOO NAME=QUERY...   a line of JSON for each query, beside Boost's vf2
//   onnxql_bench query ZOO RUNS scalar|rows QUERY   the twin of python_query.py
//   onnxql_bench warm CATALOG NAME=QUERY...   a line of JSON for each query, with the graphs resident
//   onnxql_bench scaling                   large graphs of three shapes, at two sizes
//   onnxql_bench edits MODEL               many small statements, beside whole inferences

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>

#include "base/text.h"
#include "benchmarks/vf2.h"
#include "engine/database_state.h"
#include "engine/plain_values.h"
#include "engine/rewrite/script_run.h"
#include "query/plan.h"
#include "storage/inference.h"
#include "storage/onnx_fields.h"
#include "storage/wire.h"

namespace onnxql {
namespace {

double best_seconds(int runs, const std::function<void()>& work) {
  std::chrono::duration<double> best(INFINITY);
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

std::string rounded(double number) { return float_text(std::round(number * 100) / 100); }

std::int64_t count_of(Database& database, std::string_view query) {
  return database.query(query).rows.at(0).at(0).as_int();
}

// Each timed run compiles the text and matches afresh. Only the graphs and their indexes stay.
void match(const std::string& zoo, std::span<const std::string> named_queries) {
  constexpr int kRuns = 300;
  Database database({.threads = 1, .keep_models = true});
  database.add(zoo);
  for (const std::string& named : named_queries) {
    const std::string query = named.substr(named.find('=') + 1);
    std::int64_t count = 0;
    const double seconds = best_seconds(kRuns, [&] { count = count_of(database, query); });
    const Statement statement = database.state().compile({query}).at(0);
    std::optional<std::uint64_t> peer_count = 0;
    const double peer_seconds = best_seconds(1, [&] {
      for (std::uint32_t model = 0; peer_count && model < database.size(); ++model) {
        const auto more = count_with_vf2(statement.plan->branches[0][0].search->pattern,
                                         database.state().sources.open(model, true)->topology());
        peer_count = more ? std::optional(*peer_count + *more) : std::nullopt;
      }
    });
    std::string line;
    append_json(line, Value::map({{{"name", Value::string(named.substr(0, named.find('=')))},
                                   {"count", Value::integer(count)},
                                   {"seconds", Value::real(seconds)},
                                   {"vf2_count", Value::integer(static_cast<std::int64_t>(peer_count.value_or(0)))},
                                   {"vf2_seconds", peer_count ? Value::real(peer_seconds) : Value()}}}));
    std::cout << line << '\n';
  }
}

// The answer is the one value that the query returns, or else the number of its rows.
void query(const std::string& zoo, int runs, bool scalar, const std::string& text) {
  Database database({.threads = 1, .keep_models = true});
  database.add(zoo);
  const auto ask = [&] { return scalar ? count_of(database, text) : std::ssize(database.query(text).rows); };
  const Value answer = Value::integer(ask());
  std::cout << plain::json(plain::object({{"answer", answer}, {"seconds", Value::real(best_seconds(runs, ask))}}))
            << '\n';
}

// On two threads and by the median, as the peer is measured.
void warm(const std::string& catalog, std::span<const std::string> named_queries) {
  constexpr int kRuns = 7;
  Database database({.threads = 2, .keep_models = true});
  database.add(catalog);
  for (const std::string& named : named_queries) {
    Table table;
    std::vector<double> times(kRuns);
    for (double& time : times)
      time = best_seconds(1, [&] { table = database.query(named.substr(named.find('=') + 1)); });
    std::ranges::sort(times);
    const double seconds = times[kRuns / 2];
    std::cout << plain::json(plain::object({{"name", plain::text(named.substr(0, named.find('=')))},
                                            {"rows", plain::list_of(table.rows, Value::list)},
                                            {"seconds", Value::real(seconds)}}))
              << '\n';
  }
}

class GraphText {
 public:
  std::string add(std::string_view op, std::initializer_list<std::string_view> inputs) {
    std::string node;
    for (const std::string_view input : inputs) wire::put_bytes(node, fields::node::kInput, input);
    wire::put_bytes(node, fields::node::kOutput, last_ = concat('t', size_++));
    wire::put_bytes(node, fields::node::kOpType, op);
    wire::put_bytes(nodes_, fields::graph::kNode, node);
    return last_;
  }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::string last() const { return last_; }

  [[nodiscard]] std::string model() const {
    constexpr int kIrVersion = 10;
    constexpr int kOpset = 18;
    const std::string ends =
        wire::bytes_field(fields::graph::kInput, wire::bytes_field(fields::value_info::kName, "x")) +
        wire::bytes_field(fields::graph::kOutput, wire::bytes_field(fields::value_info::kName, last_));
    return wire::integer_field(fields::model::kIrVersion, kIrVersion) +
           wire::bytes_field(fields::model::kGraph, nodes_ + ends) +
           wire::bytes_field(fields::model::kOpsetImport, wire::integer_field(fields::opset::kVersion, kOpset));
  }

 private:
  std::string nodes_;
  std::string last_ = "x";
  std::int64_t size_ = 0;
};

struct Layout {
  std::string_view name;
  std::function<void(GraphText&)> grow;
  std::vector<std::string_view> patterns;
};

void scaling() {
  constexpr std::string_view kEndToEnd = "(:Input)-[*]->(:Output)";
  const std::vector<Layout> layouts{
      {"chain",
       [](GraphText& graph) { graph.add("Relu", {graph.last()}); },
       {"Relu(Relu(_))", "Relu(x), Relu(x)", kEndToEnd, "(n:Relu) WHERE (n)-[*]->(:Output)"}},
      {"diamonds",
       [](GraphText& graph) {
         const std::string top = graph.last();
         graph.add("Add", {graph.add("Sin", {top}), graph.add("Cos", {top})});
       },
       {"Add(Cos(x), Sin(x))", "Sin(x), Cos(x)", kEndToEnd, "p = shortestPath((:Input)-[*]->(:Output))"}},
      {"fan-out",
       [](GraphText& graph) { graph.add(graph.size() == 0 ? "Abs" : "Neg", {"x"}); },
       {"Neg(x), Abs(x)", "(:Neg)<--(:Input)-->(:Abs)", "(:Input)-[*]->(:Neg)"}}};
  std::cout << "graph | pattern | rows | ms at 100,000 operators | rows | ms at 1,000,000 | growth\n";
  for (const Layout& layout : layouts) {
    std::vector<std::string> lines(layout.patterns.size());
    std::vector<double> before(lines.size());
    for (const std::int64_t operators : {100'000, 1'000'000}) {
      GraphText graph;
      while (graph.size() < operators) layout.grow(graph);
      Database database({.threads = 1, .keep_models = true});
      database.add_bytes("graph.onnx", graph.model());
      for (std::size_t i = 0; i < lines.size(); ++i) {
        std::int64_t rows = 0;
        const double seconds = best_seconds(
            3, [&] { rows = count_of(database, concat("MATCH ", layout.patterns[i], " RETURN count(*)")); });
        lines[i] += concat(" | ", rows, " | ", rounded(seconds * 1000),
                           before[i] > 0 ? concat(" | ", rounded(seconds / before[i]), 'x') : "");
        before[i] = seconds;
      }
    }
    for (std::size_t i = 0; i < lines.size(); ++i)
      std::cout << layout.name << " | " << layout.patterns[i] << lines[i] << '\n';
  }
}

// Each statement inserts one operator, early in the graph, and reads the type of the graph's output.
void edits(const std::string& path) {
  constexpr int kStatements = 200;
  std::string script;
  for (int i = 0; i < kStatements; ++i) {
    script += concat("MATCH y = Softmax|Mul(...) WITH y SKIP ", i,
                     " LIMIT 1 MATCH (o:Output) WITH y, o LIMIT 1 WHERE y.dtype IS NOT NULL AND o.dtype IS NOT NULL "
                     "INSERT Identity(y) AFTER y;");
  }
  const std::vector<Statement> statements = Database().state().compile({script});
  const double loading = best_seconds(3, [&] { std::ignore = load_model(path); });
  const double inference = best_seconds(3,
                                        [&] {
                                          const Model model = load_model(path);
                                          for (std::uint32_t v = 0; v < model.topology().size(); ++v)
                                            std::ignore = type_of(model, TensorId{v});
                                        }) -
                           loading;
  ScriptOutcome outcome;
  const double editing = best_seconds(3,
                                      [&] {
                                        Model model = load_model(path);
                                        outcome = run_script(statements, model);
                                      }) -
                         loading;
  std::cout << concat(kStatements, " statements made ", outcome.operators_after - outcome.operators_before,
                      " edits among ", outcome.operators_before, " operators in ", rounded(editing * 1000),
                      " ms, the final check included.\nOne whole inference takes ", rounded(inference * 1000),
                      " ms, so they cost ", rounded(editing / inference), " of them.\n");
}

int run(std::span<const std::string> args) {
  if (args.size() > 2 && args[0] == "match") {
    match(args[1], args.subspan(2));
  } else if (args.size() == 5 && args[0] == "query") {
    query(args[1], std::stoi(args[2]), args[3] == "scalar", args[4]);
  } else if (args.size() > 2 && args[0] == "warm") {
    warm(args[1], args.subspan(2));
  } else if (args.size() == 1 && args[0] == "scaling") {
    scaling();
  } else if (args.size() == 2 && args[0] == "edits") {
    edits(args[1]);
  } else {
    fail_usage(
        "expected match ZOO NAME=QUERY..., query ZOO RUNS scalar|rows QUERY, warm CATALOG NAME=QUERY..., scaling, or "
        "edits MODEL");
  }
  return 0;
}

}  // namespace
}  // namespace onnxql

int main(int count, char** args) {
  try {
    return onnxql::run(std::vector<std::string>(args + 1, args + count));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
