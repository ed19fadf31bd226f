"""Where `onnxql rewrite` puts models and their external data, and what it says of them."""

import json
import os
import shutil

import onnx
import pytest

from model_files import (
    DOUBLE_A,
    NOTHING,
    TO_TANH,
    bare,
    contents,
    external,
    locations,
    op_types,
    relocate,
    weighted,
    weights,
)

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
NEG = "g (float[2] x) => (float[2] y) { y = Neg(x) }"


def test_output_gets_every_model_in_its_layout(run, save_model, tmp_path):
    save_model(weighted(), "zoo/a/m.onnx", **external())
    (tmp_path / "zoo/b/data").mkdir(parents=True)
    save_model(weighted(5), "zoo/b/m.onnx", **external("data/m.bin"))
    save_model(weighted(7), "zoo/m.onnx").chmod(0o640)
    (tmp_path / "zoo/t.onnxtxt").write_text(f'<opset_import: ["" : 18]>\n# a comment\n{RELU}')
    run("rewrite", "zoo", "-e", NOTHING, "-o", "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "zoo")
    assert (tmp_path / "out/m.onnx").stat().st_mode & 0o777 == 0o640


def test_in_place_touches_only_what_changes(run, save_model, tmp_path):
    changed = save_model(weighted(), "zoo/m.onnx", **external())
    changed.chmod(0o604)
    others = [save_model(NEG, "zoo/n.onnx"), tmp_path / "zoo/model.data"]
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in others]
    done = run("rewrite", "zoo", "-e", TO_TANH, "--in-place")
    assert "1 of 2 models changed: 1 row applied. Wrote 1 model in place." in done.stdout
    assert op_types(changed) == ["Add", "Mul", "Tanh"]
    assert changed.stat().st_mode & 0o777 == 0o604
    assert [(path.stat().st_ino, path.stat().st_mtime_ns) for path in others] == before


def test_dry_run_reports_and_writes_nothing(run, save_model, tmp_path):
    save_model(RELU)
    before = contents(tmp_path)
    done = run("rewrite", "model.onnx", "-e", f"RULE smooth AS {TO_TANH}", "--dry-run")
    assert "model.onnx: 1 -> 1 operators (Relu -1, Tanh +1)\n  smooth: 1 applied" in done.stdout
    assert contents(tmp_path) == before


def test_json_summary_has_rows_applied_and_skipped(run, save_model, tmp_path):
    save_model("g (float[2] x) => (float[2] y) { a = Relu(x) b = Relu(a) y = Relu(b) }", "z/a.onnx")
    save_model(NEG, "z/b.onnx")
    (tmp_path / "z/c.onnx").touch()
    script = "RULE twice AS MATCH y = Relu(Relu(x)) REPLACE y WITH Abs(x)"
    done = run("rewrite", "z", "-e", script, "-o", "out", "--format", "json", status=3)
    a, b, c = json.loads(done.stdout)
    assert [each["status"] for each in (a, b, c)] == ["changed", "unchanged", "failed"]
    assert [each["output"] for each in (a, b, c)] == ["out/a.onnx", "out/b.onnx", None]
    [rule] = a["rules"]
    [skipped] = rule["skipped"]
    assert (rule["rule"], rule["applied"], skipped["rows"]) == ("twice", 1, 1)
    assert "earlier row" in skipped["reason"]
    assert "empty" in c["error"]


def test_statements_return_rows_for_each_model(run, save_model, tmp_path):
    save_model(RELU, "z/a.onnx")
    save_model(NEG, "z/b.onnx")
    run("index", "z", "--db", "z.db")
    script = f"{TO_TANH} RETURN n.op AS was;\nMATCH (n:Op) RETURN n.op AS op, count(*) AS uses"
    for source in ("z", "z.db"):
        a, b = json.loads(
            run("rewrite", source, "-e", script, "--dry-run", "--format", "json").stdout
        )
        assert a["results"] == [
            {"statement": "line 1", "rows": [{"was": "Relu"}]},
            {"statement": "line 2", "rows": [{"op": "Tanh", "uses": 1}]},
        ]
        assert b["results"] == [{"statement": "line 2", "rows": [{"op": "Neg", "uses": 1}]}]
    done = run("rewrite", "z", "-e", f"{TO_TANH}; MATCH (n:Tanh) RETURN n", "--in-place")
    assert "│ Tanh -> 'y' float[2] │" in done.stdout
    assert op_types(tmp_path / "z/a.onnx") == ["Tanh"]


def test_a_script_that_only_reads_is_refused(run, save_model):
    done = run("rewrite", save_model(RELU), "-e", "MATCH (n) RETURN n", "--in-place", status=2)
    assert "`onnxql query` runs it" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "b", "-o", "out"], "would both be written to"),
        (["a/m.onnx", "b/m.onnx", "-o", "one.onnx"], "names one file"),
        (["a", "a/in/m.onnx", "-o", "a/in"], "would replace the source"),
        (["a"], "say where the results go"),
        (["a", "-o", "out", "--in-place"], "exclude each other"),
        (["a", "--in-place", "-e", f"EXPLAIN {TO_TANH}"], "changes nothing"),
    ],
)
def test_a_wrong_call_writes_nothing(run, save_model, tmp_path, arguments, message):
    for name in ("a/m.onnx", "b/m.onnx", "a/in/m.onnx"):
        save_model(RELU, name)
    before = contents(tmp_path)
    assert message in run("rewrite", "-e", TO_TANH, *arguments, status=2).stderr
    assert contents(tmp_path) == before


def test_rewriting_again_keeps_the_size_of_the_data(run, save_model, tmp_path):
    path = save_model(weighted(), **external())
    sizes = set()
    for a in (2, 4, 8):
        run("rewrite", path, "-e", DOUBLE_A, "--in-place")
        assert weights(path) == [a, 3]
        [data] = set(locations(path))
        assert set(contents(tmp_path)) == {"model.onnx", data}
        sizes.add((tmp_path / data).stat().st_size)
    assert len(sizes) == 1
    assert sizes.pop() < 90_000


@pytest.mark.parametrize("other_name", ["other.onnx", "other.bak"])
def test_a_shared_data_file_is_kept(run, save_model, tmp_path, other_name):
    path = save_model(weighted(), **external())
    other = shutil.copy(path, tmp_path / other_name)
    run("rewrite", path, "-e", DOUBLE_A, "--in-place")
    assert weights(path) == [2, 3]
    assert weights(other) == [1, 3]


def test_shared_data_goes_with_its_last_user(run, save_model, tmp_path):
    first = save_model(weighted(), "zoo/0.onnx", **external())
    paths = [first, *(shutil.copy(first, tmp_path / f"zoo/{i}.onnx") for i in range(1, 12))]
    run("rewrite", "zoo", "-e", TO_TANH, "-o", "out", "-j", 4)
    assert len(contents(tmp_path / "out")) == len(paths) + 1
    run("rewrite", "zoo", "-e", DOUBLE_A, "--in-place", "-j", 4)
    assert all(weights(path) == [2, 3] for path in paths)
    assert not (tmp_path / "zoo/model.data").exists()


def test_data_files_of_one_name_do_not_meet_in_the_output(run, save_model, tmp_path):
    sources = [save_model(weighted(a), f"{a}/m{a}.onnx", **external()) for a in (1, 2)]
    run("rewrite", *sources, "-e", TO_TANH, "-o", "out")
    assert [weights(tmp_path / f"out/m{a}.onnx") for a in (1, 2)] == [[1, 3], [2, 3]]


def test_output_beside_the_source_spares_its_data(run, save_model, tmp_path):
    path = save_model(weighted(), **external())
    for script, a in ((TO_TANH, 1), (DOUBLE_A, 2), (TO_TANH, 1)):
        run("rewrite", path, "-e", script, "-o", "new.onnx")
        assert weights(tmp_path / "new.onnx") == [a, 3]
        assert weights(path) == [1, 3]
    assert set(contents(tmp_path)) == {"model.onnx", "model.data", "new.onnx"}


@pytest.mark.parametrize("weights_option", ["keep", "embed"])
def test_the_output_never_replaces_the_data(run, save_model, tmp_path, weights_option):
    path = save_model(weighted(), **external())
    before = contents(tmp_path)
    done = run("rewrite", path, "--weights", weights_option, "-o", "model.data", status=3)
    assert "would replace the model's external data" in done.stderr
    assert contents(tmp_path) == before


def test_an_older_output_leaves_no_trace(run, save_model, tmp_path):
    for a in (1, 5):
        save_model(weighted(a), f"{a}/m.onnx", **external())
        run("rewrite", a, "-e", DOUBLE_A, "-o", "used")
    run("rewrite", 5, "-e", DOUBLE_A, "-o", "fresh")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")


def test_one_file_for_each_tensor_stays_so(run, save_model, tmp_path):
    save_model(weighted(), "in/m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    run("rewrite", "in", "-e", DOUBLE_A, "-o", "out")
    assert set(contents(tmp_path / "out")) == {"m.onnx", "b", "m.onnx.data"}
    assert weights(tmp_path / "out/m.onnx") == [2, 3]


def test_weights_move_out_and_in(run, save_model, tmp_path):
    path = save_model(weighted())
    original = contents(tmp_path)
    run("rewrite", path, "--weights", "external", "--in-place")
    assert locations(path) == ["model.onnx.data"] * 2
    assert weights(path) == [1, 3]
    run("rewrite", path, "--weights", "embed", "--in-place")
    assert contents(tmp_path) == original


@pytest.fixture
def cache(save_model, tmp_path):
    """A model and its data that are both links into a folder of blobs."""
    save_model(weighted(), "blobs/model.onnx", **external("model.onnx_data"))
    (tmp_path / "snapshot").mkdir()
    for name, blob in (("model.onnx", "1f"), ("model.onnx_data", "2e")):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    return tmp_path / "snapshot/model.onnx"


def test_a_cache_of_links_is_read_and_copied(run, query, cache, tmp_path):
    assert query(cache, "MATCH (w:Const) RETURN stats(w).max ORDER BY w.name") == [[1], [3]]
    run("rewrite", cache, "-e", TO_TANH, "-o", "out", "--tolerance", 1e9)
    assert weights(tmp_path / "out/model.onnx") == [1, 3]


@pytest.mark.parametrize(("script", "a"), [(TO_TANH, 1), (DOUBLE_A, 2)])
def test_a_cache_is_never_overwritten(run, cache, tmp_path, script, a):
    blobs = contents(tmp_path / "blobs")
    run("rewrite", cache, "-e", script, "--in-place")
    assert contents(tmp_path / "blobs") == blobs
    assert weights(cache) == [a, 3]


def test_an_output_is_not_written_through_links(run, save_model, cache, tmp_path):
    blobs = contents(tmp_path / "blobs")
    source = save_model(weighted(5), "in/model.onnx", **external("model.onnx_data"))
    run("rewrite", source, "-e", TO_TANH, "-o", cache)
    assert contents(tmp_path / "blobs") == blobs
    assert weights(cache) == [5, 3]


def test_a_link_to_another_source_gets_the_script_once(run, save_model, tmp_path):
    save_model(RELU, "zoo/v3.onnx")
    link = tmp_path / "zoo/latest.onnx"
    link.symlink_to("v3.onnx")
    run("rewrite", "zoo", "-e", "MATCH y = Relu(_) INSERT Neg(y) AFTER y", "--in-place")
    assert link.is_symlink()
    assert op_types(link) == ["Relu", "Neg"]


@pytest.mark.parametrize("location", ["{outside}", "../model.data", "a/../../model.data", "link"])
def test_data_outside_the_folder_is_never_read(run, save_model, tmp_path, location):
    outside = tmp_path / "model.data"
    (tmp_path / "zoo/a").mkdir(parents=True)
    (tmp_path / "zoo/link").symlink_to(outside)
    path = save_model(weighted(), **external()).rename(tmp_path / "zoo/m.onnx")
    relocate(path, location.format(outside=outside))
    before = contents(tmp_path)
    for arguments in (
        ["query", "-e", "MATCH (w:Const) RETURN stats(w)"],
        ["rewrite", "-e", NOTHING, "-o", "out"],
        ["rewrite", "-e", DOUBLE_A, "--in-place"],
        ["rewrite", "-e", TO_TANH, "--dry-run", "--verify"],
        ["rewrite", "--weights", "embed", "--in-place"],
    ):
        assert "leads outside the model's folder" in run(*arguments, path, status=3).stderr
    assert contents(tmp_path) == before


def test_missing_data_is_told_and_its_references_are_kept(run, save_model, tmp_path):
    path = save_model(weighted(), **external())
    (tmp_path / "model.data").unlink()
    assert "model.data' is missing" in run("rewrite", path, "-e", TO_TANH, "-o", "out").stderr
    assert bare(tmp_path / "out/model.onnx").graph.initializer == bare(path).graph.initializer


@pytest.mark.parametrize("arguments", [["-e", TO_TANH], ["--weights", "embed"]])
def test_data_that_is_cut_off_is_not_passed_on_as_whole(run, save_model, tmp_path, arguments):
    path = save_model(weighted(), **external())
    os.truncate(tmp_path / "model.data", 50_000)
    done = run("rewrite", path, *arguments, "-o", "out", status=3)
    assert "past the end of" in done.stderr
    assert "model.data" in done.stderr
    assert not (tmp_path / "out/model.onnx").exists()


def test_the_extension_chooses_the_form(run, save_model, tmp_path):
    run("rewrite", save_model(RELU), "-e", TO_TANH, "-o", "m.onnxtxt")
    assert "Tanh" in (tmp_path / "m.onnxtxt").read_text()
    run("rewrite", "m.onnxtxt", "-e", NOTHING, "-o", "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert op_types(tmp_path / "m.onnx") == ["Tanh"]


def test_a_catalog_is_not_trusted_when_stale_and_is_refreshed(run, query, save_model, tmp_path):
    for name, model in (("a", RELU), ("b", NEG), ("c", NEG)):
        save_model(model, f"zoo/{name}.onnx")
    run("index", "zoo", "--db", "zoo.db")
    save_model(RELU, "zoo/b.onnx")
    done = run("rewrite", "zoo.db", "-e", TO_TANH, "--in-place", "--format", "json")
    assert [each["operators_before"] for each in json.loads(done.stdout)] == [1, 1, 0]
    run("rewrite", "zoo.db", "-e", NOTHING, "-o", "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "zoo")
    shutil.rmtree(tmp_path / "zoo")
    assert query("zoo.db", "MATCH (n:Op) RETURN n.op") == [["Tanh"], ["Tanh"], ["Neg"]]
