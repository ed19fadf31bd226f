"""Catalogs where SQLite has rules of its own: locks, permissions, full disks and odd paths."""

import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from test_faults import without_privilege

COUNT = "MATCH (n:Op) RETURN count(*)"
RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


@pytest.fixture
def catalog(run, save_model, tmp_path):
    save_model(RELU, "zoo/relu.onnx")
    run("index", "zoo", "--db", "home/zoo.db")
    return tmp_path / "home/zoo.db"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def files_of_at_most(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.mark.parametrize("protected", ["home", "home/zoo.db"])
def test_a_reader_who_may_not_write_leaves_nothing_behind(run, catalog, tmp_path, protected):
    (tmp_path / protected).chmod(0o555)
    done = run("query", catalog, "-e", COUNT, "--format", "csv", preexec_fn=without_privilege)
    assert done.stdout.split() == ["count(*)", "1"]
    done = run("index", "--db", catalog, status=3, preexec_fn=without_privilege)
    assert "read-only" in done.stderr.replace("readonly", "read-only")
    assert names_in(catalog.parent) == ["zoo.db"]


def test_a_reader_without_locks_notices_a_writer(program, run, save_model, catalog):
    catalog.chmod(0o444)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [program, "shell", catalog]
    with subprocess.Popen(command, text=True, preexec_fn=without_privilege, **pipes) as reader:
        print("RETURN 'ready';", file=reader.stdin, flush=True)
        while "ready" not in reader.stdout.readline():
            assert reader.poll() is None
        catalog.chmod(0o644)
        save_model(RELU.replace("Relu", "Tanh"), "zoo/relu.onnx")
        run("index", "--db", catalog)
        _, complaints = reader.communicate("MATCH (n:Relu) RETURN n.op;\n")
    assert "was written while it was open" in complaints


def test_a_full_disk_stops_only_the_writer(run, save_model, catalog):
    save_model(RELU, "zoo/new.onnx")
    done = run("index", "--db", catalog, status=3, preexec_fn=files_of_at_most(40_000))
    assert "File too large" in done.stderr
    done = run("query", catalog, "-e", COUNT, "--format", "csv", preexec_fn=files_of_at_most(0))
    assert done.stdout.split() == ["count(*)", "1"]


def test_the_time_limit_holds_while_waiting_for_a_lock(run, catalog):
    with closing(sqlite3.connect(catalog)) as other:
        other.execute("BEGIN IMMEDIATE")
        start = time.monotonic()
        assert "time" in run("index", "--db", catalog, "--timeout", "0.2", status=3).stderr
        assert time.monotonic() - start < 15


def test_several_processes_make_one_catalog(program, query, save_model, tmp_path):
    paths = [save_model(RELU, f"{number}/relu.onnx") for number in range(4)]
    for attempt in range(5):
        commands = ([program, "index", path, "--db", f"{attempt}.db"] for path in paths)
        running = [
            subprocess.Popen(each, cwd=tmp_path, stdout=subprocess.DEVNULL) for each in commands
        ]
        assert [process.wait() for process in running] == [0] * 4
        assert query(f"{attempt}.db", COUNT) == [[4]]


@pytest.mark.parametrize("name", ["file:a?mode=memory#b%41.db", ":memory:"])
def test_no_name_is_special(run, query, save_model, tmp_path, name):
    run("index", save_model(RELU), "--db", name)
    assert names_in(tmp_path) == sorted([name, "model.onnx"])
    assert query(name, COUNT) == [[1]]


def test_a_path_too_long_for_sqlite_is_named_as_that(run, catalog, tmp_path):
    deep = tmp_path.joinpath(*["d" * 200] * 3)
    deep.mkdir(parents=True)
    done = run("query", catalog.rename(deep / "zoo.db"), "-e", COUNT, status=2)
    assert "no path of more than 504 bytes" in done.stderr


def test_attribute_values_that_json_cannot_hold(run, query, save_model):
    path = save_model("g (float x) => (float y) { y = Mystery<a = inf, b = [nan], c = -inf>(x) }")
    run("index", path, "--db", "zoo.db")
    assert query("zoo.db", "MATCH (n:Mystery) WHERE n.attrs.a > 1 RETURN count(*)") == [[1]]
