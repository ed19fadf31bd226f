"""Runs the cases of tests/language/*.toml.

A file has `models`, and `cases` that are lists: a name, a model's name or text, a query, and then
either its rows as JSON, or "error" or "warning" and the words that the message must hold.
"""

import json
import tomllib
from pathlib import Path

import pytest


def cases():
    for path in sorted((Path(__file__).parent / "language").glob("*.toml")):
        file = tomllib.loads(path.read_text())
        for name, model, query, *expected in file["cases"]:
            text = file["models"].get(model, model)
            yield pytest.param(text, query, expected, id=f"{path.stem}: {name}")


@pytest.mark.parametrize(("model", "text", "expected"), list(cases()))
def test_case(model, text, expected, run, query, save_model):
    path = save_model(model)
    if expected[0] in ("error", "warning"):
        message = run("query", path, "-e", text, status=2 if expected[0] == "error" else 0).stderr
        assert [word for word in expected[1:] if word not in message] == [], message
    else:
        assert query(path, text) == json.loads(expected[0])
