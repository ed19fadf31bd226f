"""`onnxql rewrite --verify`."""

import json

import numpy as np
import pytest
from onnx import numpy_helper

RELU = "g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }"
RIGHT = "MATCH y = Relu(x) REPLACE y WITH Max(x, 0)"
WRONG = "MATCH y = Relu(x) REPLACE y WITH LeakyRelu(x) {alpha: 0.01}"


@pytest.fixture
def verify(run, save_model, tmp_path):
    """Gives the verification of one model, and checks that only one that passes is written."""

    def verification(model, script, *options):
        output = tmp_path / "out.onnx"
        output.unlink(missing_ok=True)
        arguments = ["-e", script, "-o", output, "--verify", "--format", "json", *options]
        done = run("rewrite", save_model(model), *arguments, status=None)
        [report] = json.loads(done.stdout)
        assert report["verification"], report["error"]
        passed = report["verification"]["verdict"] == "passed"
        assert (done.returncode, output.exists()) == ((0, True) if passed else (3, False))
        return report["verification"]

    return verification


@pytest.mark.parametrize("dtype", ["float", "double", "float16"])
def test_right_passes_and_wrong_does_not(verify, dtype):
    model = RELU.replace("float", dtype)
    assert verify(model, RIGHT)["outputs"] == [{"name": "y", "absolute": 0, "relative": 0}]
    assert (
        verify(model, "MATCH y = Relu(x) REPLACE y WITH Max(x, Mul(x, 0.1))")["verdict"]
        == "different"
    )


def test_the_largest_difference_of_each_output(verify):
    model = "g (float[4] x) => (float[4] y, float[4] z) { y = Relu(x) z = Neg(x) }"
    found = verify(model, "MATCH y = Neg(_) INSERT Add(y, 0.5) AFTER y")
    assert "the output 'z' differs" in found["reason"]
    assert [each["absolute"] for each in found["outputs"]] == pytest.approx([0, 0.5], abs=1e-6)


@pytest.mark.parametrize("hiding", ["y = Mul(r, tiny)", "y = Sign(r)"])
def test_a_fault_that_the_outputs_hide(verify, hiding):
    model = f"""g (float[8] x) => (float[8] y)
        <float tiny = {{0}}> {{ r = Relu(x) {hiding} }}"""
    script = "MATCH y = Relu(x) REPLACE y WITH Mul(Relu(x), 1.01)"
    assert "the tensor 'r' differs" in verify(model, script)["reason"]
    assert verify(model, script, "--outputs-only")["verdict"] == "passed"


def test_a_tensor_that_a_later_edit_makes_up_for(verify):
    model = """g (float[8] x) => (float[8] y) <float a = {2}, float b = {3}>
        { m = Mul(x, a) r = Relu(m) y = Div(r, b) }"""
    moved = "MATCH Div(Relu(Mul(_, a:Const)), b:Const) SET a.value = 4.0, b.value = 6.0"
    assert verify(model, moved)["verdict"] == "passed"
    assert verify(model, moved.replace("6.0", "6.1"))["verdict"] == "different"


def test_a_wrong_rewrite_in_a_branch_that_chance_might_not_take(verify):
    model = """g (float[4] x, bool c) => (float[4] y) {
        y = If(c) <then_branch = t () => (float[4] a) { a = Relu(x) },
                   else_branch = e () => (float[4] b) { b = Neg(x) }> }"""
    assert verify(model, RIGHT)["verdict"] == "passed"
    assert verify(model, WRONG)["verdict"] == "different"
    assert verify(model, "MATCH (n:Neg) SET n.op = 'Tanh'")["verdict"] == "different"


def test_a_fault_that_only_large_values_show(verify):
    assert verify(RELU, "MATCH y = Relu(x) REPLACE y WITH Clip(x, 0, 6)")["verdict"] == "different"


@pytest.mark.parametrize("mask", [-1e4, -1e9, 1e9, -3e38])
def test_a_mask_hides_no_fault(verify, mask):
    model = f"""g (float[4] x) => (float[4] y)
        <float[4] mask = {{0, 0, 0, {mask:.1f}}}> {{ y = Add(x, mask) }}"""
    script = "MATCH y = Add(x, m:Const) REPLACE y WITH Add(Mul(x, {}), m)"
    assert verify(model, script.format(1.0000001))["verdict"] == "passed"
    assert verify(model, script.format(1.01))["verdict"] == "different"


def test_options_choose_the_inputs(verify, tmp_path):
    assert verify(RELU, WRONG, "--range", "x=0..5")["verdict"] == "passed"
    assert verify(RELU, WRONG, "--tolerance", 1)["verdict"] == "passed"
    one_row = "MATCH y = Relu(_) INSERT ReduceMax(y) {axes: [0]} AFTER y"
    assert verify(RELU, one_row, "--dim", "N=1")["verdict"] == "passed"
    assert "[3, 4] became [1, 4]" in verify(RELU, one_row, "--shape", "x=3,4")["reason"]
    assert "no input or dimension 'M'" in verify(RELU, RIGHT, "--dim", "M=1")["reason"]
    first, again, other = (verify(RELU, WRONG, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other

    values = np.array([[1, 2, -300, 4]], np.float32)
    np.save(tmp_path / "x.npy", values.astype(np.float64))
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(values).SerializeToString())
    for name in ("x.npy", "x.pb"):
        assert verify(RELU, WRONG, "--input", f"x={name}")["outputs"][0][
            "absolute"
        ] == pytest.approx(3)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (
            """<ir_version: 10, opset_import: ["" : 18, "mine" : 1]>
            g (float[4] x) => (float[4] y) { r = Relu(x) y = mine.Op(r) }""",
            "the original does not load",
        ),
        ("g (float[4] x) => (float[4] y) { r = Relu(x) z = Sub(r, r) y = Div(z, z) }", "only NaN"),
        (
            "g (float[N] x) => (float[77] y) <int64[1] s = {77}> { r = Relu(x) y = Reshape(r, s) }",
            "the original does not run",
        ),
    ],
)
def test_no_evidence_is_never_a_pass(verify, model, reason):
    found = verify(model, RIGHT)
    assert found["verdict"] == "not verified"
    assert reason in found["reason"]


def test_a_result_that_does_not_run(verify):
    found = verify(RELU, "MATCH y = Relu(x) REPLACE y WITH mine.Op(x)")
    assert "the result does not load" in found["reason"]


def test_random_operators_are_seeded(verify):
    model = "g (float[4] x) => (float[4] y) { n = RandomNormalLike(x) s = Add(x, n) y = Relu(s) }"
    assert verify(model, RIGHT)["verdict"] == "passed"
    assert verify(model, WRONG)["verdict"] == "different"


def test_indices_sequences_and_strings(verify):
    model = """g (int64[B,S] ids, string[2] words) => (seq(float[B,S]) y, string[2] same)
        <float[3] table = {-1, 2, -3}>
        { e = Gather(table, ids) r = Relu(e) y = SequenceConstruct(r, e) same = Identity(words) }"""
    assert verify(model, RIGHT)["verdict"] == "passed"
    assert verify(model, WRONG, "--outputs-only")["verdict"] == "different"


def test_a_real_architecture(run, light_zoo):
    path = light_zoo / "light_squeezenet.onnx"
    right = "MATCH y = Relu(x) REPLACE y WITH Mul(Add(x, Abs(x)), 0.5)"
    assert "verified" in run("rewrite", path, "-e", right, "--dry-run", "--verify").stdout
    wrong = "MATCH y = Relu(Conv(i:Input, ...)) INSERT Mul(y, 1.001) AFTER y"
    assert "differs" in run("rewrite", path, "-e", wrong, "--dry-run", "--verify", status=3).stderr


CHAOTIC = """g (float[64] x) => (float[64] y) <float k = {1e6}> {
  a = Softsign(x) b = Mul(a, k) y = Sin(b) }"""


def test_rounding_that_the_original_amplifies_is_no_fault(verify):
    respelled = "MATCH y = Softsign(x) REPLACE y WITH Div(x, Add(Abs(x), 1))"
    found = verify(CHAOTIC, respelled)
    assert found["outputs"][0]["relative"] > 1e-3
    assert found["verdict"] == "passed"
    assert "rounding that the model amplifies" in found["reason"]
    wrong = verify(CHAOTIC, respelled.replace("1)", "1.01)"))
    assert "the tensor 'a' differs" in wrong["reason"]


def test_a_tiny_change_with_a_large_effect_is_a_fault_in_a_stable_model(verify):
    model = """g (float[64] x) => (float[64] y) <float tiny = {1e-9}> {
      r = Relu(x) safe = Add(r, tiny) y = Log(safe) }"""
    assert verify(model, "MATCH y = Add(x, :Const) REPLACE y WITH x")["verdict"] == "different"


def test_a_step_in_every_pixel_is_no_rounding(verify):
    model = """g (float[3,512,512] x) => (uint8[3,512,512] y) <float k = {250}> {
      a = Abs(x) m = Mul(a, k) y = Cast<to=2>(m) }"""
    found = verify(model, "MATCH y = c:Cast(m) REPLACE y WITH c(Add(m, 1))")
    assert found["verdict"] == "different"
