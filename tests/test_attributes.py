"""Attributes in effect, against ONNX's own schemas and the defaults that its prose gives."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def versions():
    by_name = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            by_name[schema.name].append(schema)
    return [sorted(each, key=lambda schema: schema.since_version) for each in by_name.values()]


def in_effect(query, save_model, cases):
    """cases: (schema, attribute, node, initializers). One model for each opset holds them all."""
    by_opset = defaultdict(list)
    for schema, attribute, node, initializers in cases:
        node.name = f"{schema.name}-{schema.since_version} {attribute}"
        by_opset[schema.since_version].append((node, initializers))
    for opset, entries in by_opset.items():
        graph = helper.make_graph(
            [node for node, _ in entries], "g", [], [], [t for _, some in entries for t in some]
        )
        path = save_model(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]),
            f"zoo/{opset}.onnx",
        )
    return dict(query(path.parent, "MATCH (n:Op) RETURN n.name, n[split(n.name, ' ')[1]]"))


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    return (
        value.decode()
        if isinstance(value, bytes)
        else np.float32(value)
        if isinstance(value, float)
        else value
    )


def test_every_default_of_every_schema(query, save_model):
    cases, expected = [], []
    for schema in (schema for each in versions() for schema in each):
        for name, attribute in schema.attributes.items():
            if attribute.default_value.type and (schema.name, schema.since_version, name) != (
                "GRU",
                1,
                "direction",
            ):
                cases.append(
                    (schema, name, helper.make_node(schema.name, [], [f"t{len(cases)}"]), [])
                )
                expected.append(plain(helper.get_attribute_value(attribute.default_value)))
    found = in_effect(query, save_model, cases)
    assert len(found) > 500
    assert {name: plain(value) for name, value in found.items()} == {
        case[2].name: value for case, value in zip(cases, expected, strict=True)
    }


def test_every_attribute_that_became_an_input(query, save_model):
    kinds = {"INT": 3, "INTS": [3, 4], "FLOAT": 0.5, "FLOATS": [0.5, 2.0]}
    cases, expected = [], {}
    for each in versions():
        lost = {
            name: attribute
            for old, new in pairwise(each)
            for name, attribute in old.attributes.items()
            if name not in new.attributes
        }
        for schema in each:
            for slot, parameter in enumerate(schema.inputs):
                name = {"constant_value": "value"}.get(parameter.name, parameter.name.lower())
                if name not in lost or name in schema.attributes:
                    continue
                value = kinds[lost[name].type.name]
                tensor = numpy_helper.from_array(np.array(value), f"c{len(cases)}")
                node = helper.make_node(
                    schema.name, [""] * slot + [tensor.name], [f"t{len(cases)}"]
                )
                cases.append((schema, name, node, [tensor]))
                expected[f"{schema.name}-{schema.since_version} {name}"] = value
    assert len(cases) > 50
    assert in_effect(query, save_model, cases) == expected


@pytest.mark.parametrize(
    ("opset", "call", "attributes", "expected"),
    [
        (
            18,
            "y = Conv(x, w)",
            "n.kernel_shape, n.strides, n.dilations, n.pads",
            [[3, 2], [1, 1], [1, 1], [0, 0, 0, 0]],
        ),
        (18, 'y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)', "n.pads", [[1, 1, 1, 0]]),
        (18, 'y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(u, w)', "n.pads", [None]),
        (18, "y = ConvTranspose(x, w)", "n.output_padding", [[0, 0]]),
        (8, "y = MaxPool<kernel_shape=[2,2]>(u)", "n.dilations, n.ceil_mode", [[1, 1], 0]),
        (18, "y = Transpose(x)", "n.perm", [[3, 2, 1, 0]]),
        (18, "y = ReduceMax(x)", "n.axes", [[0, 1, 2, 3]]),
        (18, "y = ReduceMax<noop_with_empty_axes=1>(x)", "n.axes", [[]]),
        (18, "y = Squeeze(x)", "n.axes", [[0, 1]]),
        (18, "y = Squeeze(u)", "n.axes", [None]),
        (13, "y, z = Split<axis=2>(w2)", "n.split", [[2, 2]]),
        (18, "y, z = Split<axis=2, num_outputs=2>(x)", "n.split", [[3, 2]]),
        (18, "y = Shape(x)", "n.start, n.end", [0, 4]),
        (18, "y = RandomNormalLike(x)", "n.dtype = 'float', n.seed", [True, None]),
        (18, "y = Dropout(x)", "n.ratio", [0.5]),
        (18, "y = Clip(x)", "n.min < -3e38, n.max > 3e38", [True, True]),
        (10, "y = RoiAlign(x, w, w)", "n.coordinate_transformation_mode", ["output_half_pixel"]),
    ],
)
def test_defaults_given_in_prose(opset, call, attributes, expected, query, save_model):
    inputs = "float[1,1,5,5] x, float[1,1,3,2] w, float[1,1,4] w2, float[1,1,?,?] u"
    path = save_model(
        f'<ir_version: 8, opset_import: ["" : {opset}]> g ({inputs}) => () {{ {call} }}'
    )
    assert query(path, f"MATCH (n:Op) RETURN {attributes}") == [expected]
