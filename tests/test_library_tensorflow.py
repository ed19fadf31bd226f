"""std:tensorflow on what tf2onnx reads from real models. tensorflow_graphs.py wrote the files."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from library_support import operators

GRAPHS = Path(__file__).resolve().parent / "library" / "tensorflow"


@pytest.fixture
def cleaned(run, tmp_path):
    def clean(path):
        run("rewrite", path, "-f", "std:tensorflow", "-o", "out.onnx")
        return onnx.load(tmp_path / "out.onnx")

    return clean


def settings(model, op):
    """For each such operator, its attributes, and its constant inputs by slot."""
    constants = {
        each.name: onnx.numpy_helper.to_array(each).tolist() for each in model.graph.initializer
    }
    return [
        {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        | {slot: constants.get(name) for slot, name in enumerate(node.input)}
        for node in model.graph.node
        if node.op_type == op
    ]


@pytest.mark.parametrize(
    ("name", "left", "op", "key", "values"),
    [
        ("activations", "LeakyRelu ThresholdedRelu", "LeakyRelu", "alpha", [0.2]),
        (
            "convolutions",
            "Conv2D Conv2DBackpropInput",
            "Conv2D",
            "explicit_paddings",
            [[0, 0, 1, 2, 3, 4, 0, 0]],
        ),
        ("dilated", "DepthwiseConv2dNative", "DepthwiseConv2dNative", "padding", [b"SAME"]),
        (
            "random",
            "RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
            "RandomUniformLike",
            "high",
            [3],
        ),
        ("dropout", "Dropout Dropout", "Dropout", 1, [0.25, 0.25]),
        ("shapes", "Flatten Transpose", "Transpose", "perm", [[2, 1, 0]]),
        (
            "quantized",
            "DequantizeLinear DequantizeLinear QuantizeLinear QuantizeLinear",
            "QuantizeLinear",
            1,
            [6 / 255, 2 / 128],
        ),
        (
            "lite_quantized",
            f"{'DequantizeLinear ' * 4}QuantizeLinear QuantizeLinear TFL_CONV_2D",
            "QuantizeLinear",
            2,
            [9, -128],
        ),
        ("lite_spectrum", "RFFT TFL_COMPLEX_ABS TFL_RESHAPE TFL_RESHAPE", "RFFT", 1, [[8]]),
        ("lite_product", "TFL_EXP TFL_MUL", "TFL_MUL", "fused_activation_function", [b"NONE"]),
    ],
)
def test_real_graph(cleaned, name, left, op, key, values):
    model = cleaned(GRAPHS / f"{name}.onnx")
    assert [
        each for each in sorted(operators(model).elements()) if each != "Identity"
    ] == left.split()
    assert [each[key] for each in settings(model, op)] == [pytest.approx(value) for value in values]


def test_ragged_shape(cleaned):
    order = [node.op_type for node in cleaned(GRAPHS / "ragged.onnx").graph.node]
    assert "RaggedTensorToVariant Identity Shape" in " ".join(order)


def evaluate(node, inputs):
    """TensorFlow's operators of a cell in NumPy, and ONNX's in its reference implementation."""
    written = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    match node.op_type:
        case "AddV2" | "BiasAdd":
            return [inputs[0] + inputs[1]]
        case "MatMul":
            return [inputs[0] @ inputs[1]]
        case "ConcatV2":
            return [np.concatenate(inputs[:-1], inputs[-1])]
        case "Split":
            return np.split(inputs[1], len(node.output), inputs[0])
        case "Squeeze" if "squeeze_dims" in written:
            return [inputs[0].squeeze(0)]
        case "StridedSlice":
            return [inputs[0][:, inputs[1][1] : inputs[2][1] or None]]
        case "TensorListGetItem":
            return [np.float32([[0.5, -1.5]])]
        case "TensorListSetItem":
            return [inputs[2]]
        case "LSTM":  # ONNX's reference gives no cell state.
            given = [
                onnx.numpy_helper.from_array(value, name)
                for name, value in zip(node.input, inputs, strict=True)
                if name
            ]
            outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
            graph = onnx.helper.make_graph([node], "one", [], outputs, given)
            opsets = [onnx.helper.make_opsetid("", 15)]
            model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
            return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    graph = onnx.helper.make_graph([node], "one", [], [])
    return ReferenceEvaluator(graph, opsets={"": 15}).run(
        node.output, dict(zip(node.input, inputs, strict=True))
    )


def one_round(model):
    """What the loop's body gives, from states that are not zero."""
    loop = next(node for node in model.graph.node if node.op_type == "While")
    body = onnx.helper.get_node_attr_value(loop, "body")
    values = {
        t.name: onnx.numpy_helper.to_array(t) for t in [*model.graph.initializer, *body.initializer]
    }
    random = np.random.default_rng(0)
    for inner, outer in zip(body.input, loop.input, strict=True):
        given = values.get(outer, np.int32(0))
        values[inner.name] = given + random.uniform(-1, 1, given.shape).astype(given.dtype)
    for node in body.node:
        values.update(
            zip(node.output, evaluate(node, [values.get(name) for name in node.input]), strict=True)
        )
    return np.concatenate([values[each.name].ravel() for each in body.output])


BASIC_LSTM = """<ir_version: 8, opset_import: ["" : 15]>
g () => (float[1,1] y) <float[1,1] zero = {0}, float[3,4] K = {1,2,-1,0,1,0,1,-2,0,1,2,1},
  float[4] B = {0,1,-1,0}> {
  h1, y = While(zero, zero)
  <body = b (float[1,1] h, float[1,1] c) => (float[1,1] next_h, float[1,1] next_c)
    <int32 axis = {1}, float one = {1}> {
    x = TensorListGetItem(axis) both = ConcatV2(x, h, axis) m = MatMul(both, K) z = BiasAdd(m, B)
    i, j, f, o = Split(axis, z) f1 = AddV2(f, one) sf = Sigmoid(f1) si = Sigmoid(i) so = Sigmoid(o)
    tj = Tanh(j)
    kept = Mul(c, sf) new = Mul(si, tj) next_c = AddV2(kept, new) t = Tanh(next_c)
    next_h = Mul(t, so) }> }"""


@pytest.mark.parametrize(
    ("name", "op"),
    [("lstm", "LSTM"), ("basic", "LSTM"), ("gru", "GRU"), ("gru_reset_before", "GRU")],
)
def test_cell(cleaned, save_model, name, op):
    path = save_model(BASIC_LSTM) if name == "basic" else GRAPHS / f"{name}.onnx"
    before, after = onnx.load(path), cleaned(path)
    assert (operators(after)[op], operators(after)["Sigmoid"]) == (1, 0)
    np.testing.assert_allclose(one_round(after), one_round(before), atol=1e-5)

    body = onnx.helper.get_node_attr_value(
        next(n for n in before.graph.node if n.op_type == "While"), "body"
    )
    next(node for node in body.node if node.op_type == "Tanh").op_type = "Relu"
    assert op not in operators(cleaned(save_model(before, "other_activation.onnx")))


def test_cell_binds_its_weights_and_states(query):
    text = """INCLUDE 'std:patterns'; MATCH cell:lstm_cell(_)
        RETURN cell.h.name, cell.c.name, cell.kernel.producer.op, cell.next_h.graph.role"""
    loop = next(
        node for node in onnx.load(GRAPHS / "lstm.onnx").graph.node if node.op_type == "While"
    )
    h, c = onnx.helper.get_node_attr_value(loop, "body").input[4:6]
    assert query(GRAPHS / "lstm.onnx", text) == [[h.name, c.name, "Identity", "body"]]
