"""The same elements read alike in every element type and storage form."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

NOT_REAL = ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
REAL_TYPES = [name for name in TensorProto.DataType.keys() if name not in NOT_REAL]  # noqa: SIM118


def model_of(tensors, sparse=(), nodes=()):
    return helper.make_model(
        helper.make_graph(nodes, "g", [], [], tensors, sparse_initializer=sparse)
    )


def elements_for(name):
    if name == "FLOAT8E8M0":
        return [1, 2, 0.5, 4, 1, 1]
    if name == "BOOL":
        return [True, False, False, True, True, False]
    return [1, 0, 3, 0, 2, 1] if name.startswith("UINT") else [1, 0, -2, 0, -1, 1]


@pytest.mark.parametrize("name", REAL_TYPES)
def test_every_form_of_a_type(name, query, save_model, tmp_path):
    code = getattr(TensorProto, name)
    elements = elements_for(name)
    array = np.array(elements).astype(helper.tensor_dtype_to_np_dtype(code)).reshape(2, 3)
    raw = numpy_helper.from_array(array, "raw")
    typed = helper.make_tensor("typed", code, [2, 3], elements)
    external = TensorProto(
        name="external", data_type=code, dims=[2, 3], data_location=TensorProto.EXTERNAL
    )
    external.external_data.add(key="location", value="data.bin")
    external.external_data.add(key="offset", value="3")
    (tmp_path / "data.bin").write_bytes(b"pad" + raw.raw_data)
    positions = np.flatnonzero(elements)
    values = numpy_helper.from_array(array.ravel()[positions], "sparse")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(positions), [2, 3])
    constant = helper.make_node("Constant", [], ["constant"], value=raw)
    path = save_model(model_of([raw, typed, external], [sparse], [constant]))

    rows = query(path, "MATCH (t:Const) RETURN t.dtype, t.value, t.bytes, stats(t), digest(t)")
    assert rows == [rows[0]] * 5
    dtype, value, size, stats, _ = rows[0]
    assert (dtype, value, size) == (name.lower(), [elements[:3], elements[3:]], len(raw.raw_data))
    assert stats == {
        "min": min(elements),
        "max": max(elements),
        "mean": pytest.approx(np.mean(elements)),
        "zeros": elements.count(0),
        "nans": 0,
        "infs": 0,
    }


def test_strings_and_complex_numbers(query, save_model):
    words = helper.make_tensor("words", TensorProto.STRING, [2], [b"a", "ä".encode()])
    waves = numpy_helper.from_array(np.array([1 + 2j], np.complex64), "waves")
    rows = query(save_model(model_of([words, waves])), "MATCH (t:Const) RETURN t.value, t.bytes")
    assert rows == [[["a", "ä"], 3], [[[1, 2]], 8]]


def test_a_digest_tells_type_shape_and_elements_apart(query, save_model):
    arrays = [
        np.zeros(4, np.float32),
        np.zeros(4, np.int32),
        np.zeros((2, 2), np.float32),
        np.eye(2, dtype=np.float32),
    ]
    tensors = [numpy_helper.from_array(array, f"t{i}") for i, array in enumerate(arrays)]
    assert query(
        save_model(model_of(tensors)), "MATCH (t:Const) RETURN count(DISTINCT digest(t))"
    ) == [[4]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_statistics_of_a_large_tensor(dtype, query, save_model):
    array = np.random.default_rng(0).normal(size=1_000_003).astype(dtype)
    array[[5, -1]] = np.nan
    array[[7, 900_000]] = 0
    path = save_model(model_of([numpy_helper.from_array(array, "w")]))
    [[stats]] = query(path, "MATCH (t:Const) RETURN stats(t)")
    assert (dtype(stats["min"]), dtype(stats["max"])) == (np.nanmin(array), np.nanmax(array))
    assert stats["mean"] == pytest.approx(np.nanmean(array, dtype=np.float64), abs=1e-7)
    assert (stats["nans"], stats["infs"], stats["zeros"]) == (2, 0, np.sum(array == 0))


def test_a_file_cannot_point_a_tensor_at_other_bytes(run, save_model):
    tensor = numpy_helper.from_array(np.ones(2, np.float32), "w")
    tensor.MergeFromString(b"\x8a\xd4\x09\x04\x09\x00\x00\x08")
    done = run("query", save_model(model_of([tensor])), "-e", "MATCH (w) RETURN w.value", status=3)
    assert "reserves" in done.stderr
