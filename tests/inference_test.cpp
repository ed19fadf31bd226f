#include "storage/inference.h"

#include <gtest/gtest.h>

#include "storage/symbolic/symbolic.h"
#include "tests/odd_operators.h"
#include "tests/test_models.h"

namespace onnxql {
namespace {

std::string type_of_first(const Model& model, std::string_view op) {
  return type_of(model, model.topology().with_op(op_id(op)).front()).text();
}

TEST(Inference, FollowsShapeArithmetic) {
  const Model model = model_from_text(R"(g (float[N,3,4] x, float[12,N] w) => (float[?,?,?] y) {
    s = Shape(x) r = Reshape(w, s) y = Relu(r) })");
  EXPECT_EQ(type_of_first(model, "Shape"), "int64[3]");
  EXPECT_EQ(type_of_first(model, "Reshape"), "float[N,3,4]");
}

TEST(Inference, ReachesIntoBodies) {
  const Model model = model_from_text(R"(g (float[2] x, bool c) => (float[?] y) {
    y = If(c) <then_branch = t () => (float[?] p) { n = Neg(x) p = Abs(n) },
               else_branch = e () => (float[?] q) { q = Exp(x) }> })");
  EXPECT_EQ(type_of_first(model, "Neg"), "float[2]");
  EXPECT_EQ(type_of_first(model, "If"), "float[2]");
}

TEST(Inference, HoldsAFaultAgainstItsOperatorAlone) {
  const Model model = model_from_text("g (float[2] x, int64[2] i) => (float[2] y) { r = Relu(x) y = Add(r, i) }");
  EXPECT_EQ(fault_of(model, model.topology().with_op(op_id("Relu")).front()), "");
  EXPECT_NE(fault_of(model, model.topology().with_op(op_id("Add")).front()), "");
}

TEST(Inference, PrefersASchemaToAFunctionOfItsName) {
  const Model model = model_from_text(R"(g (float[2] x) => (y) { y = Relu(x) }
    <domain: "", opset_import: ["" : 18]> Relu (a) => (b) { b = Shape(a) })");
  EXPECT_EQ(type_of_first(model, "Relu"), "float[2]");
}

TEST(Inference, KeepsAnUnknownSizeOfAttentionUnknown) {
  const Model model = model_from_text(R"(<ir_version: 11, opset_import: ["" : 23]>
    g (float[2,4,H] x) => (y) { y = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, x) })");
  EXPECT_EQ(type_of_first(model, "Attention"), "float[2,4,?]");
}

TEST(Inference, StopsARankThatKeepsDoubling) {
  std::string operators;
  for (int i = 0; i < 60; ++i) operators += concat(" x", i + 1, " = Gather(x", i, ", x", i, ')');
  const Model model = model_from_text(concat("g (int64[1,1] x0) => (x60) {", operators, '}'));
  EXPECT_EQ(type_of(model, model.topology().with_op(op_id("Gather")).back()).text(), "int64");
}

TEST(Inference, SurvivesASizeThatOverflowsASum) {
  const Model model =
      model_from_text("g (float[2,2] x, int64[2,9223372036854775807] i) => (y) { y = GatherND<batch_dims = 1>(x, i) }");
  EXPECT_EQ(type_of_first(model, "GatherND"), "float");
}

TEST(Inference, SurvivesAStoredTensorOfNegativeSize) {
  const Model model = model_from_text("g (float[2,2] x) => (y) <int64[-1] i = {0}> { y = GatherND(x, i) }");
  EXPECT_EQ(type_of_first(model, "GatherND"), "float");
}

TEST(Inference, CountsBodiesInTheNestingOfCalls) {
  constexpr std::string_view kImports = R"(opset_import: ["" : 18, "l" : 1]>)";
  std::string text = concat("<ir_version: 10, ", kImports, "g (bool c) => (y) { y = l.F0(c) }");
  for (int function = 0; function < 99; ++function) {
    std::string body = concat("y0 = l.F", function + 1, "(c)");
    for (int depth = 0; depth < 32; ++depth) {
      body = concat('y', depth + 1, " = If(c) <then_branch = t () => (y", depth, ") {", body,
                    "}, else_branch = e () => (z) { z = Not(c) }>");
    }
    text += concat(R"(<domain: "l", )", kImports, 'F', function, " (c) => (y32) {", body, '}');
  }
  const Model model = model_from_text(text);
  EXPECT_TRUE(fault_of(model, model.topology().with_op(op_id("l", "F0")).front()).ends_with("nested too deep"));
}

// Returns whether the operator is sound and has a shape.
bool infer_odd(const onnx::OpSchema& schema, std::uint32_t seed, std::uint32_t twist) {
  const Model model = load_model_from_bytes("odd.onnx", OddOperator(schema, seed, twist).model().SerializeAsString());
  const VertexId v = model.topology().with_op(op_id(schema.domain(), schema.Name())).back();
  const TensorId output = model.topology().output(v);
  return output != TensorId::kNone && symbolic_shape(model, output) != nullptr && fault_of(model, v).empty();
}

// --gtest_repeat=N with --gtest_shuffle tries other seeds.
TEST(Inference, SurvivesOddOperatorsOfEverySchema) {
  constexpr std::uint32_t kSeeds = 20;
  constexpr std::uint32_t kTwists = 3;
  const std::uint32_t first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * kSeeds : 0;
  int sound = 0;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    for (std::uint32_t seed = first; seed < first + kSeeds; ++seed) {
      if (!infer_odd(schema, seed, 0)) continue;
      ++sound;
      for (std::uint32_t twist = 1; twist <= kTwists; ++twist) infer_odd(schema, seed, (seed * kTwists) + twist);
    }
  }
  EXPECT_GT(sound, 1000);
}

}  // namespace
}  // namespace onnxql
