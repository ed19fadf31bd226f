"""Runs and counts models for the tests of the shipped scripts."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def operators(model):
    return Counter(node.op_type for node in nodes_of(model.graph) if node.op_type != "Constant")


def random_inputs(model, **sizes):
    """Seeded by name. Symbols get different sizes, unless `sizes` names them."""
    sizes = {"N": 3, "M": 5, **sizes}
    stored = {each.name for each in model.graph.initializer}
    inputs = {}
    for each in (each for each in model.graph.input if each.name not in stored):
        tensor = each.type.tensor_type
        shape = [
            d.dim_value if d.HasField("dim_value") else sizes.get(d.dim_param, 2)
            for d in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        value = np.random.default_rng(list(each.name.encode())).uniform(-1, 1, shape)
        inputs[each.name] = np.array(
            {"b": value > 0, "i": value + 2.5}.get(dtype.kind, value), dtype
        )
    return inputs


def outputs_of(model, inputs=None):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, random_inputs(model) if inputs is None else inputs)
