"""onnxql diff."""

import json
import random

import numpy as np
import onnx
import pytest

BASE = """g (float[2, 2] x) => (float[2, 2] y) <float[2] w = {1, 2}> {
    a = Add(x, w)  b = LeakyRelu(a)  c = Sub(b, x)  y = Softmax(c) }"""


@pytest.fixture
def diff(run, save_model):
    def compare(before, after, *options, status=1):
        paths = save_model(before, "a.onnx"), save_model(after, "b.onnx")
        return run("diff", *paths, *options, status=status).stdout

    return compare


def disguised(model, seed):
    """With other inner names, and its nodes in another order."""
    kept = {port.name for port in [*model.graph.input, *model.graph.output]} | {""}
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for node in copy.graph.node:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [name if name in kept else name[::-1] + "_" for name in names]
    for tensor in copy.graph.initializer:
        tensor.name = tensor.name if tensor.name in kept else tensor.name[::-1] + "_"
    nodes = list(copy.graph.node)
    random.Random(seed).shuffle(nodes)
    copy.graph.ClearField("node")
    copy.graph.node.extend(nodes)
    return copy


def test_spelling_does_not_count(diff):
    other = """g (float[2, 2] x) => (float[2, 2] y) { k = Constant <value = float[2] {1, 2}> ()
        p = Add(k, x)  q = LeakyRelu <alpha = 0.01> (p)
        r = Sub(q, x)  y = Softmax <axis = -1> (r) }"""
    assert diff(BASE, other, status=0) == "No differences in 4 operators.\n"


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("LeakyRelu(a)", "LeakyRelu <alpha = 0.5> (a)", ["~ LeakyRelu", "alpha: 0.01 -> 0.5"]),
        ("LeakyRelu(a)", "Tanh(a)", ["- LeakyRelu", "+ Tanh"]),
        ("y = Softmax(c)", "d = Neg(c) y = Softmax(d)", ["+ Neg"]),
        ("Sub(b, x)", "Sub(x, b)", ["~ Sub", "input A:", "input B:"]),
        ("{1, 2}", "{1, 3}", ["~ Add", "input B: [1.0, 2.0] -> [1.0, 3.0]"]),
        ("float[2, 2] x", "float[n, 2] x", ["~ Input 'x'", "type: float[2,2] -> float[n,2]"]),
        ("2] y)", "2] y, float[2, 2] b)", ["+ Output 'b'"]),
    ],
)
def test_one_change_is_told_once(diff, old, new, lines):
    printed = diff(BASE, BASE.replace(old, new)).splitlines()[:-1]
    assert len(printed) == len(lines), printed
    assert all(
        line.strip().startswith(start) for line, start in zip(printed, lines, strict=True)
    ), printed


def test_a_default_that_changed_with_the_opset(diff):
    text = diff('<ir_version: 7, opset_import: ["" : 11]>' + BASE, BASE)
    assert "~ opset ai.onnx 11 -> 18" in text and "axis: 1 -> -1" in text


def test_a_change_in_a_body(diff, example_zoo):
    text = (example_zoo / "early_exit.onnxtxt").read_text()
    found = json.loads(diff(text, text.replace("Sigmoid(", "Tanh("), "--format", "json"))
    assert found["operators"] == {"added": 1, "removed": 1, "changed": 0, "same": 10}


def test_weights(diff):
    def with_weights(values):
        model = onnx.parser.parse_model(
            '<ir_version: 10, opset_import: ["" : 18]>'
            " g (float[999] x) => (float[999] y) { y = Add(x, w) }"
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
        return model

    values = np.zeros(999, np.float32)
    before = with_weights(values)
    values[[5, 700]] = 0.25, -0.5
    assert "2 of 999 elements differ, by at most 0.5" in diff(before, with_weights(values))
    diff(before, with_weights(values), "--no-weights", status=0)


@pytest.mark.parametrize("name", ["resnet50", "inception_v2", "densenet121", "shufflenet"])
def test_real_architectures(diff, light_zoo, name):
    model = onnx.load(light_zoo / f"light_{name}.onnx")
    diff(model, disguised(model, 1), status=0)
    changed = disguised(model, 2)
    for node in [node for node in changed.graph.node if node.op_type == "Relu"][:3]:
        node.op_type = "Tanh"
    counts = json.loads(diff(model, changed, "--format", "json"))["operators"]
    assert (counts["added"], counts["removed"], counts["changed"]) == (3, 3, 0)


def test_wrong_sources(run, example_zoo, tmp_path):
    model = example_zoo / "silu_block.onnxtxt"
    assert "holds 3 models" in run("diff", example_zoo, model, status=2).stderr
    (tmp_path / "empty.onnx").touch()
    assert "empty.onnx" in run("diff", model, "empty.onnx", status=3).stderr
