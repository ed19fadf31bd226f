"""Models past protobuf's 2 GB. The sources are files with holes, which take no room."""

import os
import shutil
import subprocess
import sys

import pytest
from onnx import TensorProto

from model_files import TO_TANH, bare, locations, op_types, summing

pytestmark = pytest.mark.unsanitized

GIB = 1 << 30
MARK = b"last bytes"


@pytest.fixture
def peak_megabytes(program, tmp_path):
    def measure(*arguments):
        # A child of this process would start at this process's peak.
        meter = (
            "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
            "print(os.wait4(child, 0)[2].ru_maxrss)"
        )
        command = [sys.executable, "-c", meter, program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert not done.stderr
        return int(done.stdout.split()[-1]) / 1024

    yield measure
    shutil.rmtree(tmp_path)


def end_of(folder, tensor):
    place = {entry.key: entry.value for entry in tensor.external_data}
    with (folder / place["location"]).open("rb") as data:
        data.seek(int(place["offset"]) + int(place["length"]) - len(MARK))
        return data.read(len(MARK))


def test_three_gigabytes_of_external_weights(run, query, peak_megabytes, tmp_path):
    sizes = {"small": 4096, "a": GIB, "b": 2 * GIB}
    model = summing(sizes)
    with (tmp_path / "big.data").open("wb") as data:
        for name, size in sizes.items():
            tensor = model.graph.initializer.add(
                name=name,
                data_type=TensorProto.FLOAT,
                dims=[size // 4],
                data_location=TensorProto.EXTERNAL,
            )
            for key, value in (("location", "big.data"), ("offset", data.tell()), ("length", size)):
                tensor.external_data.add(key=key, value=str(value))
            data.seek(size - len(MARK), os.SEEK_CUR)
            data.write(MARK)
    (tmp_path / "big.onnx").write_bytes(model.SerializeToString())

    assert query("big.onnx", "MATCH (w:Const) RETURN sum(w.bytes)") == [[3 * GIB + 4096]]
    assert peak_megabytes("rewrite", "big.onnx", "-e", TO_TANH, "--in-place") < 200
    assert op_types(tmp_path / "big.onnx")[0] == "Tanh"
    assert "2 GB" in run("rewrite", "big.onnx", "--weights", "embed", "-o", "out", status=3).stderr

    drop = "MATCH y = Add(x, ReduceMax(w)) WHERE w.name = 'small' REPLACE y WITH x"
    assert peak_megabytes("rewrite", "big.onnx", "-e", drop, "-o", "out") < 200
    tensors = bare(tmp_path / "out/big.onnx").graph.initializer
    assert [end_of(tmp_path / "out", tensor) for tensor in tensors] == [MARK, MARK]


def header(field, size):
    """A length-delimited field's tag and length."""
    digits = [size >> shift & 0x7F for shift in range(0, size.bit_length(), 7)]
    return bytes([field << 3 | 2, *(digit | 0x80 for digit in digits[:-1]), digits[-1]])


def test_a_result_past_two_gigabytes_goes_external(peak_megabytes, tmp_path):
    size = 2 * GIB - 4096
    model = summing(["w"])
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[size // 4])
    start = tensor.SerializeToString() + header(TensorProto.RAW_DATA_FIELD_NUMBER, size)
    start = model.graph.SerializeToString() + header(5, len(start) + size) + start
    model.ClearField("graph")
    with (tmp_path / "big.onnx").open("wb") as file:
        file.write(model.SerializeToString() + header(7, len(start) + size) + start)
        file.seek(size - len(MARK), os.SEEK_CUR)
        file.write(MARK)

    grow = "MATCH y = Relu(_) INSERT Add(y, ReduceMax(tensor(range(1, 2000), 'float'))) AFTER y"
    assert peak_megabytes("rewrite", "big.onnx", "-e", grow, "-o", "out") < 200
    assert locations(tmp_path / "out/big.onnx") == ["big.onnx.data"] * 2
    assert end_of(tmp_path / "out", bare(tmp_path / "out/big.onnx").graph.initializer[0]) == MARK


# It makes a tensor of max(x) ^ 8 elements.
SIZED_BY_VALUES = """g (float[64] x) => (float y) <float eight = {8}, int64[1] one = {1}> {
  r = Relu(x) m = ReduceMax(r) p = Pow(m, eight) n = Cast<to=7>(p) size = Add(n, one)
  big = Expand(m, size) y = ReduceMax<keepdims=0>(big) }"""
RESPELL = "MATCH y = Relu(x) REPLACE y WITH Max(x, 0)"


def test_verifying_leaves_out_trials_whose_tensors_swell(peak_megabytes, save_model):
    path = save_model(SIZED_BY_VALUES)
    assert peak_megabytes("rewrite", path, "-e", RESPELL, "--dry-run", "--verify") < 150


def test_verifying_keeps_to_the_memory_budget(run, save_model):
    options = ["--dry-run", "--range", "11..12", "--memory", "400M"]
    done = run("rewrite", save_model(SIZED_BY_VALUES), "-e", RESPELL, *options, status=3)
    assert "memory budget" in done.stderr


def test_folding_keeps_to_the_memory_budget(run, save_model, tmp_path):
    model = "g (float x) => (float y) <int64[1] n = {100000000}> { y = Neg(x) }"
    script = """MATCH y = Neg(_), (n:Const)
      REPLACE y WITH fold(ReduceMax(ConstantOfShape(n)) {keepdims: 0})"""
    options = ["-o", "out.onnx", "--memory", "150M"]
    done = run("rewrite", save_model(model), "-e", script, *options, status=3)
    assert "memory budget" in done.stderr
    assert not (tmp_path / "out.onnx").exists()
