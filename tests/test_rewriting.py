"""The clauses and guarantees of rewriting. Most cases are data, in rewriting/*.toml.

A case has a `model` (ONNX's text form, or the name of one in models.toml; `opset` gives it another
header) and a `script`. It expects the `result` as model_terms.terms shows it, or an `error`. The
interface must stay, unless `interface` gives the new one. `same` compares outputs in ONNX Runtime,
`says` lists words of the report, and `names` tensors that the result must have.
"""

import json
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from model_terms import assert_same_outputs, interface, terms

FOLDER = Path(__file__).parent / "rewriting"
MODELS = tomllib.loads((FOLDER / "models.toml").read_text())
CASES = {
    f"{path.stem}: {name}": case
    for path in sorted(FOLDER.glob("*.toml"))
    if path.stem != "models"
    for name, case in tomllib.loads(path.read_text()).items()
}


@pytest.fixture
def rewrite(run, save_model, tmp_path):
    def rewritten(model, script, check=True):
        run("rewrite", save_model(model), "-e", script, "-o", "out.onnx")
        result = onnx.load(tmp_path / "out.onnx")
        if check:
            onnx.checker.check_model(result, full_check=True)
        return result

    return rewritten


def parse(text, opset=18):
    text = MODELS.get(text, text).strip()
    ir_version = 3 if opset < 9 else 10
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    return onnx.parser.parse_model(text if text[0] == "<" else header + text)


@pytest.mark.parametrize("name", CASES)
def test_case(name, run, save_model, tmp_path):
    case = CASES[name]
    model = parse(case["model"], case.get("opset", 18))
    source, target = save_model(model), tmp_path / "out.onnx"
    done = run("rewrite", source, "-e", case["script"], "-o", target, status=None)
    for word in [*case.get("says", []), case.get("error", "")]:
        assert word in done.stdout + done.stderr
    if "error" in case:
        assert done.returncode in (2, 3)
        assert not target.exists()
        return
    assert done.returncode == 0, done.stderr
    if case["result"] == "unchanged":
        assert target.read_bytes() == source.read_bytes()
        return
    result = onnx.load(target)
    assert terms(result) == " ".join(case["result"].split())
    assert interface(result) == case.get("interface", interface(model))
    assert set(case.get("names", [])) <= {name for n in result.graph.node for name in n.output}
    if not case.get("invalid"):
        onnx.checker.check_model(result, full_check=True)
    if case.get("same"):
        assert_same_outputs(model, result)


UNKNOWN_FIELD = b"\xc2\xb2\x04\x04kept"  # Field 9000.


def model_with_every_field():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[2] x) => (float[2] y) <float[2] w = {1, 2}, float s = {0.5}, float[2] a, float[2] b> {
          a = Relu(x) b = Add(a, w) c = LeakyRelu<alpha=0.5>(b) y = local.F(c) }
        <domain: "local", opset_import: ["" : 18]> F (p) => (q) { q = Neg(p) }""")
    graph, function = model.graph, model.functions[0]
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    values = helper.make_tensor("sparse", TensorProto.FLOAT, [1], [3])
    indices = helper.make_tensor("", TensorProto.INT64, [1], [1])
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    annotation = graph.quantization_annotation.add(tensor_name="a")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="s")
    graph.input[0].type.denotation = "TENSOR"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_FEATURE"
    graph.node[2].attribute[0].doc_string = "slope"
    parts = [model, graph, function, *function.node, *graph.node, *graph.initializer]
    for number, part in enumerate([*parts, *graph.input, *graph.output, *graph.value_info]):
        part.doc_string = f"doc {number}"
        part.metadata_props.add(key="number", value=str(number))
        part.MergeFromString(UNKNOWN_FIELD)
    return model


def test_an_op_type_changed_and_changed_back_gives_the_same_bytes(run, save_model, tmp_path):
    source = save_model(model_with_every_field())
    run("rewrite", source, "-e", "MATCH (n:Relu) SET n.op = 'Tanh'", "-o", "there.onnx")
    run("rewrite", "there.onnx", "-e", "MATCH (n:Tanh) SET n.op = 'Relu'", "-o", "back.onnx")
    assert (tmp_path / "there.onnx").read_bytes() != source.read_bytes()
    assert (tmp_path / "back.onnx").read_bytes() == source.read_bytes()


def test_a_replacement_inherits_and_all_else_survives(rewrite):
    model = model_with_every_field()
    model.graph.node[0].name = "activation"
    result = rewrite(model, "MATCH y = Relu(x) REPLACE y WITH Abs(x)")
    model.graph.node[0].op_type = "Abs"
    model.graph.node[0].DiscardUnknownFields()
    model.graph.node[0].ClearField("domain")
    assert result.SerializeToString() == model.SerializeToString()


def test_only_the_last_operator_inherits(rewrite):
    result = rewrite(model_with_every_field(), "MATCH y = Relu(x) REPLACE y WITH Abs(Neg(x))")
    first, last = result.graph.node[:2]
    assert (first.doc_string, len(first.metadata_props)) == ("", 0)
    assert (last.doc_string, len(last.metadata_props)) == ("doc 4", 1)


def test_outputs_keep_their_records_when_they_become_one_tensor(rewrite):
    model = parse("g (float[2] x) => (float[2] y, float[2] z) { y = Relu(x) z = Relu(x) }")
    for output in model.graph.output:
        output.doc_string = f"about {output.name}"
    result = rewrite(model, "MATCH a = Relu(x), b = Relu(x) REPLACE b WITH a")
    assert terms(result) == "Relu(x); Identity(Relu(x))"
    assert list(result.graph.output) == list(model.graph.output)


def test_a_new_name_reaches_value_info_and_annotations(rewrite):
    script = (
        "MATCH t = Relu(_) SET t.name = 'first'; MATCH (c:Const {name: 's'}) SET c.name = 'scale'"
    )
    graph = rewrite(model_with_every_field(), script).graph
    assert [v.name for v in graph.value_info] == ["first", "b"]
    assert graph.quantization_annotation[0].tensor_name == "first"
    assert graph.quantization_annotation[0].quant_parameter_tensor_names[0].value == "scale"


def test_value_info_that_still_holds_stays_and_the_rest_goes(rewrite):
    model = parse("""g (float[1,2] x, float[3] p) => (float[1,2] y, float[3] q)
        <float[1,2] a, float[3] b> { a = Relu(x) y = Neg(a) b = Relu(p) q = Neg(b) }""")
    result = rewrite(model, "MATCH (v:Input|Output) WHERE v.rank = 2 SET v.shape = ['n', 2]")
    assert [v.name for v in result.graph.value_info] == ["b"]


def test_a_type_that_only_an_output_told_is_kept(rewrite):
    header = '<ir_version: 10, opset_import: ["" : 18, "custom" : 1]>'
    model = parse(header + "g (float[2] x) => (float[2] y) { y = custom.Op(x) }")
    graph = rewrite(model, "MATCH (n:Op) INSERT Identity(n) AFTER n").graph
    (declared,) = graph.value_info
    assert (declared.name, declared.type) == (graph.node[0].output[0], graph.output[0].type)


def test_large_weights_keep_their_bytes_and_large_results_are_stored(rewrite):
    model = parse("g (float[600] x) => (float[600] y) { n = Neg(v) a = Add(x, n) y = Mul(a, w) }")
    random = np.random.default_rng(0)
    v, w = random.normal(size=(2, 600)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(v, "v"))
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT, [600], w.tolist()))
    result = rewrite(model, "MATCH y = Neg(c:Const) REPLACE y WITH fold(Neg(c))")
    kept, folded = result.graph.initializer
    assert kept == model.graph.initializer[1]
    assert np.array_equal(numpy_helper.to_array(folded), -v)


def test_many_folds_in_one_statement(rewrite):
    count = 300
    constants = ", ".join(f"float c{i} = {{{i}}}" for i in range(count))
    nodes = " ".join(f"n{i} = Neg(c{i})" for i in range(count))
    total = f"y = Sum({', '.join(f'n{i}' for i in range(count))})"
    model = parse(f"g () => (float y) <{constants}> {{ {nodes} {total} }}")
    result = rewrite(model, "MATCH y = Neg(c:Const) REPLACE y WITH fold(Neg(c))")
    assert terms(result) == f"Sum({', '.join(f'float:-{i}' for i in range(count))})"


def test_the_report_counts_rows_by_rule_and_reason(run, save_model):
    script = """RULE twice AS MATCH y = Relu(Relu(x)) REPLACE y WITH Relu(x);
                RULE idle AS MATCH y = Tanh(x) REPLACE y WITH x;
                RULE rest AS MATCH (n:Relu) SET n.op = 'Abs'"""
    source = save_model(parse("relus3"))
    done = run("rewrite", source, "-e", script, "--dry-run", "--format", "json")
    overlap = {"reason": "an earlier row changed one of its operators", "rows": 1}
    assert json.loads(done.stdout)[0]["rules"] == [
        {"rule": "twice", "applied": 1, "skipped": [overlap]},
        {"rule": "rest", "applied": 2, "skipped": []},
    ]


def test_an_identity_behind_every_operator_of_real_models(run, light_zoo, tmp_path):
    script = "MATCH (n:Op) INSERT Identity(n) AFTER n"
    run("rewrite", light_zoo, "-e", script, "-o", "one", "-j", "1")
    run("rewrite", light_zoo, "-e", script, "-o", "two", "-j", "2")
    for source in sorted(light_zoo.glob("*.onnx"))[::3]:
        before, after = onnx.load(source), onnx.load(tmp_path / "one" / source.name)
        onnx.checker.check_model(after, full_check=True)
        assert len(after.graph.node) == 2 * len(before.graph.node)
        assert after == onnx.load(tmp_path / "two" / source.name)
