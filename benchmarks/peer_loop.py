"""Loops over onnx.load: `query ZOO` counts SiLUs, `census ZOO` counts each model's op types."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

CONTROL_FLOW = {"If", "Loop", "Scan", "SequenceMap"}


def with_bodies(nodes: Sequence[onnx.NodeProto]) -> Iterator[Sequence[onnx.NodeProto]]:
    yield nodes
    for node in nodes:
        if node.op_type in CONTROL_FLOW:
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    yield from with_bodies(attribute.g.node)


def node_lists(path: Path) -> Iterator[Sequence[onnx.NodeProto]]:
    model = onnx.load(path, load_external_data=False)
    yield from with_bodies(model.graph.node)
    for function in model.functions:
        yield from with_bodies(function.node)


def count_silu(nodes: Sequence[onnx.NodeProto]) -> int:
    gated: dict[str, str] = {}  # A Sigmoid's output, to its input. Nodes are sorted.
    found = 0
    for node in nodes:
        op = node.op_type
        if op == "Sigmoid":
            gated[node.output[0]] = node.input[0]
        elif op == "Mul":
            left, right = node.input
            found += gated.get(left) == right or gated.get(right) == left
    return found


def query(models: list[Path]) -> int:
    return sum(count_silu(nodes) for path in models for nodes in node_lists(path))


def census(models: list[Path]) -> dict[str, Counter[str]]:
    return {
        path.name: Counter(node.op_type for nodes in node_lists(path) for node in nodes)
        for path in models
    }


if __name__ == "__main__":
    job = {"query": query, "census": census}[sys.argv[1]]
    print(json.dumps(job(sorted(Path(sys.argv[2]).glob("*.onnx")))))
