"""Runs the examples of the README and docs/.

The `console` blocks of a page run in order, in one folder that starts with a copy of examples/.
A command follows `$ `, and goes on while a quote or here-document is open or its line ends in a
backslash. What it prints, on both streams, must be what the page shows; `...` stands for any
text, and a command shown without output need only succeed. `$?` holds the last exit status.
The `onnxql` blocks of a page are typed into one shell on resnet50.onnx.
Each `oql` block must run on examples/zoo, after the page's earlier definitions.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from terminal import Terminal

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def is_whole(command):
    checked = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not checked.stderr and not command.endswith("\\\n")


def commands(block):
    lines = block.splitlines(keepends=True)
    while lines:
        assert lines[0].startswith("$ "), f"not a command: {lines[0]}"
        command = lines.pop(0)[2:]
        while lines and not is_whole(command):
            command += lines.pop(0)
        shown = ""
        while lines and not lines[0].startswith("$ "):
            shown += lines.pop(0)
        yield command, shown


def agrees(shown, printed):
    def tidy(text):
        return "".join(line.rstrip() + "\n" for line in text.strip().splitlines())

    pieces = re.split(r"^ *\.\.\.\n|\.\.\.", tidy(shown), flags=re.MULTILINE)
    return re.fullmatch(".*?".join(map(re.escape, pieces)), tidy(printed), re.DOTALL) is not None


def test_wildcard():
    assert agrees("a\n...\nd (... ms)", "a\nb\nc\nd (3 ms)\n")
    assert not agrees("a\n...\nd", "a\nb\nc\n")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_console_blocks(page, program, light_zoo, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(program.parent)
    (tmp_path / "light").symlink_to(light_zoo)
    environment = {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    status = 0
    for command, shown in (pair for b in blocks(page, "console") for pair in commands(b)):
        done = subprocess.run(
            ["bash", "-c", f"(exit {status}); {command}"],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        status = done.returncode
        holds = agrees(shown, done.stdout) if shown.strip() else status == 0
        assert holds, f"$ {command}printed, with status {status}:\n{done.stdout}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "oql")], ids=lambda p: p.name)
def test_oql_blocks(page, run, example_zoo):
    definitions = {}
    for block in blocks(page, "oql"):
        own = re.findall(r"^(DEFINE (\w+).*?;)", block, re.MULTILINE | re.DOTALL)
        for _, name in own:
            definitions.pop(name, None)
        script = "\n".join([*definitions.values(), block])
        definitions.update({name: text for text, name in own})
        if re.search(r"^CHECK ", block, re.MULTILINE):
            arguments, allowed = ["audit", "-f", "-"], (0, 1)
        elif re.search(r"\b(REPLACE|INSERT|CREATE|SET|REMOVE|DELETE|WRAP|REPEAT|RULE)\s", block):
            arguments, allowed = ["rewrite", "--dry-run", "-f", "-"], (0,)
        else:
            arguments, allowed = ["query", "-f", "-"], (0,)
        done = run(*arguments, example_zoo, input=script, status=None)
        assert done.returncode in allowed, f"{block}\n{done.stderr}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "onnxql")], ids=lambda p: p.name)
def test_shell_blocks(page, program, light_zoo, tmp_path):
    shutil.copy(light_zoo / "light_resnet50.onnx", tmp_path / "resnet50.onnx")
    terminal = Terminal(program, ["resnet50.onnx"], tmp_path, rows=60, columns=160)
    terminal.type("", line="onnxql>")
    for shown in re.split(r"^(?=\*?onnxql> )", "".join(blocks(page, "onnxql")), flags=re.MULTILINE)[
        1:
    ]:
        typed = re.findall(r"^(?:\*?onnxql| +\.\.\.)> (.*)", shown, re.MULTILINE)
        screen = terminal.enter("\r".join(typed))
        assert agrees(shown, screen.rpartition("\n")[0]), screen
    terminal.child.close(force=True)
