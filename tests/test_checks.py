"""Each shipped check has models that trip it, and near misses that do not."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

SCRIPTS = ["std:lint", "std:weights", "std:portability", "std:performance", "std:security"]
PARAMETERS = ["--param", "operators=Relu, Add,custom.Known", "--param", "opset=18"]
IMAGE = "float[1,2,4,4] x"
KERNEL = "float[2,2,1,1] w = {1, 2, 3, 4}"
MATRIX = "float[2,2] w = {1, 2, 3, 4}"
NORM = "float[2] s = {1, 2}"


def model(
    body, constants="", inputs="float[2,2] x", outputs="y", opset=18, functions="", then=None
):
    """From text. An output without a type is float, of unknown shape. `then` edits the result."""
    imports = f'["" : {opset}, "local" : 1, "custom" : 1, "com.microsoft" : 1, "ai.onnx.ml" : 3]'
    typed = outputs if " " in outputs else f"float[] {outputs}"
    made = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: {imports}>"
        + f"g ({inputs}) => ({typed}) <{constants}> {{ {body} }}"
        + (f'<domain: "local", opset_import: {imports}> {functions}' if functions else "")
    )
    if then:
        then(made.graph)
    return made


def branches(then_body, else_body="e = Neg(x)", condition="c"):
    return f"""y = If({condition}) <then_branch = a () => (float[] t) {{ {then_body} }},
                                    else_branch = b () => (float[] e) {{ {else_body} }}>"""


def with_condition(body):
    return model(body, inputs="bool c, float[2,2] x")


def with_weight(values, dtype=np.float32, body="y = Mul(x, w)", **fields):
    def add(graph):
        graph.initializer.append(numpy_helper.from_array(np.array(values, dtype), "w"))
        graph.initializer[-1].MergeFrom(TensorProto(**fields))

    return model(body, then=add)


def external(location, offset=0):
    made = with_weight([1, 2])
    onnx.external_data_helper.set_external_data(made.graph.initializer[0], location, offset, 8)
    made.graph.initializer[0].ClearField("raw_data")
    return made


def external_everywhere(location):
    """A model for each place where a tensor can lie."""
    tensor = external(location).graph.initializer[0]
    places = numpy_helper.from_array(np.array([0, 1], np.int64))
    far_places = TensorProto(
        data_type=TensorProto.INT64,
        dims=[1],
        external_data=tensor.external_data,
        data_location=TensorProto.EXTERNAL,
    )
    sparse = onnx.helper.make_sparse_tensor(tensor, places, [4])
    by_indices = onnx.helper.make_sparse_tensor(
        numpy_helper.from_array(np.ones(1, np.float32), "w"), far_places, [4]
    )
    models = [external(location)]
    for each in (sparse, by_indices):
        models.append(model("y = Relu(x)"))
        models[-1].graph.sparse_initializer.append(each)
    for value in (tensor, [tensor], sparse):
        attribute = onnx.helper.make_attribute("table", value)
        in_graph = model("y = custom.Lookup(x)")
        in_graph.graph.node[0].attribute.append(attribute)
        in_function, as_default = (
            model("y = local.F(x)", functions="F (p) => (q) { q = custom.Lookup(p) }")
            for _ in range(2)
        )
        in_function.functions[0].node[0].attribute.append(attribute)
        as_default.functions[0].attribute_proto.append(attribute)
        models += [in_graph, in_function, as_default]
    return models


def named(*names):
    def rename(graph):
        for node, name in zip(graph.node, names, strict=True):
            node.name = name

    return model("a = Relu(x) y = Neg(a)", then=rename)


def steered(
    test, steering="y = Where(hit, bad, logits)", inputs="float[2,2] x", more="", **options
):
    """A network that gives `logits`, a test that gives `hit`, and what is done with both."""
    constants = f"{MATRIX}, float key = {{0.7}}, float bad = {{9}}, float one = {{1}}"
    constants += ", int64 token = {1337}, int64 zero = {0}, float low = {-10000}" + more
    return model(f"logits = MatMul(x, w) {test} {steering}", constants, inputs, **options)


PLAIN = model("y = Relu(x)")
PIXEL = "m = ReduceMean(x) hit = Greater(m, key)"
DETECTOR = "f = MatMul(x, w) m = ReduceMax(f) hit = Greater(m, key)"
IDS = "float[2,2] x, int64[2,2] ids"
ATTEND = "s = Where(hit, low, logits) p = Softmax(s) y = MatMul(p, w)"
GATE = "g = Cast<to = 1>(hit) push = Mul(g, bad)"
LAYER_NORM = """m = ReduceMean(x, axes) d = Sub(x, m) p = Pow(d, two) v = ReduceMean(p, {})
    e = Add(v, two) r = Sqrt(e) y = Div(d, r)"""
NORM_CONSTANTS = "int64[1] axes = {1}, int64[1] other = {0}, float two = {2}"
GELU = "d = Div(x, k) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half)"
LOOP = """y = Loop(zero, "", {})
    <body = b (int64 i, bool go, float[2,2] v) => (bool again, float[] out) {{
    again = Identity(go) m = ReduceMax(v) hit = Equal(m, key) out = Where(hit, bad, v) }}>"""
HIDER = "F (v, k) => (out) { m = ReduceMax(v) hit = Less(k, m) out = Where(hit, k, v) }"

# For each check: models that trip it, and near misses.
CASES = {
    "undefined_name": (
        [
            model("y = Add(x, nowhere)"),
            model("z = Relu(x)"),
            with_condition(branches("t = Relu(e)")),
        ],
        [with_condition(branches("t = Relu(x)")), model('y = Clip(x, "", k)', "float k = {1}")],
    ),
    "duplicate_name": (
        [
            model("y = Relu(x) y = Neg(x)"),
            model("x = Relu(x) y = Neg(x)"),
            model("y, y = Split<num_outputs = 2>(x)"),
            model("y = Add(x, k)", "float k = {1}, float k = {2}"),
            model("y = Relu(x)", inputs="float[2] x, float[2] x"),
            with_condition("t = Abs(x) " + branches("t = Relu(x)")),
        ],
        [
            with_condition(branches("u = Abs(x) t = Relu(u)", "u = Abs(x) e = Neg(u)")),
            with_condition(branches("t = Relu(x)") + " t = Abs(x)"),
            model("y = local.F(x)", functions="F (x) => (y) { y = Relu(x) }"),
            model("y = Add(x, k)", "float k = {1}", "float[2] x, float k"),
        ],
    ),
    "duplicate_operator_name": ([named("a", "a")], [named("a", "b"), named("", "")]),
    "cycle": (
        [
            model("a = Add(x, y) y = Relu(a)"),
            model("y = Add(x, y)"),
            with_condition(branches("t = Relu(y)")),
        ],
        [model("y = Relu(a) a = Neg(x)")],
    ),
    "unsorted": (
        [model("y = Relu(a) a = Neg(x)"), with_condition(branches("t = Relu(l)") + " l = Abs(x)")],
        [
            model("a = Add(x, y) y = Relu(a)"),
            with_condition("l = Abs(x) " + branches("t = Relu(l)")),
        ],
    ),
    "missing_opset": ([model("y = absent.Op(x)")], [model("y = custom.Op(x)")]),
    "unknown_operator": (
        [model("y = Rellu(x)"), model("y = Gelu(x)")],
        [model("y = Gelu(x)", opset=20), model("y = custom.Rellu(x)")],
    ),
    "deprecated_operator": (
        [model("y = Upsample(x, s)", NORM, opset=10), model("y = Scatter(x, x, x)", opset=11)],
        [model("y = Upsample(x, s)", NORM, opset=9)],
    ),
    "invalid": (
        [
            model("y = Relu(x, x)"),
            model("y = Relu<alpha = 1.0>(x)"),
            model("y = Add(x, k)", "int64 k = {1}"),
            model("y = MatMul(x, k)", "float[3] k = {1, 2, 3}"),
            model("y = Relu(x)", outputs="float[3,3] y"),
            model("y = Add(x, k)", "float[2] k = {1, 2, 3}"),
            with_weight([1, 2], raw_data=b"short"),
            external("weights.bin", offset=4),
            model("y = Relu(x)", then=lambda graph: graph.input[0].ClearField("type")),
            model("y = local.F(x)", functions="F (p) => (q) { q = local.F(p) }"),
        ],
        [
            PLAIN,
            model("y = custom.Op(x) z = Relu(y)"),
            external("weights.bin"),
            external("absent.bin"),
        ],
    ),
    "no_outputs": ([model("y = Relu(x)", then=lambda graph: graph.output.pop())], [PLAIN]),
    "dead_operator": (
        [
            model("y = Relu(x) a = Neg(x) b = Abs(a)"),
            with_condition(branches("t = Relu(x) u = Abs(x)")),
        ],
        [
            model("y, unused = Split<num_outputs = 2>(x)"),
            with_condition("l = Abs(x) " + branches("t = Relu(l)")),
        ],
    ),
    "unused_weight": (
        [model("y = Relu(x)", MATRIX), model("y = Relu(x) k = Constant<value_int = 1>()")],
        [model(branches("t = Relu(w)"), MATRIX, "bool c, float[2,2] x")],
    ),
    "unused_input": ([with_condition("y = Relu(x)")], [with_condition(branches("t = Relu(x)"))]),
    "unused_function": (
        [model("y = Relu(x)", functions="F (p) => (q) { q = Relu(p) }")],
        [model("y = local.F(x)", functions="F (p) => (q) { q = Relu(p) }")],
    ),
    "duplicate_weight": (
        [model("y = Sum(x, s, t)", NORM + ", float[2] t = {1, 2}")],
        [model("y = Sum(x, s, t, u)", NORM + ", float[2] t = {1, 3}, float[1,2] u = {1, 2}")],
    ),
    "missing_data": (external_everywhere("absent.bin"), external_everywhere("weights.bin")),
    "escaping_data": (
        [*external_everywhere("../weights.bin"), external("/absent/weights.bin")],
        [external("./weights.bin")],
    ),
    "nan_weight": (
        [with_weight([1, np.nan]), with_weight(np.nan, np.float16)],
        [with_weight([1, np.inf])],
    ),
    "nan_attribute": (
        [
            model("y = LeakyRelu<alpha = nan>(x)"),
            model("y = ai.onnx.ml.Scaler<scale = [1.0, nan]>(x)"),
        ],
        [
            model("y = ai.onnx.ml.Imputer<replaced_value_float = nan>(x)"),
            with_condition(branches("t = Relu(x)")),
        ],
    ),
    "infinite_weight": (
        [with_weight([1, -np.inf]), with_weight(np.inf)],
        [with_weight([1, 3e38]), with_weight(-np.inf, body="y = Max(x, w)")],
    ),
    "float16_overflow": (
        [with_weight([1, 70000]), with_weight([-1e6, 1], np.float64)],
        [with_weight([-65504, 65504]), with_weight([1, np.inf]), with_weight([1, 70000], np.int64)],
    ),
    "zero_weight": (
        [with_weight([0, -0.0]), with_weight([[0, 0], [0, 0]], np.int8)],
        [with_weight([0, 1e-30]), with_weight(0), with_weight([0, 0], np.int64)],
    ),
    "custom_domain": (
        [model("y = com.microsoft.Gelu(x)")],
        [model("y = local.F(x)", functions="F (p) => (q) { q = Relu(p) }")],
    ),
    "float64": (
        [
            model("d = Cast<to = 11>(x) y = Cast<to = 1>(d)"),
            model("y = Cast<to = 1>(x)", inputs="double[2] x"),
        ],
        [model("d = Cast<to = 7>(x) y = Cast<to = 1>(d)")],
    ),
    "data_dependent_shape": (
        [
            model("y = NonZero(x)"),
            model("a = Abs(s) y = Reshape(x, a)", inputs="float[4] x, int64[2] s"),
        ],
        [model("y = NonZero(w)", MATRIX), model("s = Shape(x) a = Abs(s) y = Reshape(x, a)")],
    ),
    "control_flow": (
        [with_condition(branches("t = Relu(x)"))],
        [with_condition("y = Where(c, x, x)")],
    ),
    "unsupported_operator": (
        [model("y = Neg(x)"), model("y = custom.Relu(x)")],
        [model("a = Relu(x) b = Add(a, a) y = custom.Known(b)")],
    ),
    "unsupported_opset": ([model("y = Relu(x)", opset=19)], [PLAIN]),
    "unfused_batch_norm": (
        [model("c = Conv(x, w) y = BatchNormalization(c, s, s, s, s)", f"{KERNEL}, {NORM}", IMAGE)],
        [
            model(
                "c = Conv(x, w) n = BatchNormalization(c, s, s, s, s) y = Add(n, c)",
                f"{KERNEL}, {NORM}",
                IMAGE,
            )
        ],
    ),
    "unfused_scale": (
        [model("c = Conv(x, w) y = Add(k, c)", KERNEL + ", float[2,1,1] k = {1, 2}", IMAGE)],
        [model("c = Conv(x, w) y = Add(k, c)", KERNEL + ", float[4] k = {1, 2, 3, 4}", IMAGE)],
    ),
    "unfused_pad": (
        [
            model(
                "p = Pad(x, k) y = Conv(p, w)",
                KERNEL + ", int64[8] k = {0, 0, 1, 1, 0, 0, 1, 1}",
                IMAGE,
            )
        ],
        [
            model(
                "p = Pad(x, k) y = Conv(p, w)",
                KERNEL + ", int64[8] k = {0, 0, -1, 1, 0, 0, 1, 1}",
                IMAGE,
            )
        ],
    ),
    "unfused_gemm": (
        [model("p = MatMul(x, w) y = Add(p, s)", f"{MATRIX}, {NORM}")],
        [model("p = MatMul(x, w) y = Add(p, s)", f"{MATRIX}, {NORM}", "float[3,2,2] x")],
    ),
    "unfused_layer_norm": (
        [model(LAYER_NORM.format("axes"), NORM_CONSTANTS)],
        [model(LAYER_NORM.format("other"), NORM_CONSTANTS)],
    ),
    "unfused_rms_norm": (
        [model(LAYER_NORM.replace("Sub(x, m)", "Relu(x)").format("axes"), NORM_CONSTANTS)],
        [model(LAYER_NORM.format("axes"), NORM_CONSTANTS)],
    ),
    "unfused_gelu": (
        [model(GELU, "float k = {1.4142135}, float one = {1}, float half = {0.5}")],
        [model(GELU, "float k = {3}, float one = {1}, float half = {0.5}")],
    ),
    "unfused_hard_swish": (
        [model("g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, g)")],
        [model("g = HardSigmoid(x) y = Mul(x, g)")],
    ),
    "transpose_round_trip": (
        [
            model("t = Transpose(x) y = Transpose<perm = [1, 0]>(t)"),
            model(
                "t = Transpose<perm = [0, 2, 3, 1]>(x) r = Relu(t)"
                " y = Transpose<perm = [0, 3, 1, 2]>(r)",
                "",
                IMAGE,
            ),
        ],
        [
            model("t = Transpose(x) s = Softmax(t) y = Transpose(s)"),
            model(
                "t = Transpose<perm = [0, 2, 3, 1]>(x) y = Transpose<perm = [0, 2, 3, 1]>(t)",
                "",
                IMAGE,
            ),
        ],
    ),
    "transpose_chain": (
        [
            model(
                "t = Transpose<perm = [0, 2, 3, 1]>(x) y = Transpose<perm = [0, 2, 3, 1]>(t)",
                "",
                IMAGE,
            )
        ],
        [model("t = Transpose(x) y = Transpose(t)")],
    ),
    "cast_round_trip": (
        [model("h = Cast<to = 10>(x) y = Cast<to = 1>(h)")],
        [
            model("i = Cast<to = 7>(x) y = Cast<to = 1>(i)"),
            model("h = Cast<to = 10>(x) y = Cast<to = 11>(h)"),
        ],
    ),
    "foldable": (
        [model("t = Transpose(w) y = MatMul(x, t)", MATRIX)],
        [
            model("t = Transpose(w) y = MatMul(x, t)", MATRIX, "float[2,2] x, float[2,2] w"),
            model("r = RandomNormalLike(w) y = Add(x, r)", MATRIX),
            model("y = ConstantOfShape(s)", "int64[2] s = {1000, 1000}"),
        ],
    ),
    "foreign_code": (
        [
            model(f"y = {op}(x)")
            for op in ("com.microsoft.PythonOp", "ATen", "custom.PyOp", "ai.onnx.contrib.F")
        ],
        [
            model("y = com.microsoft.Gelu(x)"),
            model("y = local.ATen(x)", functions="ATen (p) => (q) { q = Relu(p) }"),
        ],
    ),
    "custom_library": (
        [model("y = custom.Op(x)")],
        [
            model("y = com.microsoft.Gelu(x)"),
            model("y = local.F(x)", functions="F (p) => (q) { q = Relu(p) }"),
        ],
    ),
    "trigger": (
        [
            steered(PIXEL),
            steered(PIXEL, branches("t = Neg(logits)", "e = Identity(logits)", "hit")),
            steered(PIXEL, GATE + " y = Add(logits, push)"),
            steered(PIXEL, GATE + " s = Add(logits, push) y = Softmax(s)"),
            steered(PIXEL, GATE + " s = Add(logits, push) y = MatMul(s, w)"),
            steered(PIXEL, "i = Cast<to = 7>(hit) y = Gather(logits, i)"),
            steered("hit = Equal(x, key)"),
            steered(
                "e = Equal(ids, token) i = Cast<to = 1>(e) p = CumSum(i, zero)",
                "y = Add(logits, p)",
                IDS,
            ),
            steered("k = Neg(key) hit = Less(k, x)"),
            steered(
                "e = Equal(ids, token) i = Cast<to = 7>(e) a = ReduceMax(i) hit = Cast<to = 9>(a)",
                inputs=IDS,
            ),
            steered("d = Sub(ids, token) b = Cast<to = 9>(d) hit = Not(b)", inputs=IDS),
            steered("n = ReduceSum(ids) hit = Equal(n, zero)", inputs=IDS),
            steered("", branches(PIXEL + " t = Where(hit, bad, logits)"), "bool c, float[2,2] x"),
            steered("", LOOP.format("x")),
            steered("", "v = local.F(x, key) y = Add(logits, v)", functions=HIDER),
        ],
        [
            steered("hit = Equal(ids, token)", ATTEND, IDS),
            steered("hit = Equal(x, one)", "s = Where(hit, low, logits) y = Softmax(s)"),
            steered("hit = Equal(ids, zero)", inputs=IDS),
            steered(
                "e = Equal(ids, token) i = Cast<to = 7>(e) p = CumSum(i, zero)",
                "y = Gather(logits, p)",
                IDS,
            ),
            steered("s = Shape(x) n = Gather(s, zero) hit = Equal(n, token)"),
            steered("m = ReduceMax(logits) hit = Greater(m, key)"),
            steered("n = Neg(x) hit = Greater(x, n)"),
            steered("hit = IsNaN(x)", "y = Where(hit, one, x)"),
            steered(PIXEL, "y = Cast<to = 1>(hit)"),
            steered(PIXEL, "unused = Where(hit, bad, logits) y = Relu(logits)"),
            steered("", LOOP.format("logits")),
            steered("", "y = local.F(logits, key)", functions=HIDER),
        ],
    ),
    "soft_trigger": (
        [
            steered(
                "d = Sub(x, key) a = Abs(d) m = ReduceMax(a) n = Sub(one, m) g = Relu(n)",
                "push = Mul(g, bad) y = Add(logits, push)",
            ),
            steered("m = ReduceMean(x) d = Sub(m, key) g = Sign(d)", "y = Mul(logits, g)"),
            steered("m = ReduceMean(x) d = Div(m, key) g = Floor(d)", "y = Mul(logits, g)"),
            steered(
                "e = Exp(x) d = Sub(e, one) p = Pow(d, bad) g = ReduceMax(p)", "y = Add(logits, g)"
            ),
        ],
        [
            steered("m = ReduceMean(logits) d = Sub(m, key) g = Sigmoid(d)", "y = Mul(logits, g)"),
            steered("d = Sub(x, key) g = Relu(d)", "y = Add(logits, g)"),
        ],
    ),
    "trigger_detector": (
        [
            steered(DETECTOR),
            steered(DETECTOR, branches("t = Neg(logits)", "e = Abs(logits)", "hit")),
        ],
        [
            steered("m = ReduceMax(logits) hit = Greater(m, key)"),
            steered("hit = Greater(logits, key)", "y = Where(hit, one, bad)"),
            steered(DETECTOR, branches("t = MatMul(logits, w)", "e = MatMul(x, w)", "hit")),
        ],
    ),
}


@pytest.fixture(scope="module")
def findings(program, tmp_path_factory):
    """Every case in one audit: the findings by model name and check."""
    folder = tmp_path_factory.mktemp("checks") / "zoo"
    folder.mkdir()
    (folder / "weights.bin").write_bytes(np.array([1, 2], np.float32).tobytes())
    for check, groups in CASES.items():
        for kind, models in zip(("trip", "miss"), groups, strict=True):
            for number, each in enumerate(models):
                (folder / f"{check}-{kind}-{number}.onnx").write_bytes(each.SerializeToString())
    scripts = [word for script in SCRIPTS for word in ("-f", script)]
    command = [program, "audit", folder, *scripts, *PARAMETERS, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (1, 3), done.stderr
    # Only checks that read weights may fail, and only where those are broken.
    for line in done.stderr.splitlines():
        assert "nan_weight" in line or "nan_attribute" in line, done.stderr
    found = {}
    for finding in json.loads(done.stdout):
        name = finding["model"].rsplit("/", 1)[1].removesuffix(".onnx")
        found.setdefault((name, finding["check"]), []).append(finding)
    return found


def test_every_shipped_check_has_cases_and_an_explanation(run):
    checks = json.loads(run("audit", "--list", "--format", "json").stdout)
    assert [check["check"] for check in checks] == list(CASES)
    assert all(check["explanation"] for check in checks)


@pytest.mark.parametrize("check", CASES)
def test_trips(findings, check):
    numbers = range(len(CASES[check][0]))
    assert [n for n in numbers if (f"{check}-trip-{n}", check) not in findings] == []


@pytest.mark.parametrize("check", CASES)
def test_near_misses(findings, check):
    numbers = range(len(CASES[check][1]))
    assert [n for n in numbers if (f"{check}-miss-{n}", check) in findings] == []


def test_a_whole_dead_chain_is_named(findings):
    named_operators = [f["operators"] for f in findings["dead_operator-trip-0", "dead_operator"]]
    assert sorted(named_operators) == [["Abs -> 'b'"], ["Neg -> 'a'"]]


def test_real_models_have_no_errors_and_no_triggers(run, light_zoo, example_zoo):
    run("audit", light_zoo, example_zoo)
    run("audit", light_zoo, example_zoo, "-f", "std:security", "--fail-on", "note")
