"""A test that fires and near misses that do not, for each rule of the shipped scripts.

library/SCRIPT.toml has tables named after rules:

    model   "INPUTS { OPERATORS }" in ONNX's text form. Inputs with a capital become weights,
            literal operands become constants (`[1, 2]:int8` states a type), and `y` and `z` are
            the outputs.
    opset   18 unless given
    gives   the op types that are left, sorted
    misses  [old, new] replacements in the text (or "opset 18"), after which the rule must not fire

Every model must give the same outputs after the script, and a second run must change nothing.
"""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest

from library_support import operators, outputs_of, random_inputs

HERE = Path(__file__).resolve().parent
CASES = {path.stem: tomllib.loads(path.read_text()) for path in sorted(HERE.glob("library/*.toml"))}
LITERAL = re.compile(r"(?<=[(, ])(\[\[.*?\]\]+|\[.*?\]|-?\d[\d.e-]*|true|false)(?::(\w+))?(?=[,)])")


def variants(script):
    for rule, cases in CASES[script].items():
        for number, case in enumerate(cases):
            text = f"opset {case.get('opset', 18)} {case['model']}"
            yield f"{rule}-{number}", (rule, text, case)
            for miss, (old, new) in enumerate(case["misses"]):
                assert old in text, old
                yield f"{rule}-{number}-miss-{miss}", (rule, text.replace(old, new), None)


VARIANTS = {script: dict(variants(script)) for script in CASES}


def build(text, runs):
    opset, inputs, body = re.fullmatch(r"opset (\d+) (.*?) (\{.*)", text, re.DOTALL).groups()
    constants = []

    def name_literal(match):
        value = np.array(json.loads(match[1]))
        value = value.astype(match[2] or ("float32" if value.dtype.kind == "f" else value.dtype))
        constants.append(onnx.numpy_helper.from_array(value, f"k{len(constants)}"))
        return constants[-1].name

    body = re.sub(r"\([^()]*\)", lambda operands: LITERAL.sub(name_literal, operands[0]), body)
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    names = [name for name in "yz" if re.search(rf"\b{name}(, \w+)* =", body)]
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({', '.join(names)}) {body}")
    graph = model.graph
    for name, value in random_inputs(model).items():
        if name.isupper():
            constants.append(onnx.numpy_helper.from_array(np.abs(value), name))
            graph.input.remove(next(each for each in graph.input if each.name == name))
    graph.initializer.extend(constants)
    if runs:
        for output, value in zip(graph.output, outputs_of(model), strict=True):
            dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, [None] * value.ndim))
    return model


@pytest.fixture(scope="module")
def rewritten(program, tmp_path_factory):
    """Runs a script twice over all its models, and gives their folder and the two reports."""
    done = {}

    def rewrite(script, source, target):
        command = [
            program,
            "rewrite",
            source,
            "-f",
            f"std:{script}",
            "-o",
            target,
            "--format",
            "json",
        ]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        assert run.returncode in (0, 3), run.stderr
        return {Path(each["model"]).stem: each for each in json.loads(run.stdout)}

    def results(script):
        if script not in done:
            folder = tmp_path_factory.mktemp(script)
            (folder / "0").mkdir()
            for name, (_, text, _) in VARIANTS[script].items():
                onnx.save(build(text, script != "tensorflow"), folder / "0" / f"{name}.onnx")
            done[script] = (
                folder,
                *(rewrite(script, folder / f"{i}", folder / f"{i + 1}") for i in (0, 1)),
            )
        return done[script]

    return results


@pytest.mark.parametrize("script", CASES)
def test_every_rule_has_a_case(script, run):
    rules = set(re.findall(r"^ *RULE (\w+)", run("scripts", script).stdout, re.MULTILINE))
    # The cells are tested on graphs from TensorFlow, in test_library_tensorflow.py.
    assert {rule for rule in rules if not rule.endswith("_cell")} == set(CASES[script])


@pytest.mark.parametrize(("script", "name"), [(s, name) for s in CASES for name in VARIANTS[s]])
def test_rule(script, name, rewritten):
    rule, text, case = VARIANTS[script][name]
    folder, first, second = rewritten(script)
    assert not first[name].get("error"), text
    fired = [each["rule"] for each in first[name]["rules"] if each["applied"]]
    assert (rule in fired) == (case is not None), text
    assert not any(each["applied"] for each in second[name]["rules"])
    before, after = (onnx.load(folder / f"{i}" / f"{name}.onnx") for i in (0, 1))
    assert after.opset_import == before.opset_import
    if case:
        assert " ".join(sorted(operators(after).elements())) == case["gives"]
        written = {
            a.name: onnx.helper.get_attribute_value(a) for a in after.graph.node[-1].attribute
        }
        for key, value in case.get("says", {}).items():
            assert written[key] == (
                value.encode() if isinstance(value, str) else pytest.approx(value)
            )
    if script != "tensorflow":
        onnx.checker.check_model(after, full_check=True)
        for wanted, got in zip(outputs_of(before), outputs_of(after), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)
