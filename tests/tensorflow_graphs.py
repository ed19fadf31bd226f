"""Writes what tf2onnx reads from small TensorFlow and TFLite models, before its rewriters run.

    python tests/tensorflow_graphs.py tests/library/tensorflow [NAME...]

It needs tensorflow and tf2onnx, so the tests use the files that it wrote.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf2onnx import tf_loader
from tf2onnx.tflite_utils import graphs_from_tflite
from tf2onnx.tfonnx import graphs_from_tf

IMAGE = tf.TensorSpec([1, 8, 8, 2], name="x")
BATCH = tf.TensorSpec([None, 3, 2], name="x")
SEQUENCE = tf.TensorSpec([1, 4, 2], name="x")


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def convolutions(x):
    padded = tf.pad(x, [[0, 0], [1, 2], [3, 4], [0, 0]])
    y = tf.nn.bias_add(tf.nn.conv2d(padded, weights(3, 3, 2, 2), 1, "VALID"), weights(2))
    z = tf.nn.conv2d_transpose(x, weights(2, 2, 3, 2), [1, 16, 16, 3], 2)
    return y, tf.nn.bias_add(z, weights(3))


def dilated(x):
    def convolve(part, _, padding):
        return tf.nn.depthwise_conv2d(part, weights(3, 3, 2, 1), [1, 1, 1, 1], padding)

    return tf.nn.with_space_to_batch(x, [3, 3], "SAME", convolve, filter_shape=[3, 3])


def random(x):
    like = tf.random.uniform(tf.shape(x), -1.0, 3.0), tf.random.normal(tf.shape(x), 1.0, 2.0)
    return *like, tf.random.uniform([2, 3], 2.0, 5.0), tf.random.normal([2, 3], 3.0, 4.0, seed=7)


def dropout(x):
    return tf.nn.dropout(x, 0.25), x / 0.75 * tf.floor(0.75 + tf.random.uniform(tf.shape(x)))


def shapes(x):
    flat = tf.reshape(x, [tf.shape(x)[0], -1])
    rank = tf.raw_ops.Rank(input=x)
    return flat, tf.transpose(x, (rank - 1) - tf.range(0, rank))


def quantized(x):
    second = tf.raw_ops.QuantizeAndDequantizeV2(
        input=x, input_min=-2.0, input_max=1.0, range_given=True
    )
    third = tf.raw_ops.QuantizeAndDequantizeV3(
        input=x, input_min=0.0, input_max=6.0, num_bits=8, signed_input=False
    )
    return second, third


def ragged(x):
    rows = tf.RaggedTensor.from_row_splits(x, tf.cast(x, tf.int64), validate=False)
    return tf.shape(rows._to_variant(batched_input=True))


def recurrent(layer):
    layer.build(SEQUENCE.shape)
    return lambda x: layer(x)


def freeze(function, spec):
    return convert_variables_to_constants_v2(
        tf.function(function).get_concrete_function(spec), False
    )


def as_model(main, subgraphs):
    """tf2onnx keeps loop bodies beside the graph, by name. Here they become attributes."""
    by_name = {each.graph_name: each for each in subgraphs}

    def proto(graph):
        graph.topological_sort(graph.get_nodes())
        for node in graph.get_nodes():
            node.get_onnx_attrs = lambda _=None, node=node: node.attr
            for name in {"body", "cond"} & set(node.attr):
                node.set_attr(name, proto(by_name[node.get_attr_str(name)]))
        return graph.make_graph("", graph.graph_name or "main")

    return onnx.helper.make_model(
        proto(main), opset_imports=[onnx.helper.make_opsetid("", 15)], ir_version=8
    )


def read_tensorflow(function, spec):
    frozen = freeze(function, spec)
    inputs, outputs = ([each.name for each in part] for part in (frozen.inputs, frozen.outputs))
    with tf.Graph().as_default() as graph, tf_loader.tf_session(graph=graph):
        tf.import_graph_def(frozen.graph.as_graph_def(add_shapes=True), name="")
        return as_model(*graphs_from_tf(graph, inputs, outputs))


def read_tflite(function, spec, quantize=False):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([freeze(function, spec)])
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[5 * weights(*spec.shape)]]
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(converter.convert())
        return as_model(*graphs_from_tflite(file.name))


GRAPHS = {
    "activations": lambda: read_tensorflow(
        lambda x: (tf.maximum(0.2 * x, x), tf.cast(x > 0.5, tf.float32) * x), BATCH
    ),
    "convolutions": lambda: read_tensorflow(convolutions, IMAGE),
    "dilated": lambda: read_tensorflow(dilated, IMAGE),
    "random": lambda: read_tensorflow(random, BATCH),
    "dropout": lambda: read_tensorflow(dropout, BATCH),
    "shapes": lambda: read_tensorflow(shapes, BATCH),
    "quantized": lambda: read_tensorflow(quantized, BATCH),
    "ragged": lambda: read_tensorflow(ragged, tf.TensorSpec([None], name="x")),
    "lstm": lambda: read_tensorflow(recurrent(tf.keras.layers.LSTM(3)), SEQUENCE),
    "gru": lambda: read_tensorflow(recurrent(tf.keras.layers.GRU(3)), SEQUENCE),
    "gru_reset_before": lambda: read_tensorflow(
        recurrent(tf.keras.layers.GRU(3, reset_after=False)), SEQUENCE
    ),
    "lite_quantized": lambda: read_tflite(
        lambda x: tf.nn.relu6(tf.nn.conv2d(x, weights(1, 1, 2, 2), 1, "VALID")), IMAGE, True
    ),
    "lite_spectrum": lambda: read_tflite(
        lambda x: tf.abs(tf.signal.rfft(x)), tf.TensorSpec([3, 8])
    ),
    "lite_product": lambda: read_tflite(lambda x: tf.math.multiply_no_nan(tf.exp(x), x), IMAGE),
}

if __name__ == "__main__":
    for title in sys.argv[2:] or GRAPHS:
        onnx.save(GRAPHS[title](), Path(sys.argv[1], f"{title}.onnx"))
