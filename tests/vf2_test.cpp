#include "benchmarks/vf2.h"

#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "engine/database_state.h"
#include "query/plan.h"
#include "tests/test_models.h"

namespace onnxql {
namespace {

// vf2 counts sets of vertices and the language counts edges, so no operator here reads a tensor twice.
std::string random_graph(std::mt19937& random) {
  constexpr unsigned kOperators = 14;
  std::string text = "g (float[2] t0, float[2] t1) => (float[2] t15) {";
  for (unsigned t = 2; t < kOperators + 2; ++t) {
    const unsigned first = random() % t;
    const unsigned second = (first + 1 + (random() % (t - 1))) % t;
    const std::array calls{concat("Relu(t", first), concat("Add(t", first, ", t", second),
                           concat("Sub(t", first, ", t", second)};
    text += concat(" t", t, " = ", calls.at(random() % calls.size()), ')');
  }
  return text + '}';
}

// A tree of arrows, and sometimes one more that closes a loop.
std::string random_pattern(std::mt19937& random) {
  const unsigned nodes = 2 + (random() % 4);
  const auto arrow = [&](unsigned a, unsigned b) {
    return concat(", (n", a, random() % 2 == 0 ? ")-->(n" : ")<--(n", b, ')');
  };
  const std::array labels{":Op", ":Op", ":Relu", ":Add", ":Add|Sub"};
  std::string text = "(n0:Op)";
  unsigned parent = 0;
  for (unsigned node = 1; node < nodes; ++node) {
    parent = random() % node;
    text += concat(", (n", node, labels.at(random() % labels.size()), ')', arrow(parent, node));
  }
  return nodes > 2 && random() % 2 == 0 ? text + arrow((parent + 1) % (nodes - 1), nodes - 1) : text;
}

TEST(Vf2, AgreesOnRandomArrowPatterns) {
  std::uint64_t rows = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const std::string graph = random_graph(random);
    Database database({.keep_models = true});
    database.add_bytes("model.onnx", model_bytes(graph));
    for (int i = 0; i < 20; ++i) {
      const std::string query = concat("MATCH ", random_pattern(random), " RETURN count(*)");
      const Statement statement = database.state().compile({query}).at(0);
      const auto count = static_cast<std::uint64_t>(database.query(query).rows.at(0).at(0).as_int());
      ASSERT_EQ(count, count_with_vf2(statement.plan->branches[0][0].search->pattern,
                                      database.state().sources.open(0, true)->topology()))
          << graph << '\n'
          << query;
      rows += count;
    }
  }
  EXPECT_GT(rows, 1000);
}

}  // namespace
}  // namespace onnxql
