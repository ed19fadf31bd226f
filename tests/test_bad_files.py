"""Files that are damaged or are no models, and sound files as people really save them."""

import json
import random

import numpy as np
import pytest
from onnx import numpy_helper

from model_files import NOTHING, TO_TANH, contents, external, weighted, weights

COUNT = "MATCH (n:Op) RETURN count(*)"
WHOLE = weighted().SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
            "Git LFS pointer",
        ),
        (b"", "an empty file"),
        (WHOLE[: len(WHOLE) // 2], "cut off"),
        (b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "an HTML page"),
        (
            numpy_helper.from_array(np.ones((2, 3), np.float32), "t").SerializeToString(),
            "TensorProto",
        ),
        (b"PK\x03\x04\x00\x00", "a zip archive"),
        (b"g (float[2] x) => (float[2] y) { y = Relu(x) }", "the extension .onnxtxt"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_model_is_named_and_the_rest_is_done(
    run, save_model, tmp_path, content, message
):
    save_model(weighted(), "zoo/good.onnx")
    (tmp_path / "zoo/bad.onnx").write_bytes(content)
    done = run("rewrite", "zoo", "-e", TO_TANH, "-o", "out", status=3)
    [line] = done.stderr.splitlines()
    assert "zoo/bad.onnx" in line
    assert message in line
    assert list(contents(tmp_path / "out")) == ["good.onnx"]


def test_every_truncated_copy_is_refused(run, light_zoo, tmp_path):
    whole = (light_zoo / "light_squeezenet.onnx").read_bytes()
    sizes = [*range(40), *range(40, len(whole), 97), *range(len(whole) - 12, len(whole))]
    for size in sizes:
        (tmp_path / f"{size}.onnx").write_bytes(whole[:size])
    done = run("rewrite", ".", "-e", TO_TANH, "--dry-run", "--format", "json", status=3)
    assert {report["status"] for report in json.loads(done.stdout)} == {"failed"}


def test_corrupted_copies_fail_one_by_one(run, light_zoo, tmp_path):
    whole = (light_zoo / "light_squeezenet.onnx").read_bytes()
    choice = random.Random(1)
    (tmp_path / "zoo").mkdir()
    for copy in range(200):
        damaged = bytearray(whole)
        for _ in range(choice.randint(1, 4)):
            damaged[choice.randrange(len(whole))] = choice.randrange(256)
        (tmp_path / f"zoo/{copy}.onnx").write_bytes(damaged)
    reads = (
        "MATCH (n)-[t]->() RETURN count(t.shape), count(n.attrs), count(n.pads), count(digest(t))"
    )
    run("query", "zoo", "-e", reads, status=3)
    run("index", "zoo", "--db", "zoo.db", status=3)
    done = run("rewrite", "zoo", "-e", TO_TANH, "-o", "out", "--format", "json", status=3)
    reports = json.loads(done.stdout)
    assert len(reports) == 200
    assert all(report["model"] in done.stderr for report in reports if report["error"])
    written = {report["output"] for report in reports if not report["error"]}
    assert written == {f"out/{name}" for name in contents(tmp_path / "out")}
    run("query", "out", "-e", COUNT)


@pytest.mark.parametrize(
    ("operator", "fault"),
    [
        ("Attention<q_num_heads = 2, kv_num_heads = 0>(x, x, x)", "kv_num_heads cannot be 0"),
        ("DepthToSpace<blocksize = 4294967296>(image)", "blocksize cannot be"),
        ("GatherND<batch_dims = -99>(x, places)", "batch_dims cannot be -99"),
        ('Einsum<equation = "...->...a">(x)', "an index that no operand has"),
        ("SplitToSequence(x, zero)", "split cannot be 0"),
        ('Einsum<equation = "...,...">(x, image)', "different numbers of axes"),
        ("LayerNormalization<axis = 4294967295>(x, x)", "axis cannot be"),
        ("OneHot(places, none, pair)", "depth is empty"),
        ("Split<num_outputs = 2147483647>(x)", "num_outputs cannot be"),
        ("Reshape(x, long)", "more than 1024 axes"),
        ("ConstantOfShape(long)", "more than 1024 axes"),
        ("Col2Im(x, long, long)", "more than 1024 axes"),
    ],
)
def test_values_that_would_crash_onnx_inference(run, save_model, operator, fault):
    path = save_model(f"""<ir_version: 11, opset_import: ["" : 23]>
        g (float[2,4,8] x, float[1,4,2,2] image, int64[2,1] places, int64[9999999999] long)
        => (float[2,4,8] y) <int64 zero = {{0}}, int64[0] none = {{}}, float[2] pair = {{0, 1}}>
        {{ bad = {operator} y = Relu(x) }}""")
    assert fault in run("audit", path, "--format", "json", status=1).stdout


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_crlf_and_a_bom_change_nothing(run, example_zoo, tmp_path, start):
    sources = {
        "m.onnxtxt": example_zoo / "silu_block.onnxtxt",
        "s.oql": example_zoo.parent / "fuse_silu.oql",
    }
    for name, source in sources.items():
        (tmp_path / name).write_bytes(start + source.read_bytes().replace(b"\n", b"\r\n"))
    run("rewrite", sources["m.onnxtxt"], "-f", sources["s.oql"], "-o", "clean.onnx")
    run("rewrite", "m.onnxtxt", "-f", "s.oql", "-o", "windows.onnx")
    assert b"QuickGelu" in (tmp_path / "clean.onnx").read_bytes()
    assert (tmp_path / "windows.onnx").read_bytes() == (tmp_path / "clean.onnx").read_bytes()
    run("rewrite", "m.onnxtxt", "-e", NOTHING, "-o", "same.onnxtxt")
    assert (tmp_path / "same.onnxtxt").read_bytes() == (tmp_path / "m.onnxtxt").read_bytes()


def test_spaces_accents_and_capitals_in_paths(run, save_model, tmp_path):
    save_model(
        weighted(), "mes modèles/réseau 1.ONNX", format="protobuf", **external("poids é.bin")
    )
    (tmp_path / "règle un.oql").write_text("MATCH y = Relu(x) REPLACE y WITH Max(x, 0)")
    run("rewrite", "mes modèles", "-f", "règle un.oql", "-o", "déjà fait", "--verify")
    assert set(contents(tmp_path / "déjà fait")) == {"réseau 1.ONNX", "poids é.bin"}
    assert weights(tmp_path / "déjà fait/réseau 1.ONNX") == [1, 3]
