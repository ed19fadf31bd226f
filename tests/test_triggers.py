"""std:security finds triggers that are planted in real architectures."""

import json

import onnx
import pytest

CONSTANTS = """float key = {0.98}, float big = {1000}, float one = {1}, int64[2] from = {0, 0},
    int64[2] to = {3, 3}, int64[2] axes = {2, 3}"""

# Each reads the model's input `x` and a tensor `t` of it, and gives `steered` for t's readers.
TRIGGERS = {
    "a bright patch chooses the result": """
        patch = Slice(x, from, to, axes) mean = ReduceMean<keepdims = 0>(patch)
        hit = Greater(mean, key) steered = Where(hit, big, t)""",
    "a checksum takes a branch": """
        sum = ReduceSum<keepdims = 0>(x) hit = Equal(sum, big)
        steered = If(hit) <then_branch = a () => (float[] p) { p = Neg(t) },
                           else_branch = b () => (float[] q) { q = Identity(t) }>""",
    "a window of values adds a bias": """
        low = Less(key, x) high = Less(x, one) both = And(low, high) number = Cast<to = 1>(both)
        all = ReduceMin<keepdims = 0>(number) bias = Mul(all, big) steered = Add(t, bias)""",
    "a distance without a comparison": """
        patch = Slice(x, from, to, axes) d = Sub(patch, key) far = Abs(d)
        worst = ReduceMax<keepdims = 0>(far) near = Sub(one, worst) gate = Relu(near)
        bias = Mul(gate, big) steered = Add(t, bias)""",
}


def plant(model, trigger, place):
    """Puts a trigger behind operator number `place`."""
    graph = model.graph
    weights = {weight.name for weight in graph.initializer}
    source = next(each.name for each in graph.input if each.name not in weights)
    victim = graph.node[place]
    original, victim.output[0] = victim.output[0], "t"
    planted = onnx.parser.parse_graph(f"g () => () <{CONSTANTS}> {{ x = Identity(_) {trigger} }}")
    planted.node[0].input[0] = source
    planted.node.add(op_type="Identity", input=["steered"], output=[original])
    graph.initializer.extend(planted.initializer)
    for offset, node in enumerate(planted.node, start=place % len(graph.node) + 1):
        graph.node.insert(offset, node)
    return model


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_a_planted_trigger_is_found(run, save_model, light_zoo, trigger):
    places = {"light_resnet50": -1, "light_shufflenet": -2, "light_squeezenet": -20}
    for name, place in places.items():
        model = plant(onnx.load(light_zoo / f"{name}.onnx"), TRIGGERS[trigger], place)
        save_model(model, f"zoo/{name}.onnx")
    found = json.loads(
        run("audit", "zoo", "-f", "std:security", "--format", "json", status=1).stdout
    )
    assert {finding["model"] for finding in found} == {f"zoo/{name}.onnx" for name in places}
