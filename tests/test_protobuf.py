"""Encodings that protobuf reads but never writes. A model must mean here what it means there."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

VARINT, FIXED64, BYTES = range(3)
WEIGHTS = np.arange(1000, dtype=np.float32)


def varint(number):
    low = number & 0x7F
    return bytes([low]) if number == low else bytes([low | 0x80]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3 | VARINT) + varint(content % 2**64)
    if not isinstance(content, bytes):
        content = content.SerializeToString()
    return varint(number << 3 | BYTES) + varint(len(content)) + content


def operator(op, *attributes, inputs=()):
    """A field of a graph."""
    node = helper.make_node(op, inputs, ["y"]).SerializeToString()
    return field(1, node + b"".join(field(5, attribute) for attribute in attributes))


def attribute(name, kind, content):
    return field(1, name.encode()) + content + field(20, kind)


def input_of_type(*pieces):
    """A field of a graph."""
    return field(11, field(1, b"x") + b"".join(field(2, piece) for piece in pieces))


def tensor_type(code, *shapes):
    """A TypeProto."""
    dims = (b"".join(field(1, field(1, size)) for size in shape) for shape in shapes)
    return field(1, field(1, code) + b"".join(field(2, each) for each in dims))


@pytest.fixture
def both_ways(query, run, tmp_path):
    """The rows for a model made of graphs, which its catalog and protobuf's copy must give too."""

    def rows(text, *graphs):
        content = field(1, 10) + field(8, field(2, 18)) + b"".join(field(7, g) for g in graphs)
        (tmp_path / "odd.onnx").write_bytes(content)
        (tmp_path / "plain.onnx").write_bytes(onnx.load_from_string(content).SerializeToString())
        run("index", "odd.onnx", "--db", "odd.db")
        found = query("odd.onnx", text)
        assert found == query("plain.onnx", text) == query("odd.db", text)
        return found

    return rows


def test_the_pieces_of_a_graph_are_one_graph(both_ways, run, tmp_path):
    first = operator("Relu", inputs=["w"]) + field(12, field(1, b"y"))
    second = field(5, numpy_helper.from_array(WEIGHTS, "w"))
    assert both_ways("MATCH Relu(w) RETURN stats(w).max", first, second) == [[999]]
    run("rewrite", "odd.onnx", "-e", "MATCH (n:Relu) SET n.op = 'Tanh'", "-o", "out.onnx")
    graph = onnx.load(tmp_path / "out.onnx").graph
    assert [node.op_type for node in graph.node] == ["Tanh"]
    assert np.array_equal(numpy_helper.to_array(graph.initializer[0]), WEIGHTS)


def test_the_pieces_of_a_tensor_are_one_tensor(both_ways):
    pieces = field(5, numpy_helper.from_array(WEIGHTS)) + field(5, TensorProto(dims=[1]))
    graph = operator("Constant", attribute("value", 4, pieces))
    assert both_ways("MATCH (c:Constant) RETURN c.shape, stats(c).max", graph) == [[[1000, 1], 999]]


def test_the_last_type_and_elements_of_a_tensor_count(both_ways):
    tensor = TensorProto(name="w", data_type=7, dims=[1000], raw_data=b"old").SerializeToString()
    graph = field(5, tensor + field(2, 2**32 + 1) + field(9, WEIGHTS.tobytes()))
    assert both_ways("MATCH (w:Initializer) RETURN stats(w).max", graph) == [[999]]


def test_the_pieces_of_a_body_are_one_body(both_ways):
    producer = field(1, helper.make_node("Neg", ["x"], ["n"]))
    reader = field(1, helper.make_node("Abs", ["n"], ["a"]))
    graph = operator("Mystery", attribute("body", 5, field(6, producer) + field(6, reader)))
    assert both_ways("MATCH (:Neg)-->(:Abs) RETURN count(*)", graph) == [[1]]


def test_the_pieces_of_a_sparse_tensor_are_one_tensor(both_ways):
    values = field(1, helper.make_tensor("w", 1, [1], [7])) + field(1, TensorProto(doc_string="."))
    sparse = values + field(2, helper.make_tensor("", 7, [1], [1])) + field(3, 3)
    assert both_ways("MATCH (w:Initializer) RETURN w.value", field(15, sparse)) == [[[0, 7, 0]]]


@pytest.mark.parametrize(
    ("pieces", "dtype", "shape"),
    [
        ([tensor_type(1, [2]), tensor_type(7, [3])], "int64", [2, 3]),
        ([tensor_type(1, [2], [3])], "float", [2, 3]),
        ([field(4, field(1, tensor_type(7))) + tensor_type(1, [2])], "float", [2]),
        ([tensor_type(1, [2]) + field(4, b"") + tensor_type(1, [3])], "float", [3]),
        ([tensor_type(2**32 + 1, [2])], "float", [2]),
    ],
)
def test_a_type_is_its_last_alternative_with_all_pieces(both_ways, pieces, dtype, shape):
    rows = both_ways("MATCH (x:Input) RETURN x.dtype, x.shape", input_of_type(*pieces))
    assert rows == [[dtype, shape]]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (field(1, b"other") + attribute("a", 2, field(3, 5)), 5),
        (attribute("a", 2, field(3, 5)) + field(1, b"other"), None),
        (attribute("a", 2, field(3, 5) + field(3, -6)), -6),
        (attribute("a", 7, field(8, 1) + field(8, b"\x02\x03") + field(8, 4)), [1, 2, 3, 4]),
        (attribute("a", 3, field(4, b"text") + field(4, 1)), "text"),
        (attribute("a", 1, field(2, np.float32(2).tobytes())), 0),
        (attribute("a", 6, varint(7 << 3 | FIXED64) + bytes(8)), []),
        (attribute("a", 3, field(3, 5) + field(4, b"text")) + field(20, 99), "text"),
    ],
)
def test_repeated_and_wrongly_encoded_fields_of_an_attribute(both_ways, content, value):
    assert both_ways("MATCH (n:Op) RETURN n.attrs['a']", operator("Mystery", content)) == [[value]]


@pytest.mark.parametrize("location", [field(14, 2**32 + 1), field(14, 1) + field(14, 7)])
def test_external_data_cannot_hide_in_its_enumeration(both_ways, location):
    tensor = TensorProto(name="w", data_type=1, dims=[1])
    tensor.external_data.add(key="location", value="../secret")
    graph = field(5, tensor.SerializeToString() + location)
    rows = both_ways("MATCH (w:Initializer) RETURN w.external.location", graph)
    assert rows == [["../secret"]]


def test_a_negative_opset_is_not_the_newest(query, save_model):
    path = save_model("""<ir_version: 10, opset_import: ["" : -1]>
        g (float[2] x) => (float[2] y) { y = Relu(x) }""")
    assert query(path, "MATCH (n:Relu) RETURN n.fault") == [["its domain '' is not imported"]]


def test_a_text_model_does_not_end_at_a_zero_byte(run, tmp_path):
    text = '<ir_version: 10, opset_import: ["" : 18]> g (float x) => (float y) { y = Relu(x) }'
    (tmp_path / "cut.onnxtxt").write_bytes(text.encode() + bytes(50))
    assert "is zero" in run("query", "cut.onnxtxt", "-e", "MATCH (n) RETURN n", status=3).stderr
