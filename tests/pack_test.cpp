#include "base/pack.h"

#include <gtest/gtest.h>

#include "onnxql/rewrite.h"

namespace onnxql {
namespace {

TEST(Pack, KeepsAllThatAValueKnows) {
  const Map description{.entries = {{"name", Value::string("w")}},
                        .role = Map::Role::kDescription,
                        .subject = Value::handle(Value::Kind::kEdge, 7, 8, 9)};
  const List items = unpack<Value>(pack(Value::list({Value::real(0.1F, DataType::kFloat), Value::type_code(10),
                                                     Value::map(description), Value(), Value::boolean(true)})))
                         .as_list();
  ASSERT_EQ(items.size(), 5U);
  EXPECT_EQ(to_text(items[0]), "0.1");
  EXPECT_TRUE(items[1].names_type());
  const Map& map = items[2].as_map();
  EXPECT_EQ(map.role, Map::Role::kDescription);
  EXPECT_EQ(map.find("name")->as_string(), "w");
  EXPECT_EQ(std::tuple(map.subject.model(), map.subject.id(), map.subject.slot()), std::tuple(7U, 8U, 9U));
  EXPECT_TRUE(items[3].is_null());
  EXPECT_TRUE(items[4].is_true());
}

TEST(Pack, KeepsAggregatesAndErrors) {
  const SourceSpan span{std::make_shared<const Script>("MATCH x", "a.oql"), 6, 7};
  const ModelReport report{.path = "m.onnx",
                           .error = Error(Error::Stage::kRun, "wrong", span, "try this"),
                           .rules = {{.rule = "r", .applied = 2, .skipped = {{"a cycle", 3}}}},
                           .verification = Verification{.outputs = {{"y", 1, 2}}}};
  const auto copy = unpack<ModelReport>(pack(report));
  EXPECT_EQ(to_text(copy.to_value()), to_text(report.to_value()));
  EXPECT_EQ(copy.error->render(), report.error->render());

  const VerifyOptions options{.tolerance = 0.5, .ranges = {{"x", {-1, 1}}}};
  EXPECT_EQ(unpack<VerifyOptions>(pack(options)).ranges, options.ranges);
}

TEST(Pack, RefusesBytesThatAreCutShort) {
  const std::string bytes = pack(std::vector<std::string>{"a", "b"});
  EXPECT_THROW(std::ignore = unpack<std::vector<std::string>>(bytes.substr(0, bytes.size() - 1)), Error);
}

}  // namespace
}  // namespace onnxql
