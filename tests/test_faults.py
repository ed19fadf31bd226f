"""Kills, full disks, closed pipes and other trouble from outside. faults.cpp stages some of it."""

import ctypes
import itertools
import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

from model_files import DOUBLE_A, TO_TANH, contents, external, op_types, weighted, weights

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
LAYOUTS = {"embedded": {}, "external": external()}
DENSE = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b"


@pytest.fixture
def staged(program):
    """The environment in which the program meets a fault."""
    library = program.parent / "libonnxql_faults.so"
    return lambda **fault: {**os.environ, "LD_PRELOAD": str(library), **fault}


@pytest.fixture
def every_moment(run, staged, tmp_path):
    """Rewrites a copy of the folder `old` in place once for each call that can meet the fault."""

    def attempts(fault):
        log = tmp_path / "calls"
        for moment in itertools.count(1):
            log.unlink(missing_ok=True)
            folder = shutil.copytree(tmp_path / "old", tmp_path / f"{fault}{moment}")
            environment = staged(FAULT=f"{fault} {moment}", FAULT_LOG=str(log))
            done = run(
                "rewrite", folder, "-e", DOUBLE_A, "--in-place", env=environment, status=None
            )
            if len(log.read_text().split()) < moment:
                return
            yield folder, done

    return attempts


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_kill_leaves_the_old_model_or_the_new(save_model, every_moment, layout):
    save_model(weighted(), "old/m.onnx", **LAYOUTS[layout])
    found = []
    for folder, done in every_moment("kill"):
        assert done.returncode == -signal.SIGKILL
        found.append(weights(folder / "m.onnx"))
    assert [pair for pair, _ in itertools.groupby(found)] == [[1, 3], [2, 3]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_full_disk_leaves_the_folder_as_it_was(save_model, every_moment, tmp_path, layout):
    save_model(weighted(), "old/m.onnx", **LAYOUTS[layout])
    statuses = []
    for folder, done in every_moment("full"):
        statuses.append(done.returncode)
        if done.returncode == 0:
            assert weights(folder / "m.onnx") == [2, 3]
        else:
            assert "No space left on device" in done.stderr
            assert contents(folder) == contents(tmp_path / "old")
    assert [status for status, _ in itertools.groupby(statuses)] == [3, 0]


def test_data_reaches_the_disk_before_the_model_that_needs_it(run, save_model, staged, tmp_path):
    path = save_model(weighted(), **external())
    run("rewrite", path, "-e", DOUBLE_A, "--in-place", env=staged(FAULT_LOG="calls"))
    calls = [name for name, _ in itertools.groupby((tmp_path / "calls").read_text().split())]
    data, model = ["write", "sync", "link", "sync-folder"], ["write", "sync", "link", "rename"]
    assert calls == [*data, *model, "sync-folder", "delete"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_that_shrinks_while_it_is_read(run, save_model, staged, tmp_path, layout):
    save_model(weighted(), "old/m.onnx", **LAYOUTS[layout])
    for arguments in (
        ["query", "-e", "MATCH (w:Const) RETURN stats(w)"],
        ["rewrite", "-e", DOUBLE_A, "-o", "out"],
    ):
        for read in itertools.count(1):
            folder = shutil.copytree(tmp_path / "old", tmp_path / f"{arguments[0]}{read}")
            done = run(*arguments, folder, env=staged(FAULT=f"shrink {read}"), status=None)
            if contents(folder) == contents(tmp_path / "old"):
                break
            if done.returncode == 0 and arguments[0] == "query":
                assert read > 1  # What was cut off had been read.
                continue
            assert done.returncode == 3
            assert any(word in done.stderr for word in ("shrank", "changed", "past the end"))
            assert not (tmp_path / "out/m.onnx").exists()
        assert read > 2


def without_privilege():
    """Root may write anywhere, unless it gives up CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH."""
    drop_from_bounding_set = 24
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)


@pytest.mark.parametrize("destination", [["--in-place"], ["-o", "zoo/shut/out"]])
def test_a_read_only_folder(run, save_model, tmp_path, destination):
    save_model(RELU, "zoo/shut/m.onnx").parent.chmod(0o555)
    before = contents(tmp_path)
    done = run(
        "rewrite", "zoo", "-e", TO_TANH, *destination, preexec_fn=without_privilege, status=3
    )
    assert "zoo/shut" in done.stderr
    assert "Permission denied" in done.stderr
    assert contents(tmp_path) == before


def test_an_unreadable_model_does_not_stop_the_rest(run, save_model):
    save_model(RELU, "zoo/a.onnx").chmod(0)
    other = save_model(RELU, "zoo/b.onnx")
    done = run(
        "rewrite", "zoo", "-e", TO_TANH, "--in-place", preexec_fn=without_privilege, status=3
    )
    assert "'zoo/a.onnx': Permission denied" in done.stderr
    assert op_types(other) == ["Tanh"]


@pytest.fixture
def run_into(program, tmp_path):
    def run_program(output, *arguments):
        command = [program, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, stdout=output, stderr=subprocess.PIPE, text=True, timeout=120
        )

    return run_program


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_ends_a_query_quietly(run_into, closed_pipe, save_model):
    done = run_into(
        closed_pipe, "query", save_model(RELU), "-e", f"{DENSE} RETURN a, b", "--format", "csv"
    )
    assert (done.returncode, done.stderr) == (141, "")


def test_a_closed_pipe_does_not_leave_a_rewrite_half_done(run_into, closed_pipe, save_model):
    paths = [save_model(RELU, f"zoo/{i}.onnx") for i in range(6)]
    fills_the_buffer = f"RULE {'r' * 50_000} AS {TO_TANH}"
    done = run_into(closed_pipe, "rewrite", "zoo", "-e", fills_the_buffer, "--in-place", "-j", "1")
    assert (done.returncode, done.stderr) == (141, "")
    assert all(op_types(path) == ["Tanh"] for path in paths)


def test_output_to_a_full_disk(run_into, save_model):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run_into(full, "query", save_model(RELU), "-e", "MATCH (n) RETURN n")
    assert done.returncode == 3
    assert "cannot write standard output: No space left on device" in done.stderr


def diamonds(count):
    layers = "".join(
        f"a{i} = Relu(t{i}) b{i} = Neg(t{i}) t{i + 1} = Add(a{i}, b{i}) " for i in range(count)
    )
    return f"g (float[2] t0) => (float[2] t{count}) {{ {layers} }}"


@pytest.mark.parametrize(
    "text",
    [
        "MATCH p = (:Input)-[*]->(:Output) RETURN max(length(p))",
        "MATCH (a), (b), (c), (d), (e), (f) WHERE a.name + f.name = c.name RETURN count(*)",
        f"{DENSE} RETURN sum(a + b)",
        "WITH range(1, 100000) AS r RETURN reduce(s = 0, a IN r | reduce(t = s, b IN r | t + a))",
    ],
)
def test_the_time_limit_stops_an_exploding_query(run, save_model, text):
    done = run(
        "query", save_model(diamonds(60)), "-e", text, "--timeout", "100ms", status=3, timeout=30
    )
    assert "time limit" in done.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "text",
    [
        "MATCH p = (:Input)-[*]->(:Output) RETURN collect(p)",
        "MATCH (a), (b), (c), (d) RETURN DISTINCT a, b, c, d ORDER BY a.name",
        f"{DENSE} RETURN a, b, count(*)",
        "RETURN size(reduce(s = 'x', a IN range(1, 60) | s + s))",
        "RETURN size(reduce(s = [1], a IN range(1, 60) | s + s))",
        "RETURN size([a IN range(1, 100000) | range(a, a + 100000)])",
    ],
)
def test_the_memory_budget_stops_an_exploding_query(run, save_model, text):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    done = run(
        "query", save_model(diamonds(60)), "-e", text, "--memory", "100M", preexec_fn=cap, status=3
    )
    assert "memory budget of 100 MiB" in done.stderr


@pytest.mark.unsanitized
def test_a_model_past_the_memory_budget_does_not_stop_the_rest(run, save_model):
    save_model("g (float[40000000] x) => (float[40000000] y) { y = Relu(x) }", "zoo/a.onnx")
    other = save_model(RELU, "zoo/b.onnx")
    script = "MATCH y = Relu(x) REPLACE y WITH Max(x, 0)"
    done = run(
        "rewrite",
        "zoo",
        "-e",
        script,
        "--in-place",
        "--verify",
        "--memory",
        "150M",
        "-j",
        1,
        status=3,
    )
    assert "zoo/a.onnx: the memory budget" in done.stderr
    assert op_types(other) == ["Max"]


def test_an_interrupted_rewrite_names_what_it_wrote(program, save_model, tmp_path):
    save_model(diamonds(60), "zoo/a.onnx")
    quick = save_model(RELU, "zoo/b.onnx")
    endless_on_a = (
        "MATCH p = (:Input)-[*]->(n:Relu) WITH n, max(length(p)) AS far SET n.op = 'Tanh'"
    )
    command = [
        program,
        "rewrite",
        "zoo",
        "-e",
        endless_on_a,
        "--in-place",
        "-j",
        "2",
        "--format",
        "json",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while process.poll() is None and op_types(quick) == ["Relu"]:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        reports = json.load(process.stdout)
    assert process.returncode == 130
    assert [report["output"] for report in reports] == ["zoo/b.onnx"]
