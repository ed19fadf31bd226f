#include "tests/fuzz/seeds.h"

#include "base/text.h"
#include "storage/external_data.h"
#include "storage/onnx_fields.h"
#include "storage/skeleton.h"
#include "storage/tensor.h"
#include "tests/test_models.h"

namespace onnxql::fuzz {
namespace {

namespace f = fields;

std::string named_tensor(std::string_view name, DataType type, std::int64_t size, char fill) {
  const TensorData data{.dtype = type, .dims = {size}, .bytes = std::string(byte_count(size, type), fill)};
  return data.record() + wire::bytes_field(f::tensor::kName, name);
}

// The text form has no words for these.
std::string with_every_storage(const std::string& model) {
  const std::string sparse = wire::bytes_field(f::sparse::kValues, named_tensor("sparse", DataType::kFloat, 1, '?')) +
                             wire::bytes_field(f::sparse::kIndices, named_tensor("", DataType::kInt64, 1, '\0')) +
                             wire::integer_field(f::sparse::kDims, 4);
  std::string records = wire::bytes_field(f::graph::kSparseInitializer, sparse);
  for (const std::string& tensor :
       {named_tensor("large", DataType::kFloat, 260, '?'), named_tensor("packed", DataType::kInt4, 5, '\x71'),
        ExternalData{.location = "absent.data", .length = 8}.applied_to(named_tensor("far", DataType::kFloat, 2, 0))}) {
    wire::put_bytes(records, f::graph::kInitializer, tensor);
  }
  return wire::transform(model, f::model::kGraph, [&](std::string_view graph) { return concat(graph, records); });
}

}  // namespace

std::vector<std::string> seed_models() {
  return {
      with_every_storage(model_bytes("g (float[260] x) => (float[260] y) { a = Add(x, large) y = Relu(a) }")),
      model_bytes(R"(g (float[N,2,4,4] x) => (float[N,?] y, int64[1] i)
          <float[1,2,1,1] w = {1, 2}, int64[2] to = {0, -1}, string[2] s = {"a", "b"}, float16[1] h = {15360}> {
        c = Conv<auto_pad = "SAME_UPPER", strides = [1, 1]>(x, w)
        p, where = MaxPool<kernel_shape = [2, 2]>(c)
        t = Transpose(p)
        r = Reshape(t, to)
        k = Constant<value_float = 0.5>()
        y = Clip(r, "", k)
        i = Shape<start = 1>(y)
      })"),
      model_bytes(R"(g (float[4] x, bool c, int64 n) => (float[4] y, seq(float[2]) parts) {
        a = If(c) <then_branch = t () => (float[4] u) { u = Neg(x) },
                   else_branch = e () => (float[4] v) { v = Constant<value = float[4] {1, 2, 3, 4}>() }>
        y = Loop(n, c, a) <body = b (int64 i, bool go, float[4] s) => (bool on, float[4] next) {
          on = Identity(go)
          next = Mul(s, x)
        }>
        l, r = Split<num_outputs = 2>(y)
        parts = SequenceConstruct(l, r)
      })"),
      model_bytes(R"(<ir_version: 10, opset_import: ["" : 11, "local" : 1], metadata_props: ["k" : "v"]>
        g (float[2,3] x) => (float[2] y) { a = local.Leaky<slope = 0.2>(x) y = ReduceSum<axes = [1], keepdims = 0>(a) }
        <domain: "local", opset_import: ["" : 11]>
        Leaky <slope> (i) => (o) { o = LeakyRelu<alpha : float = @slope>(i) })"),
  };
}

std::vector<std::string> seed_scripts() {
  return {
      "MATCH (c:Conv {group: 1})-[e:X]->(r:Relu|Clip) WHERE c.pads <> [0, 0] AND NOT r.name =~ 'a.*' "
      "RETURN DISTINCT c.model.name AS m, count(*) AS n ORDER BY n DESC SKIP 1 LIMIT 2",
      "MATCH p = shortestPath((a:Input)-[*1..5 THROUGH !Shape]->(b:Op&!Const)) OPTIONAL MATCH (b)<--(c) "
      "WITH p, collect(c) AS all UNWIND all AS one RETURN length(p) AS n UNION RETURN -1.5e3 AS n",
      "RETURN [x IN range(1, 3) WHERE x > 1 | x ^ 2][0..1], reduce(s = 0, x IN [1] | s + x), {a: \"\\u00e9\"}.a, "
      "CASE WHEN any(x IN [null] WHERE x IS NULL) THEN 0x1F ELSE 'b' STARTS WITH 'a' END /* c */ // d",
      "MATCH CLOSED Div(d = Sub(x, m), f), Pow(d, 2) EXPOSING d WHERE EXISTS { MATCH Relu(x) } "
      "RETURN COUNT { MATCH Neg(d) }, stats(m).max, digest(f)",
      "MATCH EVERY [a, ...rest] = Split(Cast?(x), ...), Concat(...parts), Conv(_, w:Const, b?), "
      "(Div(x, 2) | Mul(ORDERED x, 0.5)), Clip(x, null, [0, -1]) RETURN *",
      "DEFINE silu(x) AS Mul(x, gate:Sigmoid(x)); EXPLAIN MATCH s:silu(Conv(x, ...)) RETURN s.gate.name; "
      "WHY MATCH Relu(Neg(_)) RETURN 1; MATCH s:silu(x) WRAP s.ops AS local.Silu",
      "REPEAT { RULE r AS MATCH y = n:Max(Mul(x, a:Const), x) WHERE 0 < a.scalar < 1 "
      "REPLACE y WITH LeakyRelu(fold(Neg(x))) {alpha?: a.scalar, ...n.attrs} }",
      "MATCH y = r:Relu(x) CREATE [a, b] = Split(x) {num_outputs: 2}, (:Output {tensor: a}) "
      "INSERT Add(x, tensor([1], 'float')) BETWEEN x AND r INSERT Identity(y) AFTER y SET r.name = 'n'",
      "MATCH (c:Conv), (o:Output) REMOVE c.strides DELETE o",
      "CHECK no_doubles ERROR 'None' AS MATCH (n:Op)-[t {dtype: 'double'}]->() RETURN DISTINCT n",
  };
}

}  // namespace onnxql::fuzz
