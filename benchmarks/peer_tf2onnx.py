"""tf2onnx's side of workload 2: `match ZOO`. It does not load a model's functions."""

import sys
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import onnx
from tf2onnx.graph import GraphUtil
from tf2onnx.graph_matcher import GraphMatcher, OpTypePattern

from matching import Matcher, Peer, print_timings
from patterns import ANY, Call


def with_bodies(graph: Any) -> Iterator[Any]:
    yield graph
    for bodies in graph.contained_graphs.values():
        for body in bodies.values():
            yield from with_bodies(body)


class Tf2onnx(Peer):
    fixed_arity = True
    op_type = attrgetter("type")

    def load(self, path: Path) -> list[Any]:
        return list(with_bodies(GraphUtil.create_graph_from_onnx_model(onnx.load(path))))

    def nodes(self, graph: Any) -> Iterable[Any]:
        nodes: Iterable[Any] = graph.get_nodes()
        return nodes

    def integer(self, node: Any, attribute: str) -> int | None:
        value: int | None = node.get_attr_value(attribute)
        return value

    def compile(self, root: Call) -> Matcher:
        places: dict[Call | str, list[Any]] = {}

        def build(term: Call | str) -> Any:
            if isinstance(term, str) or term in places:
                place = OpTypePattern("*")
            else:
                place = OpTypePattern(term.op, inputs=[build(operand) for operand in term.inputs])
            if term != ANY:
                places.setdefault(term, []).append(place)
            return place

        match_op = GraphMatcher(build(root)).match_op
        # Its patterns are trees, so a tensor that is named twice is compared after the match.
        repeated = [group for group in places.values() if len(group) > 1]

        def matches(_: Any, node: Any) -> bool:
            match = match_op(node)
            return match is not None and all(
                len({match.get_tensor(place) for place in group}) == 1 for group in repeated
            )

        return matches


if __name__ == "__main__":
    print_timings(Tf2onnx(), Path(sys.argv[2]))
