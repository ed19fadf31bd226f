"""The shipped scripts that take parameters, the patterns, and the command that prints scripts."""

import json

import numpy as np
import onnx
import pytest

from library_support import operators, outputs_of, random_inputs

CHAIN = """g (float[N,2] x, float[N,2] w) => (float[N,2] y) <float k = {2}, float j = {3}> {
  a = Mul(x, k) b = Exp(a) c = Add(b, j) y = Add(c, w) }"""


@pytest.fixture
def apply(run, save_model, tmp_path):
    """apply(script, model, name=value, ...) gives the model before and after, or the error."""

    def apply_script(script, model, fails=False, **parameters):
        source = save_model(model)
        given = [
            word for name, value in parameters.items() for word in ("--param", f"{name}={value}")
        ]
        done = run("rewrite", source, "-f", f"std:{script}", "-o", "out.onnx", *given, status=None)
        assert (done.returncode != 0) == fails == (not (tmp_path / "out.onnx").exists()), (
            done.stderr
        )
        if fails:
            return done.stderr
        result = onnx.load(tmp_path / "out.onnx")
        onnx.checker.check_model(result, full_check=True)
        return onnx.load(source), result

    return apply_script


def names(values):
    return [each.name for each in values]


def with_weights(text, **shapes):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 18]>' + text)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        value = random.uniform(-1, 1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


def test_scripts_are_listed_and_printed(run, example_zoo):
    listed = {
        row["script"]: row["summary"]
        for row in json.loads(run("scripts", "--format", "json").stdout)
    }
    assert listed["std:expose"].startswith("Makes chosen tensors")
    assert all(summary.endswith(".") for summary in listed.values())
    source = run("scripts", "std:fuse").stdout
    assert source == run("scripts", "fuse").stdout
    assert (
        "changed"
        in run(
            "rewrite", example_zoo, "-f", "-", "--dry-run", "--format", "json", input=source
        ).stdout
    )
    assert "simplify" in run("scripts", "simplfy", status=2).stderr


@pytest.mark.parametrize(
    ("parameters", "exposed"),
    [
        ({"tensors": "['b', 'y']"}, ["b"]),
        ({"tensors": "a"}, ["a"]),
        ({"ops": "Add"}, ["c"]),
        ({"matching": "[ab]"}, ["a", "b"]),
    ],
)
def test_expose(apply, parameters, exposed):
    before, after = apply("expose", CHAIN, **parameters)
    assert names(after.graph.output) == ["y", *exposed]
    a = 2 * random_inputs(before)["x"]
    wanted = {"a": a, "b": np.exp(a), "c": np.exp(a) + 3}
    np.testing.assert_allclose(outputs_of(after)[1:], [wanted[name] for name in exposed], rtol=1e-5)


def test_extract(apply):
    _, after = apply("extract", CHAIN, inputs="a", outputs="['c', 'b']")
    assert (names(after.graph.input), names(after.graph.output)) == (["a"], ["c", "b"])
    assert names(after.graph.initializer) == ["j"]
    b = np.exp(random_inputs(after)["a"])
    np.testing.assert_allclose(outputs_of(after), [b + 3, b], rtol=1e-5)


def test_extract_keeps_the_inputs_that_are_still_read(apply):
    _, after = apply("extract", CHAIN, inputs="c")
    assert (names(after.graph.input), names(after.graph.output)) == (["w", "c"], ["y"])


@pytest.mark.parametrize(
    ("script", "parameters", "says"),
    [
        ("expose", {"tensors": "nothing"}, "no tensor 'nothing'"),
        ("expose", {}, "needs one of the parameters"),
        ("extract", {"outputs": "['b', 'nothing']"}, "no tensor 'nothing'"),
        ("extract", {}, "needs the parameter"),
        ("dynamic_batch", {"inputs": "nothing"}, "no input 'nothing'"),
    ],
)
def test_wrong_parameters(apply, script, parameters, says):
    assert says in apply(script, CHAIN, fails=True, **parameters)


HALF = """g (float[N,16] x, float[N,16] mask) => (float[N,16] y, float[N,16] h)
  <float low = {-3.4e38}, float tiny = {1e-12}, float two = {2}> {
  m = MatMul(x, W) h = Add(m, B) zero = Sub(mask, mask) never = Mul(zero, low) s = Add(h, never)
  p = Softmax(s)
  square = Pow(zero, two) e = Add(square, tiny) r = Sqrt(e) n = Div(zero, r) y = Add(p, n) }"""


def test_fp16(apply):
    before, after = apply("fp16", with_weights(HALF, W=(16, 16), B=(16,)))
    assert after.graph.input == before.graph.input
    assert after.graph.output == before.graph.output
    assert {each.data_type for each in after.graph.initializer if each.dims} == {
        onnx.TensorProto.FLOAT16
    }
    assert operators(after)["Cast"] == 6
    np.testing.assert_allclose(outputs_of(after), outputs_of(before), atol=1e-2)
    assert apply("fp16", after)[1] == after


@pytest.mark.parametrize(
    "model",
    [
        "g (float[3,4] x) => (float[3,4] y) <float k = {-1e10}> { y = Mul(x, k) }",
        """g (float[2,2,3] x) => (float[2,2,3] y) <float[2] one = {1, 1}, float[2] v = {1e-9, 1}> {
          y = BatchNormalization<epsilon=1e-12>(x, one, one, one, v) }""",
        "g (float[3,4] x) => (float[3,4] y) { y = Mul(x, x) }",
        """g (int64[2,8] x) => (int64[16] y) <int64[1] s = {16}> {
          f = Cast<to=1>(x) r = Reshape(f, s) y = Cast<to=7>(r) }""",
        """g (float[2,8] x) => (float[2,8] y) <float least = {1e-12}> {
          n = ReduceL2(x) c = Clip(n, least) s = Shape(x) e = Expand(c, s) y = Div(x, e) }""",
    ],
)
def test_fp16_leaves_alone_what_it_cannot_hold(apply, model):
    before, after = apply("fp16", model)
    assert after == before


def test_dynamic_batch_refuses_a_size_inside_a_function(apply):
    model = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[1,2,2] x) => (float[1,4] y) { y = local.Flat(x) }
    <domain: "local", opset_import: ["" : 18]> Flat(p) => (q) { s = Constant<value_ints=[1,-1]>()
    q = Reshape(p, s) }"""
    assert "Reshape 'q' holds a first size" in apply("dynamic_batch", model, fails=True)


def test_dynamic_batch_leaves_a_dynamic_model_alone(apply):
    before, after = apply(
        "dynamic_batch", "g (float[N,4] x) => (float[N,4] y) { y = Softmax<axis=0>(x) }"
    )
    assert after == before


def test_fp16_keeps_what_it_is_told_to(apply):
    _, after = apply("fp16", with_weights(HALF, W=(16, 16), B=(16,)), keep="MatMul")
    assert (
        next(each for each in after.graph.initializer if each.name == "W").data_type
        == onnx.TensorProto.FLOAT
    )


def test_fp16_leaves_scales_and_the_edges_of_bodies_float(apply):
    before, after = apply(
        "fp16",
        """g (float[1,1,4,4] x, bool c) => (float[1,1,8,8] y) <float[4] scales = {1, 1, 2, 2}> {
          r = Resize(x, "", scales)
          y = If(c) <then_branch = t () => (float[1,1,8,8] p) { p = Tanh(r) },
                     else_branch = e () => (float[1,1,8,8] q) { q = Relu(r) }> }""",
    )
    assert operators(after)["Cast"] == 3
    np.testing.assert_allclose(outputs_of(after), outputs_of(before), atol=1e-2)


@pytest.mark.parametrize(
    "model",
    [
        with_weights(
            """g (float[1,2,2,2] x) => (float[1,10] y) <int64[3] rows = {1, -1, 2},
            int64[2] flat = {1, -1}> {
              r = Reshape(x, rows) c = Concat<axis=1>(T, r) y = Reshape(c, flat) }""",
            T=(1, 1, 2),
        ),
        with_weights(
            """g (float[1,3,4] x) => (float[1,3,2,2] y) <int64[4] heads = {3, 1, 2, 2}> {
              t = Transpose<perm=[1,0,2]>(x) r = Reshape(t, heads)
              y = Transpose<perm=[1,0,2,3]>(r) }"""
        ),
        with_weights(
            """g (float[1,1,2,2] x) => (float[1,1,4,4] y) <int64[4] sizes = {1, 1, 4, 4}> {
              y = Resize(x, "", "", sizes) }"""
        ),
        with_weights(
            """g (float[1,3,4] x) => (float[1,1,2] y) {
              t = Transpose<perm=[1,0,2]>(x) all, h = RNN<hidden_size=2>(t, W, R, "", "", H)
              y = Transpose<perm=[1,0,2]>(h) }""",
            W=(1, 2, 4),
            R=(1, 2, 2),
            H=(1, 1, 2),
        ),
    ],
    ids=["class token", "sequence first", "resize", "initial state"],
)
def test_dynamic_batch(apply, model):
    before, after = apply("dynamic_batch", model, batch="B")
    ports = [*after.graph.input, *after.graph.output]
    assert [each.type.tensor_type.shape.dim[0].dim_param for each in ports] == ["B", "B"]
    x = random_inputs(after, B=5)["x"]
    one_by_one = np.concatenate([outputs_of(before, {"x": item[None]})[0] for item in x])
    np.testing.assert_allclose(outputs_of(after, {"x": x})[0], one_by_one, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        ("g (float[1,4] x) => (float[4] y) <int64[1] a = {0}> { y = Squeeze(x, a) }", "Squeeze"),
        (
            "g (float[2,2] x) => (float[2,2] y) <float[2,2] k = {1, 2, 3, 4}> { y = Add(x, k) }",
            "Add",
        ),
        (
            "g (float[2,4] x) => (float[1,8] y) <int64[2] s = {1, 8}> { y = Reshape(x, s) }",
            "Reshape",
        ),
        ("g (float[1,4] x) => (float[1,4] y) { y = Softmax<axis=0>(x) }", "Softmax"),
        ("g (float[1,4] x) => (float[1,4] y) { y = Trilu(x) }", "Trilu"),
        ("g (float[1,4] x) => (float[1,1] y) { t = Transpose(x) y = MatMul(x, t) }", "MatMul"),
        (
            "g (float[1,s] x) => (float[1,s] y) <int64[1] a = {0}> { y = ReduceL1(x, a) }",
            "ReduceL1",
        ),
        ("g (float[2,s] x) => (float[2,s] y) <float[2,1] c = {1, 2}> { y = Sub(c, x) }", "Sub"),
        (
            """g (float[1,4] x) => (float[1,4] y) <int64[1] a = {1}> {
              top = ReduceMax<keepdims=0>(x, a) y = Sub(x, top) }""",
            "Sub",
        ),
        (
            """g (float[1,3] x) => (float[1,3] y) <int64[1,2] i = {0, 1}, float[1] u = {9}> {
              y = ScatterND(x, i, u) }""",
            "ScatterND",
        ),
        ("g (float[1,4] x) => (float[1,4] y) { y = Flatten<axis=0>(x) }", "Flatten"),
        (
            """g (float[1,4] x) => (float[1,2] y) <int64[2] s = {0, 0}, int64[2] e = {1, 2}>
            { y = Slice(x, s, e) }""",
            "Slice",
        ),
        (
            """g (float[1,4] x) => (float[1,4] y) <int64[2] s = {4, 1}> { r = Reshape(x, s)
            y = Transpose(r) }""",
            "Transpose",
        ),
    ],
)
def test_dynamic_batch_refuses_what_holds_the_old_size(apply, model, culprit):
    assert f"{culprit} 'y' works for one batch size" in apply("dynamic_batch", model, fails=True)


LAYERS = """g (float[1,4,4] x, float[1,4,4] mask, float[1,4,4] cos) => (float[1,4,4] y)
  <float two = {2}, float eps = {1e-5}, float one = {1}, float half = {0.5},
  float root = {1.4142135},
   int64[1] last = {-1}, int64[1] i0 = {0}, int64[1] i2 = {2}, int64[1] i4 = {4}> {
  mean = ReduceMean(x, last) d = Sub(x, mean) p = Pow(d, two) var = ReduceMean(p, last)
  e = Add(var, eps) r = Sqrt(e) n = Div(d, r)
  q0 = MatMul(n, W) a = Slice(q0, i0, i2, last) b = Slice(q0, i2, i4, last) nb = Neg(b)
  turned = Concat<axis=-1>(nb, a)
  qc = Mul(q0, cos) qs = Mul(turned, cos) q = Add(qc, qs)
  k = Transpose<perm=[0,2,1]>(n) scores = MatMul(q, k) masked = Add(scores, mask)
  w = Softmax(masked) context = MatMul(w, n)
  h = Add(x, context)
  p2 = Mul(h, h) ms = ReduceMean(p2, last) e2 = Add(ms, eps) r2 = Sqrt(e2) n2 = Div(h, r2)
  u = Div(n2, root) erf = Erf(u) gate = Add(erf, one) g = Mul(n2, gate) gelu = Mul(g, half)
  s = Sigmoid(gelu) silu = Mul(gelu, s) swish = HardSwish(silu)
  pool = GlobalAveragePool(swish) excited = Conv(pool, K) scale = Sigmoid(excited)
  y = Mul(swish, scale) }"""


@pytest.mark.parametrize(
    ("pattern", "found"),
    {
        "layer_norm(_)": ["n"],
        "linear(_)": ["q0"],
        "rotary_embedding(_)": ["q"],
        "attention(_, _, _)": ["context"],
        "residual(_)": ["h"],
        "rms_norm(_)": ["n2"],
        "gelu(_)": ["gelu"],
        "gelu_tanh(_)": [],
        "silu(_)": ["silu"],
        "hardswish(_)": ["swish"],
        "squeeze_excite(_)": ["y"],
    }.items(),
)
def test_patterns(query, save_model, pattern, found):
    model = save_model(with_weights(LAYERS, W=(4, 4), K=(4, 4, 1)))
    assert query(model, f"INCLUDE 'std:patterns'; MATCH y = {pattern} RETURN y.name") == [
        [name] for name in found
    ]


def test_residual_blocks_of_a_real_network(query, light_zoo):
    text = "INCLUDE 'std:patterns'; MATCH residual(_) RETURN count(*)"
    assert query(light_zoo / "light_resnet50.onnx", text) == [[16]]


def test_an_optional_root_inside_an_alternative_counts_once(query, example_zoo):
    text = "INCLUDE 'std:patterns'; MATCH y = layer_norm(_) RETURN y.name"
    assert query(example_zoo / "feed_forward.onnxtxt", text) == [["normed"]]


def test_simplify_keeps_weights_that_differ_late_or_that_an_annotation_names(apply):
    text = "g (float[400] x) => (float[400] y) { a = Add(x, A) b = Mul(a, B) y = Sub(b, C) }"
    model = with_weights(text, scale=())
    for name, last in {"A": 2, "B": 3, "C": 2}.items():
        value = np.float32([*range(399), last])
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    annotation = model.graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    _, after = apply("simplify", model)
    assert names(after.graph.initializer) == ["scale", "A", "B"]


@pytest.mark.parametrize(("scale", "folded"), [(3, True), (300, False)])
def test_a_batch_norm_stays_if_half_precision_weights_would_overflow(apply, scale, folded):
    model = f"""g (float16[1,1,2,2] x) => (float16[1,1,2,2] y)
      <float[1,1,1,1] weight = {{1}}, float[1] scale = {{{scale}}}, float[1] zero = {{0}}> {{
      w = Cast<to=10>(weight) s = Cast<to=10>(scale) z = Cast<to=10>(zero)
      c = Conv(x, w) y = BatchNormalization(c, s, z, z, z) }}"""
    assert ("BatchNormalization" not in operators(apply("simplify", model)[1])) == folded
