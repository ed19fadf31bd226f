"""The command line's frame: help, options, exit statuses and output formats."""

import csv
import io
import json
import os
import re
import subprocess

import pytest

AWKWARD = (
    r"RETURN 'a,\"b\"\nc|d' AS text, null AS nothing, [1, 'n'] AS list, 0.0 / 0.0 AS nan, -1 AS n"
)


@pytest.fixture
def printed(run, example_zoo):
    return lambda text, *options: run("query", example_zoo, "-e", text, *options).stdout


def test_version(run):
    assert re.fullmatch(r"onnxql \d+\.\d+\.\d+\n", run("--version").stdout)


def test_every_command_has_help_with_examples(run):
    listed = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (\w+)", listed, re.MULTILINE)
    assert {"shell", "query", "rewrite", "index", "audit", "diff"} <= set(names)
    for name in names:
        text = run(name, "--help").stdout
        assert text == run("help", name).stdout
        options, examples = text.split("Examples:\n")
        assert "onnxql " in examples
        for option in re.findall(r" (--[a-z-]+)", examples):
            assert option in options


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qeury", "."], "did you mean 'query'"),
        (["query"], "SOURCE"),
        (["query", "."], "-e TEXT or -f FILE"),
        (["query", "missing.onnx", "-e", "RETURN 1"], "missing.onnx"),
        (["query", ".", "-f", "missing.oql"], "missing.oql"),
        (["query", ".", "-e", "RETURN 1", "--fromat", "csv"], "did you mean '--format'"),
        (["query", ".", "-e", "RETURN 1", "--format", "jsn"], "did you mean 'json'"),
        (["query", ".", "-e", "RETURN 1", "-j", "many"], "whole number"),
        (["query", ".", "-e", "RETURN 1", "--timeout", "soon"], "a time such as"),
        (["query", ".", "-e", "RETURN 1", "--memory", "8"], "a size such as"),
        (["query", ".", "-e", "RETURN 1", "--param", "x"], "NAME=VALUE"),
        (["query", ".", "-e", "RETURN 1", "--picture", "a.png"], ".svg"),
        (["query", ".", "-e", "MATCH (n:Relu) DELETE n"], "rewrite"),
        (["diff", "a", "b", "c"], "one argument too many"),
    ],
)
def test_wrong_calls(run, arguments, message):
    done = run(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_table(printed):
    assert printed("UNWIND ['模型', null] AS name RETURN name, 12 AS size").splitlines() == [
        "┌──────┬──────┐",
        "│ name │ size │",
        "├──────┼──────┤",
        "│ 模型 │   12 │",
        "│ null │   12 │",
        "└──────┴──────┘",
    ]


def test_json(printed):
    row = {"text": 'a,"b"\nc|d', "nothing": None, "list": [1, "n"], "nan": "NaN", "n": -1}
    assert json.loads(printed(AWKWARD, "--format", "json")) == [row]
    assert json.loads(printed(AWKWARD, "--format", "jsonl")) == row
    assert json.loads(printed("UNWIND [] AS a RETURN a", "--format", "json")) == []


def test_csv(printed):
    rows = list(csv.reader(io.StringIO(printed(AWKWARD, "--format", "csv"))))
    assert rows == [
        ["text", "nothing", "list", "nan", "n"],
        ['a,"b"\nc|d', "", "[1, 'n']", "NaN", "-1"],
    ]
    assert printed("RETURN '=1+1' AS formula", "--format", "csv") == "formula\n'=1+1\n"


def test_markdown(printed):
    text = printed("RETURN 'a|<b>' AS x_y", "--format", "markdown")
    assert text == "| x_y |\n| --- |\n| a\\|\\<b> |\n"


@pytest.mark.parametrize("name", ["table", "csv", "json", "jsonl", "markdown"])
def test_control_characters_are_escaped(printed, name):
    text = printed(r"RETURN '\u001b[2J\u009b' AS a, ['\u001b'] AS b", "--format", name)
    assert "2J" in text and "\x1b" not in text and "\x9b" not in text


def test_parameters(printed):
    options = ["--param", "a=[1, 2.5]", "--param", "b=x=y", "--format", "jsonl"]
    assert printed("RETURN $a AS a, $b AS b", *options) == '{"a": [1, 2.5], "b": "x=y"}\n'


def test_a_timeout_stops_a_query(run):
    endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a % b)"
    assert "time" in run("query", ".", "-e", endless, "--timeout", "50ms", status=3).stderr


@pytest.mark.parametrize(
    ("sink", "status", "message"), [("| head -1", 141, ""), (">/dev/full", 3, "No space")]
)
def test_output_that_cannot_be_written(program, example_zoo, sink, status, message):
    line = f'set -o pipefail; "$0" query "$1" -e "UNWIND range(1, 1000000) AS n RETURN n" {sink}'
    done = subprocess.run(
        ["bash", "-c", line, program, example_zoo], capture_output=True, text=True
    )
    assert done.returncode == status
    assert message in done.stderr if message else done.stderr == ""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("onnxql qu", ["query"]),
        ("onnxql query zoo --pi", ["--picture"]),
        ("onnxql query zoo --format j", ["json", "jsonl"]),
        ("onnxql rewrite zoo -f std:pat", ["patterns"]),
        ("onnxql completion ", ["bash", "zsh"]),
        ("onnxql query zo", []),  # Left to bash, which offers files.
    ],
)
def test_bash_completion(run, line, offered):
    script = run("completion", "bash").stdout + '\n_onnxql; echo "${COMPREPLY[@]}"'
    environment = {**os.environ, "COMP_LINE": line, "COMP_POINT": str(len(line))}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")
