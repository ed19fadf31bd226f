"""Pictures of subgraphs, patterns taken from them, and models made of them.

ONNXQL_PATTERN_ZOO names a folder of models to take the random subgraphs from.
"""

import json
import os
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

SILU = "MATCH y = Mul(x, Sigmoid(x)) RETURN x, y LIMIT 1"


def svg_texts(path):
    return [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]


def test_a_picture_as_text(run, example_zoo):
    done = run("query", example_zoo / "silu_block.onnxtxt", "-e", SILU, "--picture", "-")
    assert [line.split(" '")[0] for line in done.stdout.splitlines()] == [
        "○   Conv",
        "├─● Sigmoid",
        "●─╯ Mul",
        "├─○ GlobalAveragePool",
        "○   Mul",
    ]


def test_pictures_in_files(run, example_zoo, tmp_path):
    model = example_zoo / "early_exit.onnxtxt"
    for name in ["query.svg", "query.html", "query.dot"]:
        run("query", model, "-e", SILU, "--picture", name)
    run(model, "-e", SILU, "-e", ".show shell.svg")
    svg = (tmp_path / "query.svg").read_text()
    assert svg == (tmp_path / "shell.svg").read_text()
    assert svg in (tmp_path / "query.html").read_text()
    assert svg.count('class="node matched"') == 2
    texts = {text.strip() for text in svg_texts(tmp_path / "query.svg")}
    assert {"Sigmoid", "deep_head", "float[1,3]", "else_branch of If 'route'"} <= texts


def test_names_stay_text_in_pictures(run, save_model, tmp_path):
    name = '<script>&amp;"\\N]]>'
    model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }"))
    model.graph.node[0].name = name
    run("query", save_model(model), "-e", "MATCH (n:Op) RETURN n", "--picture", "out.svg")
    assert name in svg_texts(tmp_path / "out.svg")


def test_a_result_without_operators_cannot_be_drawn(run, example_zoo):
    done = run("query", example_zoo, "-e", "RETURN 1", "--picture", "-", status=2)
    assert "no operator or tensor" in done.stderr


def test_an_exported_part_computes_the_same(run, example_zoo, tmp_path):
    source = example_zoo / "feed_forward.onnxtxt"
    run(source, "-e", ".export normed activated part.onnx")
    part = onnx.load(tmp_path / "part.onnx")
    onnx.checker.check_model(part, full_check=True)
    hidden = np.random.default_rng(0).normal(size=(1, 2, 3)).astype(np.float32)
    whole = ReferenceEvaluator(onnx.parser.parse_model(source.read_text()))
    normed, activated = whole.run(["normed", "activated"], {"hidden": hidden})
    np.testing.assert_array_equal(
        ReferenceEvaluator(part).run(None, {"normed": normed}), [activated]
    )


@pytest.mark.parametrize("match", [SILU, "MATCH (n:If) RETURN n"])
def test_exports_from_and_with_bodies(run, example_zoo, tmp_path, match):
    run("query", example_zoo / "early_exit.onnxtxt", "-e", match, "--export", "part.onnx")
    onnx.checker.check_model(tmp_path / "part.onnx", full_check=True)


def test_ranks_that_onnx_cannot_infer_are_exported(run, save_model, tmp_path):
    path = save_model("""<ir_version: 6, opset_import: ["" : 11]>
        g (float[n, 6] x) => (float[n, 2, 3] y) <int64[1] first = {0}, int64[2] rest = {2, 3}> {
        s = Shape(x)  b = Gather(s, first)  t = Concat <axis = 0> (b, rest)
        r = Reshape(x, t)  a = Relu(r)  y = Neg(a) }""")
    assert (
        "Relu -> 'a' float[n,2,3]"
        in run(path, "-e", ".show a", "-e", ".export r a part.onnx").stdout
    )
    onnx.checker.check_model(tmp_path / "part.onnx", full_check=True)


def test_a_cycle_can_be_drawn_and_compared(run, save_model):
    path = save_model("g (float[n] x) => (float y) { a = Add(x, b)  b = Relu(a)  y = Neg(b) }")
    assert run(path, "-e", ".show").stdout.count("●") == 5
    run("diff", path, path)


def test_export_after_an_edit_and_never_over_a_source(run, save_model, tmp_path):
    path = save_model("g (float[2] x) => (float[2] y) { a = Relu(x)  y = Neg(a) }")
    run(path, "-e", "MATCH (n:Relu) SET n.op = 'Tanh'", "-e", ".export x y part.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "part.onnx").graph.node] == [
        "Tanh",
        "Neg",
    ]
    assert "open models" in run(path, "-e", f".export x a {path.name}", status=2).stderr


def test_a_pattern_reads_as_written_by_hand(run, example_zoo):
    done = run(example_zoo / "feed_forward.onnxtxt", "-e", ".pattern wide activated")
    assert (
        done.stdout
        == "MATCH y = Mul(Mul(x, Add(Erf(Div(x, 1.4142135)), 1.0)), 0.5)\nRETURN x, y;\n"
    )


def random_subgraph(graph, generator):
    """Up to 30 operators, grown from one along edges in both directions."""
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    producers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    neighbours = [[] for _ in nodes]
    for i, node in enumerate(nodes):
        for j in (producers[name] for name in node.input if name in producers):
            neighbours[i].append(j)
            neighbours[j].append(i)
    chosen = [generator.randrange(len(nodes))]
    for _ in range(generator.randrange(30)):
        if around := [j for i in chosen for j in neighbours[i] if j not in chosen]:
            chosen.append(generator.choice(around))
    return [nodes[i] for i in chosen]


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_a_pattern_matches_its_own_example(run, query, light_zoo, example_zoo):
    zoo = os.environ.get("ONNXQL_PATTERN_ZOO")
    paths = sorted(
        Path(zoo).glob("*.onnx") if zoo else [*light_zoo.glob("*.onnx"), *example_zoo.iterdir()]
    )
    generator = random.Random(7)
    examples = [paths[i % len(paths)] for i in range(200)]
    for path in paths:
        graph = onnx.load(path, "onnxtxt" if path.suffix == ".onnxtxt" else None, False).graph
        subgraphs = [random_subgraph(graph, generator) for _ in range(examples.count(path))]
        script = ""
        for nodes in subgraphs:
            names = json.dumps([node.output[0] for node in nodes])
            script += "MATCH (n:Op) WHERE n.graph.role = 'main' AND n.outputs[0].name IN "
            script += f"{names} RETURN collect(n);\n.pattern\n"
        printed = run(path, "--format", "jsonl", input=script).stdout
        patterns = re.findall(r"^(MATCH .*?)\nRETURN (.*?);$", printed, re.MULTILINE | re.DOTALL)
        script = ""
        for nodes, (match, returned) in zip(subgraphs, patterns, strict=True):
            read = {name for node in nodes for name in node.input}
            ends = [node.output[0] for node in nodes if not read & set(node.output)]
            roots = returned.split(", ")
            assert len(roots) == len(ends), match
            own = " AND ".join(f"{root}.name IN {json.dumps(ends)}" for root in roots)
            script += f"{match} WHERE {own} RETURN 1 LIMIT 1;\n"
        assert query(path, script) == [[1]] * len(subgraphs), script
