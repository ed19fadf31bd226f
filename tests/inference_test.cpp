#include "storage/inference.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace onnxql
