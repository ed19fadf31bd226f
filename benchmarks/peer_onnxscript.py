"""onnxscript's side of workloads 1 to 3: `query ZOO`, `match ZOO` and `rewrite ZOO OUT`."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter import pattern as rewriter

from matching import Matcher, Peer, counter, print_timings
from measure import NOTE
from patterns import ANY, SILU, Call


def build(op: Any, term: Call | str, built: dict[Call | str, Any]) -> Any:
    if term == ANY:
        return rewriter.ANY_VALUE
    if term not in built:
        if isinstance(term, str):
            built[term] = rewriter.Var(term)
        else:
            inputs = [build(op, operand, built) for operand in term.inputs]
            built[term] = getattr(op, term.op)(*inputs, _allow_other_inputs=term.optional > 0)
    return built[term]


def matcher(pattern: Any) -> Matcher:
    match = pattern.match
    # The model is only passed on to conditions, and these patterns have none.
    return lambda graph, node: match(None, graph, node, check_nodes_are_removable=False)


class Onnxscript(Peer):
    fixed_arity = False
    op_type = attrgetter("op_type")

    def load(self, path: Path) -> list[Any]:
        model = ir.load(path)
        tops = [model.graph, *(function.graph for function in model.functions.values())]
        return [graph for top in tops for graph in (top, *top.subgraphs())]

    def nodes(self, graph: Any) -> Iterable[Any]:
        nodes: Iterable[Any] = graph
        return nodes

    def integer(self, node: Any, attribute: str) -> int | None:
        value: int | None = node.attributes.get_int(attribute)
        return value

    def compile(self, root: Call) -> Matcher:
        return matcher(rewriter.Pattern(lambda op: build(op, root, {})))

    def compile_pair(self, first: Call, second: Call) -> Matcher:
        def pair(op: Any) -> list[Any]:
            built: dict[Call | str, Any] = {}
            root = build(op, first, built)
            del built[first]  # Two roots are two operators, even when spelled alike.
            return [root, build(op, second, built)]

        return matcher(rewriter.Pattern(pair))


@contextmanager
def reported_if_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except ir.serde.SerdeError:
        print(f"{NOTE}onnxscript fails on {path.stem}: SerdeError.", file=sys.stderr)


def query(zoo: Path) -> None:
    peer = Onnxscript()
    count = counter(peer, SILU, screened=True)
    found = 0
    for path in sorted(zoo.glob("*.onnx")):
        with reported_if_unreadable(path):
            found += count(peer.load(path))
    print(found)


def match(zoo: Path) -> None:
    print_timings(Onnxscript(), zoo)


def rewrite(zoo: Path, out: Path) -> None:
    rule = rewriter.RewriteRule(
        lambda op, x: op.Mul(x, op.Sigmoid(x)),
        lambda op, x: op.QuickGelu(x, alpha=1.0, _domain="com.microsoft"),
    )
    rules = rewriter.RewriteRuleSet([rule], commute=True)
    out.mkdir()
    for path in sorted(zoo.glob("*.onnx")):
        with reported_if_unreadable(path):
            model = ir.load(path)
            if rules.apply_to_model(model):
                ir.save(model, out / path.name)
                continue
        shutil.copyfile(path, out / path.name)  # Faster than serialising it again.


if __name__ == "__main__":
    jobs: dict[str, Any] = {"query": query, "match": match, "rewrite": rewrite}
    jobs[sys.argv[1]](*map(Path, sys.argv[2:]))
