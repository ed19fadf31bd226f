"""Models on disk with weights that can be told apart, for the tests of saving."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = 10_000
TO_TANH = "MATCH (n:Relu) SET n.op = 'Tanh'"
NOTHING = "MATCH y = Celu(x) REPLACE y WITH x"
# Drops the weight `a` and adds a new one, so the data file must change.
DOUBLE_A = "MATCH y = Add(x, a:Const) REPLACE y WITH Add(x, fold(Mul(a, 2)))"


def weighted(a=1.0, b=3.0):
    """y = Relu((x + a) * b), where a and b are large tensors full of these numbers."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        g (float[{SIZE}] x) => (float[{SIZE}] y) {{ s = Add(x, a) p = Mul(s, b) y = Relu(p) }}""")
    for name, number in (("a", a), ("b", b)):
        values = np.full(SIZE, number, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def external(location="model.data"):
    """Options for the fixture save_model."""
    return {"save_as_external_data": True, "location": location}


def weights(path):
    """[a, b] of a model from `weighted`, as the onnx package reads them."""
    graph = onnx.load(path).graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    used = [np.unique(arrays[node.input[1]]) for node in graph.node[:2]]
    return [array.item() for array in used]


def bare(path):
    return onnx.load(path, load_external_data=False)


def op_types(path):
    return [node.op_type for node in bare(path).graph.node]


def locations(path):
    """Each initializer's data file, or None."""
    return [
        {entry.key: entry.value for entry in tensor.external_data}.get("location")
        for tensor in bare(path).graph.initializer
    ]


def relocate(path, location):
    model = bare(path)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def contents(folder):
    """Every file below a folder, hidden ones too."""
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def summing(tensors):
    """y = Relu(x) plus the largest element of each named tensor, which the caller adds."""
    nodes = [helper.make_node("Relu", ["x"], ["sum0"])]
    for i, name in enumerate(tensors):
        nodes.append(helper.make_node("ReduceMax", [name], [f"max{i}"]))
        nodes.append(helper.make_node("Add", [f"sum{i}", f"max{i}"], [f"sum{i + 1}"]))
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1])
        for name in ("x", f"sum{len(tensors)}")
    ]
    graph = helper.make_graph(nodes, "g", ports[:1], ports[1:])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
