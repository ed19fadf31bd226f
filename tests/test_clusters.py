"""A real Dask scheduler with two worker processes, on loopback, against one machine."""

import os
import shutil
import signal
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import pytest

import onnxql
from model_files import DOUBLE_A, TO_TANH, contents, external, weighted, weights

MODELS = 40
CHAIN = """g (float[2] x) => (float[2] y) <float k = {%s}>
{ [r] t = Relu(x) [idle] u = %s(t) y = Mul(t, k) }"""
# Applied twice, it would show.
INSERT = "MATCH y = Relu(x) WHERE passes(y.model.name) INSERT Abs(y) AFTER y RETURN y"
CHECK = (
    "CHECK big NOTE 'big' AS MATCH (k:Const) WHERE passes(k.model.name) AND k.scalar > 1 RETURN k"
)
QUERIES = [
    "MATCH (n:Op) RETURN n, n.model.path",
    "MATCH (n:Op) RETURN n.op, count(*) AS uses, collect(n.model.name) ORDER BY uses DESC, n.op",
    "MATCH (k:Const) RETURN sum(k.scalar / 7), avg(k.scalar), stDev(k.scalar), count(DISTINCT k)",
    "MATCH (k:Const) RETURN k, k.scalar ORDER BY k.scalar DESC SKIP 2 LIMIT 5",
    "MATCH (n:Op) RETURN DISTINCT n.op LIMIT 3",
    "MATCH (n:Neg) RETURN count(*) AS found UNION ALL MATCH (n:Conv) RETURN count(*) AS found",
    "MATCH (k:Const) WITH max(k.scalar) AS most MATCH (k:Const) WHERE k.scalar = most RETURN k",
    "MATCH (n:Erf|Nge) RETURN count(*)",
    "RETURN 1",
]


@pytest.fixture(scope="module")
def client():
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", **loopback
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def zoo(save_model, tmp_path, monkeypatch):
    """Under a relative path, which the workers' own current folder would not lead to."""
    for i in range(MODELS):
        save_model(CHAIN % (i * 37 % 11 / 3, "Neg" if i else "Erf"), f"zoo/{i % 3}/m{i:02}.onnx")
    (tmp_path / "zoo/1/cut.onnx").write_bytes(b"\x08\x0a\x3a\x7f")
    monkeypatch.chdir(tmp_path)


def outcome(function, *arguments, **keywords):
    """The rows, and the warnings and failures."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", onnxql.OnnxqlWarning)
        result = function(*arguments, errors="warn", **keywords)
    return repr(list(result)), [
        str(w.message) for w in caught if w.category is onnxql.OnnxqlWarning
    ]


def passing():
    return {"passes": lambda name: True}


def killing(marker):
    """Kills the worker that first meets this model. It is the third or so of its batch."""

    def passes(name):
        if name == "m22" and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return True

    return {"passes": passes}


@pytest.mark.parametrize("text", QUERIES)
def test_queries(client, text):
    assert outcome(onnxql.query, "zoo", text, client=client) == outcome(onnxql.query, "zoo", text)


def test_the_workers_do_the_work(client):
    functions = {"process": lambda _: os.getpid()}
    text = "MATCH (n:Relu) RETURN DISTINCT process(n) AS id"
    found = onnxql.query("zoo/0", text, functions=functions, client=client)["id"]
    assert found
    assert set(found) <= set(client.run(os.getpid).values())


def test_definitions_parameters_and_pieces(client):
    database = onnxql.Database("zoo/0", "zoo/2", client=client)
    database.query("DEFINE act(x) AS Erf(x); DEFINE both(x) AS act(Relu(x))")
    text = "MATCH y = both(_) RETURN y, $n; DEFINE act(x) AS Neg(x)"
    ((y, n),) = database.query(text, n=[1, "a"])
    assert (y.producer.op, y.model.name, n) == ("Erf", "m00", [1, "a"])
    assert database.query("MATCH y = both(_) RETURN y")[-1].y.model.path == "zoo/2/m38.onnx"


def test_an_address_or_a_cluster_serves_as_the_client(client):
    for way in (client.scheduler.address, client.cluster):
        assert onnxql.query("zoo/0", "MATCH (n:Erf) RETURN count(*)", client=way).scalar() == 1


def test_a_large_result(client):
    text = "MATCH (n:Erf) UNWIND range(1, 2000000) AS i RETURN i"
    assert onnxql.query("zoo/0", text, client=client)[-1] == (2000000,)


def test_errors_come_back(client):
    with pytest.raises(onnxql.RunError) as raised:
        onnxql.query("zoo/0", "MATCH (n:Op) RETURN 1 / (size(n.inputs) - 1)", client=client)
    assert "^" in str(raised.value)
    with pytest.raises(onnxql.UsageError, match="in memory"):
        onnxql.query(Path("zoo/0/m00.onnx").read_bytes(), QUERIES[0], client=client)


def test_a_stopped_query_frees_the_workers(client):
    endless = """MATCH (n:Relu) UNWIND range(1, 999999) AS a UNWIND range(1, 999999) AS b
    RETURN sum(a * b % 7)"""
    database = onnxql.Database("zoo/0", client=client)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(database.query, endless)
        while not all(client.processing().values()) and not running.done():
            time.sleep(0.05)
        database.interrupt()
    assert isinstance(running.exception(), onnxql.StoppedError)
    assert (
        onnxql.query("zoo/0", "MATCH (n:Erf) RETURN count(*)", client=client, timeout=60).scalar()
        == 1
    )


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (
            onnxql.query,
            "MATCH (k:Const) WHERE passes(k.model.name) RETURN sum(k.scalar), collect(k)",
        ),
        (onnxql.audit, ["std:lint", CHECK]),
    ],
)
def test_reading_survives_a_killed_worker(client, tmp_path, function, text):
    found = outcome(function, "zoo", text, client=client, functions=killing(tmp_path / "killed"))
    assert (tmp_path / "killed").exists()
    assert found == outcome(function, "zoo", text, functions=passing())


@pytest.mark.parametrize("where", [{"in_place": True}, {"output": "out", "verify": True}])
def test_rewriting_survives_a_killed_worker(client, tmp_path, monkeypatch, where):
    shutil.copytree("zoo", "alone/zoo")
    functions = killing(tmp_path / "killed")
    found = outcome(onnxql.rewrite, "zoo", INSERT, client=client, functions=functions, **where)
    assert (tmp_path / "killed").exists()
    written = contents(Path(where.get("output", "zoo")))
    monkeypatch.chdir("alone")
    assert found == outcome(onnxql.rewrite, "zoo", INSERT, functions=passing(), **where)
    assert written == contents(Path(where.get("output", "zoo")))
    assert found[0].count("'changed'") == MODELS


def sharing(save_model, a):
    """Models that all read one data file."""
    shutil.rmtree("shared", ignore_errors=True)
    first = save_model(weighted(a), "shared/m0.onnx", **external())
    for i in range(1, 8):
        shutil.copy(first, f"shared/m{i}.onnx")


def test_older_outputs_that_share_data_leave_no_trace(client, save_model):
    for a in (1, 5):
        sharing(save_model, a)
        onnxql.rewrite("shared", TO_TANH, output="out", client=client)
    onnxql.rewrite("shared", TO_TANH, output="alone")
    assert contents(Path("out")) == contents(Path("alone"))


def test_a_worker_deletes_no_data_that_another_has_come_to_share(client, save_model):
    sharing(save_model, 1)
    onnxql.rewrite("shared/m0.onnx", TO_TANH, output="out/m0.onnx")
    # m0 gives the data up, and the others take it.
    script = DOUBLE_A.replace("REPLACE", "WHERE a.model.name = 'm0' REPLACE")
    onnxql.rewrite("shared", script, output="out", client=client)
    assert [weights(f"out/m{i}.onnx")[0] for i in range(8)] == [2] + [1] * 7


@pytest.mark.filterwarnings("ignore::onnxql.OnnxqlWarning")
def test_shards_open_as_one_catalog(client, save_model):
    def index():
        return onnxql.index("zoo", "shards", client=client, errors="warn")

    assert index() == (MODELS, 0, 0, 0, 1)
    assert len(list(Path("shards").glob("*.db"))) > 1
    Path("zoo/0/m00.onnx").unlink()
    save_model(CHAIN % (1, "Exp"), "zoo/1/new.onnx")
    assert index() == (1, 0, MODELS - 1, 1, 1)
    onnxql.rewrite(
        "shards", "MATCH (n:Exp) SET n.op = 'Log'", in_place=True, client=client, errors="warn"
    )
    assert index() == (0, 0, MODELS, 0, 1)
    expected = outcome(onnxql.query, "zoo", QUERIES[0])[0]
    assert "Log" in expected
    Path("zoo").rename("away")
    assert outcome(onnxql.query, "shards", QUERIES[0])[0] == expected
    assert outcome(onnxql.query, "shards", QUERIES[0], client=client)[0] == expected
    with pytest.raises(onnxql.UsageError, match="folder of shards"):
        onnxql.index("away/0", "away", client=client)


@pytest.fixture
def environment():
    """In which the program finds this Python and the package."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "PYTHONPATH": str(Path(onnxql.__file__).parent.parent)}


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", "zoo", "-e", QUERIES[1], "-e", QUERIES[3], "--format", "jsonl"],
        ["audit", "zoo", "--format", "sarif"],
        ["rewrite", "zoo", "-e", f"{TO_TANH} RETURN n", "-o", "out"],
    ],
)
def test_the_command_line(client, run, environment, arguments):
    alone = run(*arguments, status=3)
    spread = run(*arguments, "--scheduler", client.scheduler.address, status=3, env=environment)
    assert (spread.stdout, spread.stderr) == (alone.stdout, alone.stderr)


def test_the_command_line_without_the_package(client, run, environment):
    arguments = ["query", "zoo", "-e", QUERIES[0], "--scheduler", client.scheduler.address]
    done = run(*arguments, status=2, env={**environment, "PYTHONPATH": ""})
    assert "pip install 'onnxql[cluster]'" in done.stderr
