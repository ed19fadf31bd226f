"""`onnxql audit`: running checks, choosing them, baselines, and the formats of reports."""

import html
import json
import re
import resource
import shutil
import subprocess

import onnx
import pytest

from model_files import contents

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
TWO = "g (float[2] x) => (float[2] y) { a = Relu(x) y = Relu(a) }"
NESTED = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (bool c, float[2] x) => (float[2] y) {
    y = If(c) <then_branch = t () => (float[2] a) { a = Relu(x) },
               else_branch = e () => (float[2] b) { b = local.F(x) }> }
<domain: "local", opset_import: ["" : 18]>
F (p) => (q) { q = Relu(p) }"""
CHECKS = """
// Relu has a kink.
CHECK no_relu WARNING 'The target has no Relu' AS MATCH (n:Relu) RETURN n;
CHECK counted NOTE 'Several operators' AS
MATCH (n:Op) WITH count(*) AS ops WHERE ops > 1 RETURN ops;
CHECK no_tanh ERROR 'The target has no Tanh' AS MATCH (n:Tanh) RETURN n;
"""
HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--&amp;{0}[a](b)\x1b[31m\u202e"


@pytest.fixture
def audit(run):
    """audit(*arguments) runs CHECKS, and gives the findings."""

    def findings(*arguments, status=0):
        done = run("audit", *arguments, "-e", CHECKS, "--format", "json", status=status)
        return json.loads(done.stdout)

    return findings


@pytest.fixture
def hostile_zoo(save_model, tmp_path):
    model = onnx.load(save_model(TWO))
    model.graph.node[0].name = model.graph.node[0].output[0] = HOSTILE
    model.graph.node[1].input[0] = HOSTILE
    model.graph.node.add(op_type=HOSTILE, input=["y"], output=["z"])
    save_model(model, "zoo/<img src=x> 100% #é.onnx")
    save_model(NESTED, "zoo/nested.onnx")
    (tmp_path / "zoo/<i>empty.onnx").touch()


def test_a_finding_names_model_graph_and_operators(audit, save_model):
    save_model(NESTED)
    found = audit("model.onnx", "--select", "no_relu")
    assert [(f["model"], f["graph"], f["operators"]) for f in found] == [
        ("model.onnx", "then_branch of If -> 'y'", ["Relu -> 'a'"]),
        ("model.onnx", "function local.F", ["Relu -> 'q'"]),
    ]
    assert (found[0]["severity"], found[0]["message"]) == ("warning", "The target has no Relu")
    assert found[0]["evidence"]["n"]["op"] == "Relu"


def test_aggregates_run_on_each_model_alone(audit, run, save_model):
    for name, text in {"a": RELU, "b": TWO, "c": RELU}.items():
        save_model(text, f"zoo/{name}.onnx")
    found = audit("zoo", "--select", "counted")
    assert [(f["model"], f["evidence"]) for f in found] == [("zoo/b.onnx", {"ops": 2})]
    run("index", "zoo", "--db", "zoo.db")
    assert audit("zoo.db") == audit("zoo", "-j", "1")


def test_exit_status_follows_severity(audit, save_model, tmp_path):
    save_model(RELU)
    audit("model.onnx")
    audit("model.onnx", "--fail-on", "warning", status=1)
    save_model(RELU.replace("Relu", "Tanh"))
    audit("model.onnx", status=1)
    audit("model.onnx", "--fail-on", "never")
    (tmp_path / "empty.onnx").touch()
    assert len(audit("empty.onnx", "model.onnx", status=3)) == 1


def test_a_check_that_fails_does_not_stop_the_others(run, save_model):
    save_model(RELU)
    script = "CHECK odd ERROR AS MATCH (n:Op) RETURN 1 / (size(n.inputs) - 1);" + CHECKS
    done = run("audit", "model.onnx", "-e", script, status=3)
    assert "odd could not run" in done.stderr
    assert "The target has no Relu" in done.stdout


def test_checks_are_selected_listed_and_explained(audit, run, save_model):
    save_model(TWO)
    assert {f["check"] for f in audit("model.onnx", "--ignore", "no_*")} == {"counted"}
    assert [c["check"] for c in audit("--list", "--select", "counted,no_tanh")] == [
        "counted",
        "no_tanh",
    ]
    explained = run("audit", "-e", CHECKS, "--explain", "no_relu").stdout
    assert "Relu has a kink." in explained
    assert "MATCH (n:Relu) RETURN n" in explained
    assert (
        "1 check on 1 model: no findings"
        in run("audit", "model.onnx", "--select", "trigger").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--ignore", "cycel"], "did you mean 'cycle'"),
        (["--ignore", "*"], "no CHECK"),
        (["-e", "MATCH (n) RETURN n"], "only CHECK"),
        (["-e", CHECKS + "CHECK no_relu NOTE AS RETURN 1"], "already a check"),
        (["--baseline", "absent.json"], "absent.json"),
        (["--baseline", "model.onnx"], "cannot use the baseline"),
        (["-o", "model.onnx"], "name of a model"),
        (["--write-baseline", "model.onnx"], "name of a model"),
        (["--write-baseline", "a.json", "-o", "a.json"], "is the baseline"),
    ],
)
def test_wrong_calls_are_refused(run, save_model, arguments, words):
    save_model(RELU)
    assert words in run("audit", "model.onnx", *arguments, status=2).stderr


def test_a_report_replaces_neither_its_checks_nor_its_baseline(run, save_model, tmp_path):
    save_model(RELU)
    (tmp_path / "checks").write_text(CHECKS)
    run("audit", "model.onnx", "-f", "checks", "--write-baseline", "known")
    before = contents(tmp_path)
    for name in before:
        run(
            "audit",
            "model.onnx",
            "-f",
            "checks",
            "--baseline",
            "known",
            "-o",
            f"./{name}",
            status=2,
        )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("option", ["-o", "--write-baseline"])
def test_a_file_that_cannot_be_finished_stays_as_it_was(run, save_model, tmp_path, option):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    save_model(TWO)
    (tmp_path / "old.json").write_text("earlier")
    before = contents(tmp_path)
    done = run(
        "audit", "model.onnx", "-e", CHECKS, option, "old.json", preexec_fn=little_room, status=3
    )
    assert "cannot write 'old.json'" in done.stderr
    assert contents(tmp_path) == before


def test_a_report_goes_through_links_and_to_devices(run, save_model, tmp_path):
    save_model(RELU)
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    run("audit", "model.onnx", "--format", "json", "-o", "link")
    assert (tmp_path / "real").read_text() == "[]\n"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert run("audit", "model.onnx", "--format", "json", "-o", "/dev/stdout").stdout == "[]\n"


def test_corrupted_copies_are_audited_or_named(run, save_model, tmp_path):
    whole = save_model(NESTED).read_bytes()
    (tmp_path / "zoo").mkdir()
    for at, byte in enumerate(whole):
        (tmp_path / f"zoo/{at}.onnx").write_bytes(whole[:at] + bytes([byte ^ 1]) + whole[at + 1 :])
    done = run("audit", "zoo", "--select", "*", "--format", "html", status=3)
    assert done.stdout.endswith("</html>\n")
    assert all(line.startswith("error: zoo/") for line in done.stderr.splitlines())


def test_files_from_windows(run, save_model, tmp_path):
    save_model(TWO)
    (tmp_path / "checks.oql").write_text(CHECKS, encoding="utf-8-sig", newline="\r\n")
    listed = json.loads(run("audit", "-f", "checks.oql", "--list", "--format", "json").stdout)
    assert listed[0]["explanation"] == "Relu has a kink."
    run("audit", "model.onnx", "-e", CHECKS, "--write-baseline", "known.json")
    known = tmp_path / "known.json"
    known.write_text(known.read_text(), encoding="utf-8-sig", newline="\r\n")
    run("audit", "model.onnx", "-f", "checks.oql", "--baseline", known, "--fail-on", "note")
    run("audit", "model.onnx", "-f", "std:portability", "--param", "operators=\ufeffRelu\r\nAdd\r")


def test_a_misspelt_label_is_pointed_out(run, save_model):
    save_model(RELU)
    assert (
        "'Relu'"
        in run("audit", "model.onnx", "-e", "CHECK a ERROR AS MATCH (n:relu) RETURN n").stderr
    )


def test_a_baseline_leaves_only_new_findings(audit, save_model, tmp_path):
    strict = ("--fail-on", "warning", "--select", "no_relu")

    def new(source, status):
        found = audit(source, *strict, "--baseline", "accepted.json", status=status)
        return [(f["model"], *f["operators"]) for f in found]

    save_model(RELU, "zoo/sub/a.onnx")
    assert len(audit("zoo", *strict, "--write-baseline", "accepted.json")) == 1
    assert new("zoo", 0) == new(tmp_path / "zoo/sub/a.onnx", 0) == []
    save_model(RELU, "other/sub/a.onnx")
    assert new("other", 1) == [("other/sub/a.onnx", "Relu -> 'y'")]
    save_model(TWO, "zoo/sub/a.onnx")
    assert new("zoo", 1) == [("zoo/sub/a.onnx", "Relu -> 'a'")]
    (tmp_path / "zoo").rename(tmp_path / "moved")
    assert new("moved", 1) == [("moved/sub/a.onnx", "Relu -> 'a'")]


def test_a_table_shows_hostile_names_as_text(run, hostile_zoo):
    done = run("audit", "zoo", "-e", CHECKS, status=3)
    assert "onerror" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stdout.endswith(
        "3 checks on 3 models: 4 warnings, 2 notes; 1 model not fully audited\n"
    )


def test_sarif(run, hostile_zoo):
    log = json.loads(run("audit", "zoo", "-e", CHECKS, "--format", "sarif", status=3).stdout)
    assert log["version"] == "2.1.0"
    [audit_run] = log["runs"]
    rules, results = audit_run["tool"]["driver"]["rules"], audit_run["results"]
    assert [rules[r["ruleIndex"]]["id"] for r in results] == [r["ruleId"] for r in results]
    assert [r["level"] for r in results] == ["warning", "warning", "note"] * 2
    [location] = results[0]["locations"]
    uri = location["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == "zoo/%3Cimg%20src%3Dx%3E%20100%25%20%23%C3%A9.onnx"
    assert "{{0}}[a] (b)" in results[0]["message"]["text"]
    [invocation] = audit_run["invocations"]
    assert not invocation["executionSuccessful"]
    assert "empty" in invocation["toolExecutionNotifications"][0]["message"]["text"]


# Uses the page as a reader would, and leaves what it saw in the title.
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const choose = (id, value) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event("input", {bubbles: true}));
  return all(".finding").length;
};
const seen = {title: document.title, listed: all(".finding").length,
  detail: texts("#detail pre")[0],
  matched: texts("#detail svg .matched .title"), boxes: all("#detail svg rect").length,
  operators: texts("#by-operator .bar"), opsets: texts("#by-opset .bar"),
  failures: texts("#failures li"),
  injected: all("img, body i:not(.bar i)").length};
seen.filtered = [choose("severity", "note"), choose("search", "NESTED"),
  choose("check", "no_relu")];
document.title = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_in_a_browser(run, hostile_zoo, tmp_path):
    page = run("audit", "zoo", "-e", CHECKS, "--format", "html", status=3).stdout
    assert not re.search(r"<(link|script src|img)", page)
    (tmp_path / "report.html").write_text(page + PROBE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [
        "chromium",
        *options,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        "report.html",
    ]
    dom = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom.stdout)[1]))
    assert (seen["title"], seen["injected"]) == ("onnxql audit", 0)
    assert "</script><img src=x" in seen["detail"]
    assert (seen["listed"], seen["filtered"]) == (6, [2, 1, 0])
    assert (seen["matched"], seen["boxes"]) == (["Relu"], 3)
    assert (seen["operators"][0], seen["opsets"]) == ("Relu4", ["opset 182"])
    assert seen["failures"][0].startswith("zoo/<i>empty.onnx: ")
