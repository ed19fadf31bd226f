"""Fixtures that drive the real program, which the environment variable ONNXQL names."""

import json
import os
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

ROOT = Path(__file__).resolve().parent.parent
DEFAULT_HEADER = '<ir_version: 10, opset_import: ["" : 18]>'

# A shell starts background jobs with Ctrl-C ignored, and programs that they start inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def program():
    return Path(os.environ.get("ONNXQL", ROOT / "build" / "onnxql")).resolve()


@pytest.fixture(scope="session")
def example_zoo():
    return ROOT / "examples" / "zoo"


@pytest.fixture(scope="session")
def light_zoo():
    """The real architectures, without weights, that the onnx package installs."""
    return Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


@pytest.fixture
def run(program, tmp_path):
    """run("query", path, "-e", text) in tmp_path. Checks the exit status, unless status=None."""

    def run_program(*arguments, status=0, **options):
        options = {"cwd": tmp_path, "timeout": 120, "encoding": "utf-8", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, check=False, **options)
        assert status is None or done.returncode == status, f"{done.returncode}: {done.stderr}"
        return done

    return run_program


@pytest.fixture
def save_model(tmp_path):
    """Saves a ModelProto, or ONNX text (opset 18 without a header), and returns the path."""

    def save(model, name="model.onnx", **options):
        if isinstance(model, str):
            text = model.strip()
            model = onnx.parser.parse_model(text if text[0] == "<" else DEFAULT_HEADER + text)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path, **options)
        return path

    return save


@pytest.fixture
def query(run):
    """query(source, text, *more_arguments) gives the rows, each a list of values."""

    def rows(source, text, *arguments, status=0):
        done = run("query", source, "-e", text, "--format", "json", *arguments, status=status)
        return [list(row.values()) for row in json.loads(done.stdout)]

    return rows
