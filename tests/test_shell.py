"""The shell's commands, run as a script from a pipe."""

import json
import re
import shutil

import onnx
import pytest

FUSE = "MATCH y = Mul(x, Sigmoid(x)) REPLACE y WITH com.microsoft.QuickGelu(x) {alpha: 1.0};\n"
COUNT_FUSED = "MATCH (n:com.microsoft.QuickGelu) RETURN count(*) AS n;\n"
BLOCK = "zoo/silu_block.onnxtxt"


@pytest.fixture
def shell(run, example_zoo, tmp_path):
    shutil.copytree(example_zoo, tmp_path / "zoo")
    return lambda script, *sources, **options: run(*sources, input=script, **options)


@pytest.fixture
def values(shell):
    """The first value of each row that a script prints."""

    def first_values(script, *sources, **options):
        lines = shell(script, *sources, "--format", "jsonl", **options).stdout.splitlines()
        return [next(iter(json.loads(line).values())) for line in lines]

    return first_values


def test_a_script_prints_only_results(shell):
    done = shell(
        "\ufeff.mode csv\r\n// note\r\nRETURN 1 AS a,\r\n.5 AS b;\r\nRETURN ';\r\n.quit' AS c"
    )
    assert done.stdout.startswith("a,b\n1,0.5\nc\n")
    assert ".quit" in done.stdout
    assert done.stderr == ""


def test_an_error_stops_a_script_and_names_its_line(shell, tmp_path):
    done = shell(FUSE + "\nRETURN\n  nothing;\n.save out.onnx\n", BLOCK, status=2)
    assert "stdin:4:3: unknown variable" in done.stderr
    assert not (tmp_path / "out.onnx").exists()
    assert "stdin:2:1: unknown command" in shell("\n.sumary\n", status=2).stderr


def test_a_failed_verification_stops_a_script(shell, tmp_path):
    shell("MATCH (n:Sigmoid) SET n.op = 'Tanh';\n.verify\n.save out.onnx\n", BLOCK, status=3)
    assert not (tmp_path / "out.onnx").exists()


def test_a_bad_model_gives_status_3(values, tmp_path):
    (tmp_path / "zoo" / "empty.onnx").touch()
    assert values("MATCH (m:Model) RETURN count(*); RETURN 7;", "zoo", status=3) == [3, 7]


def test_unsaved_edits_get_a_warning(shell):
    assert "not saved" in shell(FUSE, BLOCK).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (".use", None),
        (".use nothing", "no open model is named"),
        (".use e", "fits 2 models"),
        (".use silu_blokc", "did you mean 'silu_block'"),
        (".pattern a b", "choose one with .use"),
        (".export x.onnx", "no result yet"),
        (".schema conv", "did you mean 'Conv'"),
        (".schema", "wants OP"),
        (".mode xml", "one of table, csv"),
        (".undo", "nothing to undo"),
        (".verify --tolerence 1", "did you mean '--tolerance'"),
        (".verify --dim", "wants NAME=SIZE"),
        (".output zoo/silu_block.onnxtxt", "name of a model"),
        (".show x.png", ".svg, .html"),
        (".help replase", "did you mean 'replace'"),
        (".open missing.onnx", "missing.onnx"),
    ],
)
def test_wrong_commands(shell, line, message):
    done = shell(line, "zoo", status=2 if message else 0)
    assert (message or "") in done.stderr


def test_open_use_and_close(values):
    count = "MATCH (m:Model) RETURN count(*);\n"
    silus = "MATCH silu(_) RETURN count(*);\n"
    script = (
        f"DEFINE silu(x) AS Mul(x, Sigmoid(x));\n.open {BLOCK}\n{count}.open zoo\n{count}"
        f".use early\n{silus}{FUSE}.use\n{silus}.close\n{count}.open zoo\n{silus}"
    )
    assert values(script) == [1, 3, 1, 2, 0, 3]


def test_edits_override_a_catalog(run, values):
    run("index", "zoo", "--db", "zoo.db")
    script = f"{COUNT_FUSED}{FUSE}{COUNT_FUSED}.undo\n{COUNT_FUSED}{FUSE}.save\n{COUNT_FUSED}"
    assert values(script, "zoo.db") == [0, 3, 0, 3]
    assert values(COUNT_FUSED, "zoo.db") == [3]


def test_a_text_model_is_saved_from_a_catalog(run, shell, tmp_path):
    run("index", BLOCK, "--db", "zoo.db")
    shell(".save copy.onnx\n.save copy.onnxtxt", "zoo.db")
    onnx.checker.check_model(tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnxtxt").read_bytes() == (tmp_path / BLOCK).read_bytes()


def test_summary_and_schema(shell):
    summary = shell(".summary", BLOCK).stdout
    assert re.search(r"inputs +image float\[batch,2,8,8\]\n", summary)
    assert re.search(r"parameters +28 float \(112 B\)\n", summary)
    assert re.search(r"Conv +3 █{40}\n", summary)
    assert re.search(r"Add +1 █{13}▎\n", summary)
    assert re.search(r"models +3\n", shell(".summary", "zoo").stdout)
    schemas = shell(
        ".mode csv\n.use feed\n.schema ReduceMean\n.use early\n.schema ReduceMean", "zoo"
    )
    assert re.findall(r"attribute,axes,(.*),all axes", schemas.stdout) == [
        "ints",
        '"ints, from input 1"',
    ]
    assert "opset 20" in shell(".schema Gelu", BLOCK, status=2).stderr


def test_parameters_output_and_read(shell, tmp_path):
    (tmp_path / "my script.oql").write_text(
        "RETURN $a AS a;\n.param $a = two words\nRETURN $a AS a;"
    )
    script = ".param a [1, 'b']\n.mode jsonl\n.output out.txt\n"
    script += ".read 'my script.oql'\n.output\nRETURN 3 AS a;"
    assert shell(script).stdout == '{"a": 3}\n'
    assert (tmp_path / "out.txt").read_text() == '{"a": [1, "b"]}\n{"a": "two words"}\n'
    (tmp_path / "loop.oql").write_text(".read loop.oql")
    assert "nested" in shell(".read loop.oql", status=2).stderr


def test_a_default_holds_for_later_lines(values):
    script = "DEFAULT $a = 1 + 1;\nDEFAULT $b = 3;\nRETURN [$a, $b];"
    assert values(script, "--param", "b=4") == [[2, 4]]


def test_the_saved_script_repeats_the_edits(run, shell, tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "silu.oql").write_text("DEFINE silu(x) AS Mul(x, Sigmoid(x));")
    script = """
        INCLUDE 'rules/silu.oql';
        MATCH (n:Add) SET n.op = 'Sub';
        .undo
        .param name 'first'
        MATCH y = silu(x) REPLACE y WITH HardSwish(x) RETURN x; RETURN 1;
        MATCH (n:Add) SET n.name = $name;
        .param name 'second'
        REPEAT { MATCH (n:Mul) WHERE n.name <> $name SET n.name = $name; } RETURN 2;
        EXPLAIN MATCH (n:Add) DELETE n;
        .save shell.onnx
        .script rules/all.oql
    """
    shell(script, BLOCK)
    run("rewrite", BLOCK, "-f", "rules/all.oql", "-o", "script.onnx")
    assert (tmp_path / "script.onnx").read_bytes() == (tmp_path / "shell.onnx").read_bytes()
    assert {"first", "second"} <= {n.name for n in onnx.load(tmp_path / "script.onnx").graph.node}


def test_a_result_is_not_used_after_an_edit(shell):
    done = shell(f"MATCH (n:Sigmoid) RETURN n;\n{FUSE}.show", BLOCK, status=2)
    assert "changed since" in done.stderr


def test_every_example_of_the_help_runs(run, shell, tmp_path):
    overview = shell(".help").stdout
    for command in re.findall(r"^  (\.\w+)", overview, re.MULTILINE):
        assert command in shell(f".help {command}").stdout
    topics = overview.split("Topics:")[1].split("labels")[0].replace(",", " ").split()
    assert {"match", "replace", "insert", "create", "set", "remove", "delete", "wrap"} <= set(
        topics
    )
    for topic in topics:
        examples = shell(f".help {topic}").stdout.split("\n\n")[1]
        if topic == "check":
            run("audit", "zoo", "-f", "-", input=examples)
        else:
            assert "error" not in shell(examples, "zoo").stderr
