"""onnx-graphsurgeon's side of workload 2: `match ZOO`."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any

import onnx
import onnx_graphsurgeon as gs

from matching import Matcher, Peer, print_timings
from patterns import ANY, Call


class Graphsurgeon(Peer):
    fixed_arity = True
    op_type = attrgetter("op")

    def __init__(self) -> None:
        gs.logger.G_LOGGER.severity = gs.logger.G_LOGGER.ERROR  # Else it prints every step.
        self._numbered = ExitStack()  # Nodes have the ids that matching needs only in a context.

    def load(self, path: Path) -> list[Any]:
        main = gs.import_onnx(onnx.load(path))
        tops = [main, *main.functions]
        graphs = [graph for top in tops for graph in (top, *top.subgraphs(recursive=True))]
        for graph in graphs:
            self._numbered.enter_context(graph.node_ids())
        return graphs

    def nodes(self, graph: Any) -> Iterable[Any]:
        nodes: Iterable[Any] = graph.nodes
        return nodes

    def integer(self, node: Any, attribute: str) -> int | None:
        value = node.attrs.get(attribute)
        return value if isinstance(value, int) else None

    def compile(self, root: Call) -> Matcher:
        pattern = gs.GraphPattern()
        built: dict[Call | str, int] = {}

        def build(term: Call | str) -> int:
            if term == ANY or term not in built:
                if isinstance(term, str):
                    built[term] = pattern.variable()
                else:
                    inputs = [build(operand) for operand in term.inputs]
                    built[term] = pattern.add(f"node{len(pattern.nodes)}", term.op, inputs=inputs)
            return built[term]

        build(root)
        # match_all walks forwards and refuses an inner tensor with other readers. Exposing them
        # all, root first, and walking back from the root asks the same question as onnxql.
        pattern.set_output_tensors([built[term] for term in built if isinstance(term, Call)][::-1])
        return lambda _, node: pattern.match(node, False, 0, set(), ()) is not None


if __name__ == "__main__":
    print_timings(Graphsurgeon(), Path(sys.argv[2]))
