"""The Python package, as build/python has it."""

import copy
import doctest
import gc
import json
import os
import pickle
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from types import MappingProxyType
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import onnxql

ROOT = Path(__file__).resolve().parent.parent
RELU = "g (float[2, n] x) => (float[2, n] y) { [first] t = Relu(x) [second] y = Neg(t) }"
TO_TANH = "MATCH y = Relu(x) REPLACE y WITH Tanh(x)"
TO_MAX = "MATCH y = Relu(x) REPLACE y WITH Max(x, 0.0)"
OPS = "MATCH (n:Op) RETURN n.op ORDER BY n.op"
ENDLESS = "UNWIND range(1, 100000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a * b % 7)"


@pytest.fixture
def path(save_model):
    return save_model(RELU)


@pytest.fixture
def proto(path):
    return onnx.load(path)


def with_weight(tensor):
    output = onnx.helper.make_tensor_value_info("y", tensor.data_type, tensor.dims)
    node = onnx.helper.make_node("Identity", [tensor.name], ["y"])
    return onnx.helper.make_model(onnx.helper.make_graph([node], "g", [], [output], [tensor]))


def test_the_manual(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```pycon\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert failed == 0 < tried


def test_every_kind_of_source(path, proto, tmp_path):
    catalog = tmp_path / "zoo.db"
    assert onnxql.index(path, catalog) == (1, 0, 0, 0, 0)
    assert onnxql.index([], catalog).unchanged == 1
    content = path.read_bytes()
    for source in [path, str(path), tmp_path, catalog, proto, content, memoryview(content), [path]]:
        assert onnxql.query(source, OPS)["n.op"] == ["Neg", "Relu"]
    assert len(onnxql.Database(path, [proto, content], tmp_path.glob("*.onnx"))) == 3
    with pytest.raises(TypeError):
        onnxql.query(3, OPS)
    with pytest.raises(onnxql.UsageError, match="absent"):
        onnxql.query(tmp_path / "absent.onnx", OPS)


def test_rows_are_those_of_the_program(example_zoo, query):
    text = "MATCH (a:Op)-[e]->(b:Op) RETURN a.op, e.shape, b.attrs, count(*) ORDER BY a.op"
    rows = json.loads(json.dumps(list(onnxql.query(example_zoo, text))))
    assert rows == query(example_zoo, text) != []


def test_rows():
    result = onnxql.query([], "UNWIND range(0, 9999) AS i RETURN i, i * 2 AS count, i + 1")
    assert result.columns == ("i", "count", "i + 1")
    assert [row.i for row in result] == result["i"] == list(range(10000))
    row = result[-1]
    assert row == (9999, 19998, 10000)
    assert (row.count, row["i + 1"], row[0], row[1:]) == (19998, 10000, 9999, (19998, 10000))
    assert dict(row) == result.to_dicts()[-1] == dict(pickle.loads(pickle.dumps(row)))
    assert result[1:4:2] == [(1, 2, 2), (3, 6, 4)]
    with pytest.raises(IndexError):
        result[10000]
    with pytest.raises(onnxql.UsageError, match="10000 by 3"):
        result.scalar()


def test_parameters():
    value = {"a": [1, 2.5, None, True], "é": "\udcff", "big": -(2**63)}
    assert onnxql.query([], "RETURN $v", v=value).scalar() == value
    given = [np.arange(2), np.float32(0.5), np.bool_(True), range(2), (1,), Path("a")]
    assert onnxql.query([], "RETURN $v", v=given).scalar() == [[0, 1], 0.5, True, [0, 1], [1], "a"]
    assert onnxql.query([], "RETURN $text + $threads", text=1, params={"threads": 2}).scalar() == 3


def test_values_that_the_language_lacks():
    endless = []
    endless.append(endless)
    wrong = [(object(), TypeError), ({1: 2}, TypeError), (2**63, OverflowError)]
    for value, error in [*wrong, (endless, RecursionError), (np.longdouble(1), RecursionError)]:
        with pytest.raises(error):
            onnxql.query([], "RETURN $v", v=value)


def test_definitions_last_and_parameters_do_not(path):
    with onnxql.Database(path) as database:
        assert database.query("DEFINE both(x) AS Neg(Relu(x)); RETURN $n", n=1).scalar() == 1
        assert database.query("MATCH both(_) RETURN count(*)").scalar() == 1
        with pytest.raises(onnxql.QueryError, match=r"\$n"):
            database.query("RETURN $n")
    with pytest.raises(onnxql.UsageError, match="closed"):
        database.query("RETURN 1")


def test_pieces(path):
    ((relu, edge, neg, x),) = onnxql.query(path, "MATCH (x)-->(r:Relu)-[e]->(n) RETURN r, e, n, x")
    assert isinstance(relu, onnxql.Operator)
    assert (relu.op, relu.name, relu.attrs) == ("Relu", "first", {})
    assert repr(relu) == "Relu 'first' float[2,n]"
    assert (x.kind, x.dtype, x.shape, x.value) == ("Input", "float", [2, "n"], None)
    assert relu.outputs[0] == edge.tensor == neg.inputs[0]
    assert {edge.tensor.producer, relu, copy.deepcopy(relu)} == {relu} != {neg}
    assert (relu.model.path, relu.model.opset, relu.graph.role) == (str(path), 18, "main")
    with pytest.raises(AttributeError):
        relu.name = "other"
    with pytest.raises(onnxql.UsageError, match="does not hold"):
        x.numpy()


def test_pieces_from_before_an_edit_are_refused(path):
    database = onnxql.Database(path)
    result = database.query("MATCH (n:Relu) RETURN n")
    database.edit(TO_TANH)
    assert result.scalar().name == "first"
    with pytest.raises(onnxql.UsageError, match="edited since"):
        _ = result.scalar().inputs
    assert "<svg" not in result._repr_html_()


@pytest.mark.parametrize("name", [n for n in onnx.TensorProto.DataType.keys() if n != "UNDEFINED"])  # noqa: SIM118
def test_elements_of_every_type(name):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name))
    values = [["a", "é", ""]] if name == "STRING" else [[1, -2, 4], [0.5, 1, 2], [2, 1, 1]]
    with np.errstate(invalid="ignore"):
        array = np.array(values).astype(dtype)
    model = with_weight(onnx.numpy_helper.from_array(array, "w"))
    weight = onnxql.query(model, "MATCH (w:Const) RETURN w").scalar()
    for found in [weight.numpy(), weight.value, np.asarray(weight)]:
        assert (found.dtype, found.shape) == (array.dtype, array.shape)
        assert (
            found.tolist() == array.tolist()
            if name == "STRING"
            else found.tobytes() == array.tobytes()
        )


def test_external_elements(save_model):
    array = np.random.default_rng(0).normal(size=(300, 100)).astype(np.float16)
    path = save_model(
        with_weight(onnx.numpy_helper.from_array(array, "w")), save_as_external_data=True
    )
    (identity,) = onnxql.query(path, "MATCH (n:Identity) RETURN n")["n"]
    np.testing.assert_array_equal(identity.inputs[0].numpy(), array)


MIXED = """MATCH (n:Relu) UNWIND [1, null] AS i
RETURN 1 AS whole, i, i * 0.5 AS half, i = 1 AS flag, coalesce(i, 0.5) AS mixed, n.op AS op,
       [2, i] AS list, n.outputs[0].shape AS shape, n,
       coalesce(i * 9007199254740993, 0.5) AS huge"""


def test_pandas(path):
    frame = onnxql.query(path, MIXED).to_pandas()
    types = ["int64", "Int64", "Float64", "boolean", "float64"]
    assert list(map(str, frame.dtypes[:5])) == types
    first = frame.iloc[0].tolist()
    assert first[:8] == [1, 1, 0.5, True, 1.0, "Relu", [2, 1], [2, "n"]]
    assert (first[8].name, first[9]) == ("first", 9007199254740993)
    assert frame.iloc[1, 1:4].isna().all()
    assert onnxql.query(path, "MATCH (n:Conv) RETURN n, n.op").to_pandas().shape == (0, 2)


def test_pandas_with_weights_in_a_column(example_zoo):
    weights = onnxql.query(example_zoo, "MATCH (w:Const) RETURN w").to_pandas()["w"]
    assert {type(weight) for weight in weights} == {onnxql.Tensor}


def test_arrow(path):
    table = pa.table(onnxql.query(path, MIXED))
    assert table.schema.types[:3] == [pa.int64(), pa.int64(), pa.float64()]
    row = table.to_pylist()[1]
    assert (row["i"], row["flag"], row["op"], row["list"]) == (None, None, "Relu", [2, None])
    assert (json.loads(row["shape"]), json.loads(row["n"])["name"]) == ([2, "n"], "first")


def test_numbers_reach_pandas_without_objects():
    rows = 1_000_000
    result = onnxql.query([], "UNWIND range(1, $n) AS i RETURN i, i / 2.0 AS half", n=rows)
    tracemalloc.start()
    frame = result.to_pandas()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 17 * rows  # The two arrays take 16.
    pd.testing.assert_series_equal(frame["i"] / 2, frame["half"], check_names=False)
    assert frame["i"].sum() == rows * (rows + 1) // 2


def test_names_stay_text_in_notebooks(proto, tmp_path):
    proto.graph.node[0].name = "<script>alert(1)</script>\x1b[2J"
    result = onnxql.query(proto, "MATCH (n:Relu) RETURN n, n.name AS `<b>`")
    page = result._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<svg" in page
    assert not re.search("<script|<b>|\x1b", page)
    assert "\x1b" not in repr(result) + repr(result[0].n) + repr(result.picture())
    result.picture(0).save(tmp_path / "match.svg")
    assert "Neg" in "".join(ElementTree.parse(tmp_path / "match.svg").getroot().itertext())


def test_errors_carry_their_place():
    with pytest.raises(onnxql.QueryError) as raised:
        onnxql.query([], "// größe\nMATCH (conv:Conv) RETURN cnv.name")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.line, error.column, error.hint) == (2, 26, "did you mean 'conv'?")
    assert error.place.text[error.place.start : error.place.end] == "cnv"
    assert "^^^" in str(error)
    for text, kind in [
        ("MATCH (", onnxql.ParseError),
        ("UNWIND [0] AS i RETURN 1 / i", onnxql.RunError),
    ]:
        with pytest.raises(kind):
            onnxql.query([], text)


def test_a_bad_model_raises_or_warns(path, tmp_path):
    (tmp_path / "bad.onnx").write_text("<html>")
    with pytest.raises(onnxql.ModelError, match=r"bad\.onnx") as raised:
        onnxql.query(tmp_path, OPS)
    assert (raised.value.path, len(raised.value.result)) == (str(tmp_path / "bad.onnx"), 2)
    with pytest.warns(onnxql.OnnxqlWarning, match=r"bad\.onnx") as warned:
        result = onnxql.query(tmp_path, OPS, errors="warn")
    assert (len(result), len(result.failures), warned[0].filename) == (2, 1, __file__)
    with pytest.warns(onnxql.OnnxqlWarning, match="Relu"):
        onnxql.query(path, "MATCH (n:relu) RETURN n")


def test_functions(example_zoo):
    database = onnxql.Database(example_zoo, threads=2)

    @database.register
    def rank_of(weight):
        return np.linalg.matrix_rank(weight.numpy())

    text = "MATCH m:MatMul(_, w:Const) RETURN m.name, rank_of(w) ORDER BY m.name"
    assert database.query(text)["rank_of(w)"] == [2, 2, 3, 3, 3]
    database.register(lambda weight: weight.consumers[0].op, "rank_of")
    assert set(database.query(text)["rank_of(w)"]) == {"MatMul"}


def test_functions_see_a_rewrite_so_far():
    model = with_weight(onnx.numpy_helper.from_array(np.ones(3, np.float32), "w"))
    twice = "MATCH (w:Const) SET w.value = double(w);" * 2
    result = onnxql.rewrite(model, twice, functions={"double": lambda w: w.numpy() * 2})
    assert onnx.numpy_helper.to_array(result.graph.initializer[0]).tolist() == [4, 4, 4]


def test_functions_that_go_wrong(path):
    database = onnxql.Database(path)
    kept = []
    for function, message, cause in [
        (lambda n: 1 / 0, "ZeroDivisionError", ZeroDivisionError),
        (lambda n: object(), "no value for 'object'", TypeError),
        (lambda n: database.query("RETURN 1"), "cannot use the database", onnxql.UsageError),
    ]:
        database.register(function, "f")
        with pytest.raises(onnxql.RunError, match=message) as raised:
            database.query("MATCH (n:Relu) RETURN f(n)")
        assert (type(raised.value.__cause__), raised.value.column) == (cause, 23)
    database.register(kept.append, "f")
    database.query("MATCH (n:Relu) RETURN f(n)")
    with pytest.raises(onnxql.UsageError, match="only while it runs"):
        _ = kept[0].inputs


def test_a_database_in_a_cycle_is_freed(path):
    database = onnxql.Database(path)
    database.register(lambda own=database: 1, "f")
    database.query("RETURN f()")
    alive = weakref.ref(database)
    del database
    gc.collect()
    assert alive() is None


def test_rewriting_a_proto_gives_a_new_one(proto):
    before = proto.SerializeToString()
    result = onnxql.rewrite(proto, TO_MAX, verify=True)
    assert proto.SerializeToString() == before
    assert onnxql.rewrite(before, TO_MAX) == result.SerializeToString()
    assert "Relu" not in [node.op_type for node in result.graph.node]
    session = onnxruntime.InferenceSession(result.SerializeToString())
    assert session.run(None, {"x": np.array([[-1], [2]], np.float32)})[0].tolist() == [[0], [-2]]


def test_verification(proto):
    with pytest.raises(onnxql.ModelError, match="verification failed"):
        onnxql.rewrite(proto, TO_TANH, verify=True, errors="warn")
    # Dropping a Relu is right for positive inputs only.
    drop = "MATCH y = Relu(x) REPLACE y WITH x"
    onnxql.rewrite(proto, drop, verify=onnxql.Verify(ranges={"x": (1, 2)}, dims={"n": 5}))
    onnxql.rewrite(proto, drop, verify=onnxql.Verify(inputs={"x": np.ones((2, 3), ">f4")}))
    with pytest.raises(onnxql.ModelError):
        onnxql.rewrite(proto, drop, verify=onnxql.Verify(inputs={"x": -np.ones((2, 3), "f4")}))


def test_a_whole_float_attribute_survives_the_text_form(path, tmp_path):
    script = "MATCH y = Relu(x) REPLACE y WITH Elu(x) {alpha: 2.0}"
    onnxql.rewrite(path, script, tmp_path / "model.onnxtxt")
    onnx.checker.check_model(onnx.parser.parse_model((tmp_path / "model.onnxtxt").read_text()))


def test_rewriting_files(path, tmp_path):
    (tmp_path / "rule.oql").write_text("RULE swap AS MATCH (n:Relu) SET n.op = $op")
    with pytest.raises(onnxql.UsageError, match="say where"):
        onnxql.rewrite(path, TO_TANH)
    (report,) = onnxql.rewrite(path, TO_TANH, in_place=True, dry_run=True)
    assert (report.status, report.applied, report.output) == ("changed", 1, None)
    (report,) = onnxql.rewrite(path, tmp_path / "rule.oql", tmp_path / "out", op="Abs")
    assert report.rules[0]["rule"] == "swap"
    assert onnxql.query(report.output, OPS)["n.op"] == ["Abs", "Neg"]
    onnxql.rewrite(path, [str(tmp_path / "rule.oql"), TO_TANH], in_place=True, op="Exp")
    assert onnxql.query(path, OPS)["n.op"] == ["Exp", "Neg"]


def test_editing_in_memory(path):
    database = onnxql.Database(path)
    before = path.read_bytes()
    database.edit(TO_TANH)
    assert database.query(OPS)["n.op"] == ["Neg", "Tanh"]
    assert database.undo()
    assert not database.undo()
    database.edit(TO_MAX)
    assert database.verify()[0].verification["verdict"] == "passed"
    edited = database.to_bytes()
    assert path.read_bytes() == before != edited
    database.save(in_place=True)
    assert path.read_bytes() == edited


def test_audit(save_model, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = save_model("g (float[2] x) => (float[2] y) { [idle] t = Relu(x) y = Neg(x) }")
    findings = onnxql.audit(path, report=tmp_path / "report.sarif")
    assert findings["check"] == ["dead_operator"]
    printed = run("audit", path, "--format", "sarif", status=None).stdout
    assert json.loads((tmp_path / "report.sarif").read_text()) == json.loads(printed)
    assert not onnxql.audit(path, ignore="dead_*")
    onnxql.audit(path, write_baseline=tmp_path / "known.json")
    assert not onnxql.audit(path, baseline=tmp_path / "known.json")
    own = "CHECK odd NOTE 'odd' AS MATCH (n:Op) WHERE odd(n) RETURN n"
    (finding,) = onnxql.audit(path, own, functions={"odd": lambda n: n.op == "Neg"})
    assert finding.evidence["n"].inputs[0].name == "x"
    with pytest.raises(onnxql.UsageError):
        onnxql.audit(path, report=path)


def test_diff(path, proto):
    assert not onnxql.diff(path, proto)
    changed = onnxql.rewrite(proto, "MATCH (n:Neg) SET n.op = 'Abs'")
    sides = [
        [piece for piece in onnxql.diff(path, changed)[side] if piece]
        for side in ("before", "after")
    ]
    assert [piece.inputs[0].consumers[0].op for (piece,) in sides] == ["Neg", "Abs"]
    with pytest.raises(onnxql.UsageError, match="1 with 2"):
        onnxql.diff(path, [proto, proto])


def test_ctrl_c(path):
    database = onnxql.Database(path, timeout=60)
    # The timer's thread can run only if the query has released the GIL.
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        database.query(ENDLESS)
    assert time.monotonic() - start < 30
    assert len(database.query(OPS)) == 2


@pytest.fixture
def on_signal():
    """Sets the handler of SIGUSR1, and sends that signal shortly."""
    before = signal.getsignal(signal.SIGUSR1)
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGUSR1])

    def start(handle):
        signal.signal(signal.SIGUSR1, lambda *_: handle())
        timer.start()

    yield start
    timer.join()
    signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize("method", ["query", "edit", "audit"])
def test_what_a_signal_handler_raises_ends_the_call(proto, on_signal, method):
    slow = "MATCH (n:Relu) " + ENDLESS.replace("RETURN", "WITH n,") + " AS s "
    text = {
        "query": slow + "RETURN s",
        "edit": slow + "SET n.name = 'changed'",
        "audit": f"CHECK slow ERROR 'slow' AS {slow} RETURN n",
    }[method]
    database = onnxql.Database([proto] * 3, threads=2, timeout=60)
    on_signal(lambda: 1 / 0)
    start = time.monotonic()
    with pytest.raises(ZeroDivisionError):
        getattr(database, method)(text)
    assert time.monotonic() - start < 30
    assert database.query("MATCH (n:Relu) RETURN n.name")["n.name"] == ["first"] * 3


def test_a_signal_handler_that_returns_leaves_the_call_running(on_signal):
    handled = []
    on_signal(lambda: handled.append(True))
    with pytest.raises(onnxql.StoppedError, match="time limit"):
        onnxql.query([], ENDLESS, timeout=1)
    assert handled == [True]


def test_ctrl_c_in_a_function_stops_the_other_threads(proto):
    def stop_in_second(name):
        if name == "model2.onnx":
            raise KeyboardInterrupt
        return True

    database = onnxql.Database([proto] * 2, threads=2, timeout=60, functions={"f": stop_in_second})
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        database.query(f"MATCH (n:Relu) WHERE f(n.model.path) {ENDLESS}")
    assert time.monotonic() - start < 30


def test_a_signal_ends_the_wait_for_a_turn(on_signal):
    started = threading.Event()
    database = onnxql.Database(timeout=60, functions={"start": started.set})
    with ThreadPoolExecutor() as threads:
        running = threads.submit(database.query, "RETURN start(); " + ENDLESS)
        started.wait()
        on_signal(lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            database.query("RETURN 1")
        assert not running.done()
        database.interrupt()


def test_no_file_is_replaced_after_a_signal(path, tmp_path, on_signal):
    """Every thread that works is held up where it checks for nothing."""
    handled = threading.Event()
    models = [Path(shutil.copy(path, tmp_path / f"copy{i}.onnx")) for i in range(8)]

    def stop():
        handled.set()
        raise TimeoutError

    def hold_up():
        handled.wait(30)
        time.sleep(0.1)
        return True

    on_signal(stop)
    with pytest.raises(TimeoutError):
        onnxql.rewrite(
            models,
            "MATCH y = Relu(x) WHERE hold_up() REPLACE y WITH Tanh(x)",
            in_place=True,
            threads=2,
            functions={"hold_up": hold_up},
        )
    assert {model.read_bytes() for model in models} == {Path(path).read_bytes()}


def test_opening_a_locked_catalog_keeps_to_the_timeout(path, tmp_path):
    onnxql.index(path, tmp_path / "zoo.db")
    with closing(sqlite3.connect(tmp_path / "zoo.db")) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        script = "import onnxql, sys; onnxql.Database(sys.argv[1], timeout=0.2)"
        done = subprocess.run(
            [sys.executable, "-c", script, tmp_path / "zoo.db"],
            env={**os.environ, "PYTHONPATH": str(Path(onnxql.__file__).parent.parent)},
            capture_output=True,
            text=True,
        )
    assert "StoppedError: the time limit" in done.stderr


def test_warnings_and_errors_do_not_hide_each_other(path, on_signal):
    doubtful = "MATCH (n:relu) RETURN n; "
    on_signal(lambda: 1 / 0)
    with pytest.warns(onnxql.OnnxqlWarning), pytest.raises(ZeroDivisionError):
        onnxql.query(path, doubtful + ENDLESS, timeout=60)
    with warnings.catch_warnings(action="error"), pytest.raises(onnxql.OnnxqlWarning) as raised:
        onnxql.query(path, doubtful + "UNWIND [0] AS i RETURN 1 / i")
    assert isinstance(raised.value.__context__, onnxql.RunError)


def test_an_error_keeps_no_database_alive(path):
    database = onnxql.Database(path)
    alive = weakref.ref(database)
    with suppress(onnxql.ParseError):
        database.query("MATCH (")
    del database
    assert alive() is None


def test_none_is_no_script():
    with pytest.raises(TypeError, match="not NoneType"):
        onnxql.query([], None)


def test_keywords_win_over_params():
    params = MappingProxyType({"a": 1, "b": 2})
    assert onnxql.query([], "RETURN [$a, $b]", params=params, b=3).scalar() == [1, 3]
    with pytest.raises(TypeError, match="mapping"):
        onnxql.query([], "RETURN $a", params=[1])


def test_interrupt_and_timeout():
    with pytest.raises(onnxql.StoppedError, match="time limit"):
        onnxql.query([], ENDLESS, timeout=0.05)
    database = onnxql.Database(timeout=60)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(database.query, ENDLESS)
        while not running.done():
            database.interrupt()
            time.sleep(0.01)
    assert running.exception().message == "cancelled"


def test_threads_share_a_database(example_zoo):
    database = onnxql.Database(example_zoo, functions={"same": lambda value: value})
    text = "MATCH (n:Op) RETURN max(same($i))"
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda i: database.query(text, i=i).scalar(), range(40))
        assert list(found) == list(range(40))
