#include "storage/symbolic/symbolic.h"

#include <gtest/gtest.h>

#include "tests/test_models.h"

namespace onnxql {
namespace {

TensorId named(const Model& model, std::string_view name) {
  std::uint32_t id = 0;
  while (model.name(TensorId{id}) != name) ++id;
  return TensorId{id};
}

std::string text_of(const Shape* shape) {
  return shape == nullptr ? "null" : Type::tensor(DataType::kFloat, *shape).text().substr(5);
}
std::string dims(const Model& model, std::string_view name) {
  return text_of(symbolic_shape(model, named(model, name)));
}
std::string value(const Model& model, std::string_view name) {
  return text_of(symbolic_value(model, named(model, name)));
}

TEST(Symbolic, CancelsSymbolsInAReshape) {
  const Model model = model_from_text(R"(g (float[B,S,8] x) => (float[?,?,?,?] y)
    <int64[2] rows = {-1, 8}, int64[3] heads = {-1, 2, 4}> {
    flat = Reshape(x, rows) b = Shape<end=1>(x) target = Concat<axis=0>(b, heads) y = Reshape(flat, target) })");
  EXPECT_EQ(dims(model, "flat"), "[B*S,8]");
  EXPECT_EQ(value(model, "target"), "[B,-1,2,4]");
  EXPECT_EQ(dims(model, "y"), "[B,S,2,4]");
  EXPECT_EQ(depth_of(model, named(model, "y")), 3);
}

TEST(Symbolic, TakesNoDeclaredNameOrSizeOnTrust) {
  const Model model = model_from_text(R"(g (float[N] a, float[N] b) => (float[N] y) <float[1] r> {
    r = Relu(a) y = Concat<axis=0>(r, a) })");
  EXPECT_NE(dims(model, "a"), dims(model, "b"));
  EXPECT_EQ(dims(model, "r"), dims(model, "a"));
  EXPECT_EQ(dims(model, "y"), "[2*" + dims(model, "a").substr(1));
}

TEST(Symbolic, KeepsOneSymbolUnderRepeatedBroadcasting) {
  const Model model =
      model_from_text("g (float[N] a, float[M] b) => (float[?] z) { y = Add(a, b) w = Mul(b, y) z = Add(w, a) }");
  EXPECT_NE(dims(model, "y"), dims(model, "a"));
  EXPECT_EQ(dims(model, "z"), dims(model, "y"));
}

TEST(Symbolic, TellsApartWhatDependsOnTheData) {
  const Model model = model_from_text(R"(g (float[4] a, float[4] b, int64[1] n) => (float[?] y) <int64[1] rest = {-1}> {
    p = NonZero(a) q = NonZero(b) y = Reshape(a, n) maybe = Equal(n, rest) s = Shape<start=1>(p) never = Equal(s, rest) })");
  EXPECT_NE(dims(model, "p"), dims(model, "q"));
  EXPECT_NE(dims(model, "y"), value(model, "n"));
  EXPECT_NE(value(model, "maybe"), "[0]");
  EXPECT_EQ(value(model, "never"), "[0]");
}

TEST(Symbolic, FollowsConvolutionsAndSlices) {
  const Model model = model_from_text(R"(g (float[1,1,H] x, float[1,1,3] w) => (float[?,?,?] y)
    <int64[1] zero = {0}, int64[1] five = {5}, int64[1] axis = {2}> {
    same = Conv<pads=[1,1]>(x, w) less = Conv(x, w) h = Shape<start=2>(x)
    y = Slice(same, zero, h, axis) some = Slice(same, zero, five, axis) })");
  EXPECT_EQ(dims(model, "y"), "[1,1,H]");
  EXPECT_NE(dims(model, "less"), "[1,1,H]");
  EXPECT_NE(dims(model, "some"), "[1,1,5]");
}

TEST(Symbolic, GivesNoNumberThatRuntimesDispute) {
  const Model model = model_from_text(R"(g (float[1,1,10] x, float[N] v, bool c) => (float[?] y)
    <float[3] odd = {1, 1, 0.7}, float[3] half = {1, 1, 0.5}, int64[1] back = {-1}, int64[1] end = {9223372036854775807}> {
    resized = Resize(x, "", odd) halved = Resize(x, "", half) reversed = Slice(x, back, end, back, back)
    padded = MaxPool<kernel_shape=[2], strides=[5], pads=[1,1], ceil_mode=1>(halved)
    pooled = MaxPool<kernel_shape=[3], strides=[2], ceil_mode=1>(x)
    y = If(c) <then_branch = t () => (float[3] p) { p = Neg(v) }, else_branch = e () => (float[3] q) { q = Abs(v) }> })");
  for (const char* name : {"resized", "reversed", "padded"}) EXPECT_TRUE(dims(model, name).contains('?')) << name;
  EXPECT_EQ(dims(model, "halved"), "[1,1,5]");
  EXPECT_EQ(dims(model, "pooled"), "[1,1,5]");
  EXPECT_EQ(dims(model, "y"), "[N]");
}

TEST(Symbolic, PassesThroughOperatorsOfOnnxRuntime) {
  const Model model = model_from_text(R"(<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
    g (float[B,32] x, uint8[8,1,16] w, float[8] scales) => (float[?,?] y) {
    m = com.microsoft.MatMulNBits<K=32, N=8, block_size=32>(x, w, scales) y = com.microsoft.Gelu(m) })");
  EXPECT_EQ(dims(model, "y"), "[B,8]");
}

}  // namespace
}  // namespace onnxql
