"""The wheel in dist/, and `cmake --install`, as users get them. `make test-install` runs this."""

import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".env" / "bin"
SILU = "MATCH Mul(x, Sigmoid(x)) RETURN count(*) AS found"

# Takes the order of imports, and prints the libraries that the process ends up with.
PROGRAM = f"""
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import numpy, onnx, onnxql, onnxruntime

model = onnx.parser.parse_model(open("examples/zoo/silu_block.onnxtxt").read())
assert onnxql.query(model, {SILU!r}).scalar() == 2
fused = onnxql.rewrite(model, "examples/fuse_silu.oql", verify=True)
onnx.checker.check_model(fused, full_check=True)
inputs = {{"image": numpy.ones((1, 2, 8, 8), numpy.float32)}}
sessions = [onnxruntime.InferenceSession(m.SerializeToString()) for m in (model, fused)]
numpy.testing.assert_allclose(*(session.run(None, inputs) for session in sessions), rtol=1e-5)
assert "QuickGelu" in onnxql.query(fused, "MATCH (n:Op) RETURN n").picture().to_svg()
fused.graph.node.append(onnx.helper.make_node("Relu", ["image"], ["idle"]))
assert onnxql.audit(fused)["check"] == ["dead_operator"]
try:
    onnxql.query(b"no model", {SILU!r})
except onnxql.ModelError:
    print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Runs a command outside the checkout, with no variable that leads back to it."""
    folder = tmp_path_factory.mktemp("user")
    shutil.copytree(ROOT / "examples", folder / "examples")

    def call(*command, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "LD_"))}
        done = subprocess.run(
            command, cwd=folder, env=environment | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(variables)

    return call


@pytest.fixture(scope="module")
def venv(call, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a venv")
    (wheel,) = ROOT.glob("dist/*.whl")
    call(os.environ["WHEEL_PYTHON"], "-m", "venv", "--without-pip", folder)
    pip = [TOOLS / "python", "-m", "pip", "--python", folder / "bin/python"]
    call(*pip, "install", "--no-compile", wheel, "onnx", "onnxruntime", "protobuf")
    return folder


def check_program(call, program):
    assert json.loads(call(program, "query", "examples/zoo", "-e", SILU, "--format=json")) == [
        {"found": 3}
    ]
    call(program, "audit", "examples/zoo")
    call(program, "query", "examples/zoo", "-e", "MATCH (n:Erf) RETURN n", "--picture", "erf.svg")
    rewrite = ["rewrite", "examples/zoo", "-f", "examples/fuse_silu.oql", "--verify", "--dry-run"]
    loaded = call(program, *rewrite, LD_DEBUG="files,libs")
    assert "libonnxruntime" in loaded
    assert ".env/" not in loaded


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["onnxql", "onnx", "onnxruntime"])), ids="-".join
)
def test_the_wheel_beside_onnx_and_onnxruntime(call, venv, order):
    mapped = call(venv / "bin/python", "-c", PROGRAM, *order)
    assert "onnxql/lib/libonnxruntime" in mapped
    assert ".env/" not in mapped


def test_the_wheel_has_the_program(call, venv):
    check_program(call, venv / "bin/onnxql")


def test_the_cmake_package(call, tmp_path):
    call(TOOLS / "cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved away")
    check_program(call, prefix / "bin/onnxql")
    tools = [
        f"-DCMAKE_CXX_COMPILER={TOOLS / 'g++'}",
        f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}",
        "-GNinja",
    ]
    call(
        TOOLS / "cmake",
        "-S",
        "examples/cpp",
        "-B",
        tmp_path / "build",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        *tools,
    )
    call(TOOLS / "cmake", "--build", tmp_path / "build")
    printed = call(tmp_path / "build/fuse_silu", "examples/zoo", "fused")
    assert "silu_block: Mul 'act1_mul'" in printed
    assert "fused/silu_block.onnxtxt: 11 -> 9 operators" in printed
