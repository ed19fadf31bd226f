"""What the Python package makes of names and objects that are easily mistaken."""

import pytest

import onnxql

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


def test_the_name_of_a_script_may_have_spaces(save_model, tmp_path):
    script = tmp_path / "mes règles.OQL"
    script.write_text("MATCH (n:Op) RETURN n.op")
    assert onnxql.query(save_model(RELU), str(script)).scalar() == "Relu"
    assert onnxql.query([], "WITH {oql: 1} AS m RETURN m.oql").scalar() == 1


def test_an_open_file_is_no_list_of_models(save_model):
    with save_model(RELU).open("rb") as file, pytest.raises(TypeError, match="BufferedReader"):
        onnxql.query(file, "RETURN 1")


def test_a_baseline_replaces_no_model_or_catalog(save_model, tmp_path):
    model, catalog = save_model(RELU), tmp_path / "zoo.db"
    onnxql.index(model, catalog)
    for path in (model, catalog):
        with pytest.raises(onnxql.UsageError, match="choose another"):
            onnxql.audit(path, write_baseline=path)
        assert onnxql.query(path, "MATCH (n:Op) RETURN n.op").scalar() == "Relu"
