"""`onnxql index`, and queries and rewrites on a catalog."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
TANH = "g (float[2] x) => (float[2] y) { y = Tanh(x) }"
CONV = """g (float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,1,1,1] w = {1, 2}> {
    c = Conv<group = 2>(x, w)
    y = Relu(c) }"""
PLAIN_CONV = (
    "g (float[1,1,4,4] x) => (float[1,1,4,4] y) <float[1,1,1,1] w = {3}> { y = Conv(x, w) }"
)
BODIES = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (bool c, float[2,3] x) => (float[2,?] y) <int64[1] axes = {1}> {
    f = local.Leaky<slope = 0.2>(x)
    s = Shape(f)
    y = If(c) <then_branch = t () => (float[2,1] a) { a = ReduceMean(f, axes) },
               else_branch = e () => (float[2,3] b) { b = Softmax(f) }> }
<domain: "local", opset_import: ["" : 18]>
Leaky <slope> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }"""
OLD = """<ir_version: 6, opset_import: ["" : 11]>
g (float[2,3] x) => (float[3,1] y) {
    t = Transpose(x)
    s = Softmax(t)
    h = Cast<to = 10>(s)
    l = LeakyRelu<alpha = 0.1>(h)
    f = Cast<to = 1>(l)
    y = ReduceMean<axes = [1]>(f) }"""
BROKEN = "g (float[2] x) => (float[2] y) { a = Add(b, nowhere) b = Neg(a) y = Mystery(b) }"

NAMES = "MATCH (m:Model) RETURN m.name ORDER BY m.name"
CENSUS = "MATCH (n:Op) RETURN n.model.path AS path, n.op AS op, count(*) ORDER BY path, op"


def weighty(fill=1.0):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 18]>
        g (float[1000] x) => (float[1000] y) { a = Add(x, w) y = Mul(a, k) }"""
    )
    model.graph.initializer.extend(
        [
            numpy_helper.from_array(np.full(1000, fill, np.float32), "w"),
            numpy_helper.from_array(np.float32(2.5), "k"),
        ]
    )
    return model


@pytest.fixture
def index(run):
    """index(*arguments) updates zoo.db, and gives the counts that are not 0."""

    def update(*arguments, status=0, db="zoo.db"):
        done = run("index", *arguments, "--db", db, "--format", "json", status=status)
        return {key: count for key, count in json.loads(done.stdout)[0].items() if count}

    return update


@pytest.fixture
def zoo(save_model, tmp_path):
    models = {"relu": RELU, "conv": CONV, "sub/plain": PLAIN_CONV, "bodies": BODIES, "old": OLD}
    for name, text in models.items():
        save_model(text, f"zoo/{name}.onnx")
    return tmp_path / "zoo"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


QUERIES = [
    CENSUS,
    "MATCH (n) RETURN n, labels(n), n.graph.role, n.parent, n.function, n.fault",
    "MATCH (a)-[e]->(b) RETURN a, type(e), e.slot, e.dtype, e.shape, b",
    "MATCH (n:Op) RETURN n.attrs, n.version, n.callee.name, n.on_cycle",
    "MATCH (m:Model) RETURN m.path, m.name, m.bytes, m.ir_version, m.opsets, m.producer, m.ops",
    "MATCH (k:Const) WHERE k.bytes < 100 RETURN k.value, digest(k), stats(k)",
    # What a skipped model could get wrong.
    "MATCH (c:Conv {group: 1}) RETURN c.model.name",
    "MATCH (c:Conv {group: 2.0}) RETURN c.model.name",
    "MATCH (c:Conv {dilations: [1, 1]}) RETURN c.model.name",
    "MATCH (c:Conv {kernel_shape: [1, 1]}) RETURN c.model.name",
    "MATCH (s:Softmax {axis: -1}) RETURN s.model.name",
    "MATCH (s:Softmax {axis: 1}) RETURN s.model.name",
    "MATCH (r:ReduceMean {axes: [1]}) RETURN r.model.name",
    "MATCH (s:Shape {end: 2}) RETURN s.model.name",
    "MATCH (t:Transpose {perm: [1, 0]}) RETURN t.model.name",
    "MATCH (l:LeakyRelu {alpha: 0.1}) RETURN l.model.name",
    "MATCH (c:Cast {to: 'float16'}) RETURN c.model.name",
    "MATCH (c:Conv) WHERE NOT c.group = 2 RETURN c.model.name",
    "MATCH (c:Conv) WHERE c.group = 7 OR c.group = 1 RETURN c.model.name",
    "MATCH (m:Model) WHERE NOT EXISTS { MATCH (:Conv) } RETURN m.name",
    "MATCH (m:Model) OPTIONAL MATCH (c:Conv)-->(:Relu) RETURN m.name, count(c)",
    "MATCH (m:Model) RETURN m.name, COUNT { MATCH (:Relu) }",
    "MATCH (:Conv)-->(:Softmax) RETURN count(*)",
    "MATCH (n:Op&!Conv) RETURN count(*)",
    "MATCH Relu?(Conv(...)) RETURN count(*)",
    "MATCH (Conv(...) | Softmax(_)) RETURN count(*)",
    "MATCH (:Conv) WITH count(*) AS convs MATCH (s:Softmax) RETURN convs, s.model.name",
    "MATCH (n:Conv) RETURN n.model.name AS m UNION MATCH (n:Cast) RETURN n.model.name AS m",
    "MATCH (:Softmax)-[*]->(:If) RETURN count(*)",
    "MATCH (:local.Leaky)-->(s:Softmax) RETURN s.graph.role",
]


def test_a_catalog_answers_like_the_files_without_them(run, index, zoo, save_model):
    save_model(BROKEN, "zoo/broken.onnx")
    save_model(weighty(), "zoo/embedded.onnx")
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    save_model(weighty(), "zoo/external.onnx", **options)
    (zoo / "text.onnxtxt").write_text(OLD)
    script = ("-e", ";".join(QUERIES), "--format", "csv")
    from_files = run("query", "zoo", *script).stdout
    assert index("zoo") == {"added": 9}
    zoo.rename(zoo.with_name("away"))
    assert run("query", "zoo.db", *script).stdout == from_files


def test_explain_tells_how_many_models_are_left(run, index, zoo):
    index("zoo")
    patterns = {"(:Conv)": 2, "(:Conv)-->(:Relu)": 1, "(:Conv {group: 5})": 0}
    for test, left in [("< 1", 0), (">= 1", 2), ("<= 4", 2), ("> 4", 0)]:
        patterns[f"(c:Conv) WHERE c.group {test}"] = left
    for pattern, left in patterns.items():
        plan = run("query", "zoo.db", "-e", f"EXPLAIN MATCH {pattern} RETURN 1", "--format", "csv")
        assert f"{left} of 5 models" in plan.stdout


@pytest.mark.parametrize("external", [False, True])
def test_large_weights_come_from_the_file_as_it_was_indexed(
    run, query, index, save_model, tmp_path, external
):
    def save(fill):
        shutil.rmtree(tmp_path / "zoo", ignore_errors=True)
        save_model(weighty(fill), "zoo/m.onnx", save_as_external_data=external, location="w.bin")

    text = "MATCH (w {name: 'w'}) RETURN stats(w).max"
    save(3)
    index("zoo")
    assert query("zoo.db", text) == [[3.0]]
    save(4)
    assert "changed" in run("query", "zoo.db", "-e", text, status=3).stderr
    shutil.rmtree(tmp_path / "zoo")
    done = run("query", "zoo.db", "-e", text, status=3)
    assert "error: zoo/m.onnx" in done.stderr
    assert "gone" in done.stderr.split("error:")[1]


def test_indexing_again_handles_only_the_differences(query, index, zoo, save_model):
    assert index("zoo") == {"added": 5}
    assert index() == {"unchanged": 5}
    save_model(TANH, "zoo/relu.onnx")
    save_model(RELU, "zoo/sub/new.onnx")
    (zoo / "old.onnx").unlink()
    assert index("zoo") == {"added": 1, "changed": 1, "removed": 1, "unchanged": 3}
    assert query("zoo.db", CENSUS) == query("zoo", CENSUS)


def test_a_change_that_keeps_size_and_time_is_seen(query, index, save_model):
    path = save_model(RELU, "zoo/m.onnx")
    before = path.stat()
    index("zoo")
    save_model(TANH, "zoo/m.onnx")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index() == {"changed": 1}
    assert query("zoo.db", "MATCH (n:Op) RETURN n.op") == [["Tanh"]]


def test_sources_add_up_unless_only_is_given(query, index, save_model):
    for name in ("a/one", "b/two", "c/three", "c/four"):
        save_model(RELU, f"{name}.onnx")
    index("a")
    assert index("b", "c/three.onnx") == {"added": 2, "unchanged": 1}
    assert index("b", "--only") == {"unchanged": 1, "removed": 2}
    assert query("zoo.db", NAMES) == [["two"]]


def test_unreadable_files_are_kept_with_the_reason(run, query, index, zoo, save_model):
    (zoo / "lfs.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert index("zoo", status=3) == {"added": 5, "failed": 1}
    listed = run("index", "--db", "zoo.db", "--status", "--format", "json", status=1)
    [entry] = json.loads(listed.stdout)
    assert (entry["path"], entry["state"]) == ("zoo/lfs.onnx", "failed")
    assert "LFS" in entry["reason"]
    assert query("zoo.db", "MATCH (:Conv) RETURN count(*)", status=3) == [[2]]
    save_model(RELU, "zoo/lfs.onnx")
    assert index() == {"added": 1, "unchanged": 5}


def test_a_query_says_when_the_files_have_changed(run, index, zoo, save_model):
    index("zoo")
    assert run("query", "zoo.db", "-e", NAMES).stderr == ""
    save_model(CONV, "zoo/relu.onnx")
    save_model(RELU, "zoo/sub/new.onnx")
    (zoo / "old.onnx").unlink()
    warning = run("query", "zoo.db", "-e", NAMES).stderr
    for words in ("changed ('zoo/relu.onnx')", "gone ('zoo/old.onnx')", "new ('zoo/sub/new.onnx')"):
        assert words in warning


@pytest.mark.parametrize("copy", [shutil.move, shutil.copytree, "new times"])
def test_a_zoo_and_its_catalog_move_together(run, query, index, save_model, tmp_path, copy):
    save_model(weighty(3), "here/zoo/a b é.onnx")
    index("here/zoo", db="here/zoo.db")
    if copy == "new times":
        shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copy)
    else:
        copy(tmp_path / "here", tmp_path / "there")
    text = "MATCH (w {name: 'w'}) RETURN w.model.path, stats(w).max"
    assert query("there/zoo.db", text) == [["there/zoo/a b é.onnx", 3.0]]
    assert run("query", "there/zoo.db", "-e", text).stderr == ""
    assert index(db="there/zoo.db") == {"unchanged": 1}


@pytest.mark.parametrize("source", ["zoo", "."])
def test_a_catalog_moves_alone(run, index, zoo, tmp_path, source):
    index(source)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "zoo.db").rename(tmp_path / "elsewhere/zoo.db")
    assert run("query", "elsewhere/zoo.db", "-e", NAMES).stderr == ""
    assert index(db="elsewhere/zoo.db") == {"unchanged": 5}


def test_several_catalogs_and_files_make_one_query(query, index, save_model):
    for name, text in {"a/one": RELU, "b/two": CONV, "three": CONV}.items():
        save_model(text, f"{name}.onnx")
    index("a", db="a.db")
    index("a", "b", db="b.db")
    assert query("a.db", NAMES, "b.db", "three.onnx") == [["one"], ["three"], ["two"]]
    assert query("a.db", "MATCH (:Conv)-->(:Relu) RETURN count(*)", "b.db", "three.onnx") == [[2]]


def test_a_newer_or_foreign_file_is_refused_and_left_alone(run, index, zoo, tmp_path):
    index("zoo")
    sql(tmp_path / "zoo.db", "PRAGMA user_version = 99")
    sql(tmp_path / "other.db", "CREATE TABLE precious(x)")
    (tmp_path / "notes.db").write_text("my notes")
    for name, words in [
        ("zoo.db", "newer"),
        ("other.db", "not a catalog"),
        ("notes.db", "not a catalog"),
    ]:
        before = (tmp_path / name).read_bytes()
        assert words in run("index", "zoo", "--db", name, status=2).stderr
        assert (tmp_path / name).read_bytes() == before
    assert "newer" in run("query", "zoo.db", "-e", NAMES, status=2).stderr


def test_a_damaged_catalog_is_refused(run, index, zoo, tmp_path):
    index("zoo")
    path = tmp_path / "zoo.db"
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:100] + bytes(len(whole) - 100)):
        path.write_bytes(damaged)
        assert "damaged" in run("query", "zoo.db", "-e", CENSUS, status=2).stderr
    path.write_bytes(whole)
    sql(path, "UPDATE blob SET data = substr(data, 2) WHERE id = 1")
    assert "damaged" in run("query", "zoo.db", "-e", CENSUS, status=3).stderr


def test_views_serve_plain_sql(index, zoo, tmp_path):
    (zoo / "empty.onnx").touch()
    index("zoo", status=3)

    def rows(view, columns, where):
        return sql(tmp_path / "zoo.db", f"SELECT {columns} FROM {view} WHERE {where} ORDER BY 1")

    size = (zoo / "old.onnx").stat().st_size
    assert rows("models", "path, bytes, ir_version, ops", "opset = 11") == [
        ("zoo/old.onnx", size, 6, 6)
    ]
    assert rows("op_counts", "path, count", "op = 'Cast'") == [("zoo/old.onnx", 2)]
    assert rows("op_edges", "reader, count", "producer = 'Conv'") == [("Relu", 1)]
    assert rows("attribute_values", "value", "attribute = 'group'") == [(1,), (2,)]
    assert rows("attribute_values", "DISTINCT value", "attribute = 'dilations'") == [("[1,1]",)]
    assert rows("opsets", "path, version", "domain = 'local'") == [("zoo/bodies.onnx", 1)]
    assert rows("failures", "path", "error LIKE '%empty%'") == [("zoo/empty.onnx",)]


def test_rewriting_distrusts_stale_entries_and_refreshes(run, query, index, zoo, save_model):
    save_model(TANH, "zoo/late.onnx")
    index("zoo")
    save_model(RELU, "zoo/late.onnx")
    script = "MATCH (n:Relu) SET n.op = 'Sigmoid'"
    done = run("rewrite", "zoo.db", "-e", script, "--in-place", "--format", "json")
    read = [report["model"] for report in json.loads(done.stdout) if report["operators_before"]]
    assert read == ["zoo/conv.onnx", "zoo/late.onnx", "zoo/relu.onnx"]
    assert query("zoo.db", "MATCH (:Sigmoid) RETURN count(*)") == [[3]]
    assert index() == {"unchanged": 6}


@pytest.fixture
def large_zoo(light_zoo, tmp_path):
    (tmp_path / "zoo").mkdir()
    models = sorted(light_zoo.glob("*.onnx"))
    for number in range(150):
        shutil.copy(models[number % len(models)], tmp_path / "zoo" / f"{number:03}.onnx")


def start_indexing(program, folder):
    command = [program, "index", "zoo", "--db", "zoo.db", "-j", "1"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)


def test_a_killed_indexing_goes_on_from_where_it_was(program, query, index, large_zoo, tmp_path):
    start = time.monotonic()
    assert start_indexing(program, tmp_path).wait() == 0
    duration = time.monotonic() - start
    clean = query("zoo.db", CENSUS)
    moments = random.Random(0)
    for _ in range(8):
        (tmp_path / "zoo.db").unlink()
        process = start_indexing(program, tmp_path)
        time.sleep(moments.uniform(0, duration))
        process.kill()
        process.wait()
        kept = query("zoo.db", CENSUS) if (tmp_path / "zoo.db").exists() else []
        assert kept == clean[: len(kept)]
        assert index("zoo").get("unchanged", 0) == len({row[0] for row in kept})
        assert query("zoo.db", CENSUS) == clean


def test_readers_see_whole_models_during_indexing(program, query, large_zoo, tmp_path):
    whole = query("zoo", CENSUS)
    with start_indexing(program, tmp_path) as process:
        while not (tmp_path / "zoo.db").exists():
            assert process.poll() is None or (tmp_path / "zoo.db").exists()
        running = True
        while running:
            running = process.poll() is None
            seen = query("zoo.db", CENSUS)
            paths = {row[0] for row in seen}
            assert seen == [row for row in whole if row[0] in paths]
    assert (process.returncode, seen) == (0, whole)
