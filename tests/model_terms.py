"""Models as terms, free of inner names and node order, and their outputs in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper


def plain(value):
    if isinstance(value, list):
        return "[" + ",".join(map(plain, value)) + "]"
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, onnx.TensorProto):
        dtype = onnx.TensorProto.DataType.Name(value.data_type).lower()
        return f"{dtype}:{plain(numpy_helper.to_array(value).tolist())}"
    return f"{value:g}" if isinstance(value, float) else str(value)


def read_names(nodes, outputs):
    names = set(outputs)
    for node in nodes:
        names.update(node.input)
        for body in (a.g for a in node.attribute if a.HasField("g")):
            names |= read_names(body.node, [v.name for v in body.output])
    return names


def node_terms(nodes, outputs, known, constants=()):
    read = read_names(nodes, outputs)
    unread = [known[name] for name in constants if name not in read]
    for node in nodes:
        attributes = []
        for a in sorted(node.attribute, key=lambda a: a.name):
            if a.HasField("g"):
                attributes.append(f"{a.name}={{{graph_terms(a.g, known)}}}")
            else:
                value = f"@{a.ref_attr_name}" if a.ref_attr_name else helper.get_attribute_value(a)
                attributes.append(f"{a.name}={plain(value)}")
        term = f"{node.domain}.{node.op_type}".lstrip(".")
        term += f"<{' '.join(attributes)}>" if attributes else ""
        term += f"({', '.join(known[name] if name else '_' for name in node.input)})"
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            term = plain(node.attribute[0].t)
        for port, name in enumerate(node.output):
            known[name] = f"{term}#{port}" if len(node.output) > 1 else term
        if read.isdisjoint(node.output):
            unread.append(term)
    return "; ".join([known[name] for name in outputs] + [f"unread {term}" for term in unread])


def graph_terms(graph, outer):
    known = {**outer, **{t.name: plain(t) for t in graph.initializer}}
    known.update({v.name: v.name for v in graph.input})
    outputs = [v.name for v in graph.output]
    return node_terms(graph.node, outputs, known, [t.name for t in graph.initializer])


def terms(model):
    """'Relu(x); Add(x, float:2)' for two outputs, then what nothing reads, then the functions."""
    parts = [graph_terms(model.graph, {})]
    for f in model.functions:
        parts.append(
            f"{f.name} is {node_terms(f.node, f.output, {name: name for name in f.input})}"
        )
    return "; ".join(parts)


def interface(model):
    def ports(values):
        return ", ".join(f"{v.name}: {helper.printable_type(v.type).lower()}" for v in values)

    return f"{ports(model.graph.input)} => {ports(model.graph.output)}"


def outputs(model, seeds=(0, 1)):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(model.SerializeToString(), options)
    types = {v.name: v.type.tensor_type.elem_type for v in model.graph.input}
    results = []
    for seed in seeds:
        random, feeds = np.random.default_rng(seed), {}
        for value in session.get_inputs():
            shape = [size if isinstance(size, int) else 3 for size in value.shape]
            dtype = helper.tensor_dtype_to_np_dtype(types[value.name])
            data = np.full(shape, seed % 2) if dtype.kind == "b" else random.normal(size=shape)
            feeds[value.name] = np.asarray(data).astype(dtype)
        results += session.run(None, feeds)
    return results


def assert_same_outputs(before, after):
    for old, new in zip(outputs(before), outputs(after), strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-5, strict=True)
