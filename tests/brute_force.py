"""The meaning of patterns, spelled out with no thought for speed, to check the matcher against."""

from dataclasses import dataclass, field
from itertools import permutations, product

COMMUTATIVE = {"Add", "Mul", "Sum"}
CONSTANTS = {"one": 1, "two": 2}


@dataclass(frozen=True)
class Operator:
    """Known by its first output."""

    op: str
    inputs: tuple
    outputs: tuple


@dataclass
class Term:
    """kind is var, any, number, label, call or either."""

    kind: str
    value: object = None
    operands: list = field(default_factory=list)
    name: str = ""
    optional: bool = False
    open_ended: bool = False
    order: str = ""

    def __str__(self):
        if self.kind == "either":
            text = "(" + " | ".join(map(str, self.operands)) + ")"
        elif self.kind == "call":
            operands = ", ".join([*map(str, self.operands), *["..."] * self.open_ended])
            text = f"{'|'.join(self.value)}{'?' * self.optional}({self.order} {operands})"
        else:
            text = {"any": "_", "label": f"_:{self.value}"}.get(self.kind, str(self.value))
        return f"{self.name} = {text}" if self.name else text

    def variables(self):
        own = {self.name, self.value if self.kind == "var" else ""} - {""}
        return own.union(*(operand.variables() for operand in self.operands))


def bind(bound, name, tensor):
    if not name:
        return bound
    return {**bound, name: tensor} if bound.get(name, tensor) == tensor else None


def match_term(graph, term, tensor, bound, used):
    """Yields (variables, operators used) in written order."""
    bound = bind(bound, term.value if term.kind == "var" else term.name, tensor)
    node = graph.get(tensor)
    if bound is None:
        return
    if term.kind in ("var", "any"):
        yield bound, used
    elif term.kind == "number":
        if CONSTANTS.get(tensor) == term.value:
            yield bound, used
    elif term.kind == "either":
        for alternative in term.operands:
            yield from match_term(graph, alternative, tensor, bound, used)
    elif term.kind == "label":
        if node and node.op == term.value and tensor not in used:
            yield bound, (*used, tensor)
    else:
        if node and node.op in term.value and tensor not in used:
            for inputs in operand_orders(node, term):
                yield from match_all(graph, term.operands, inputs, bound, (*used, tensor))
        if term.optional:
            yield from match_term(graph, term.operands[0], tensor, bound, used)


def operand_orders(node, term):
    count = len(term.operands)
    if len(node.inputs) < count or (len(node.inputs) > count and not term.open_ended):
        return []
    free = term.order == "UNORDERED" or (not term.order and node.op in COMMUTATIVE)
    return permutations(node.inputs, count) if free else [node.inputs[:count]]


def match_all(graph, terms, tensors, bound, used):
    if not terms:
        yield bound, used
        return
    for more, now_used in match_term(graph, terms[0], tensors[0], bound, used):
        yield from match_all(graph, terms[1:], tensors[1:], more, now_used)


def is_closed(graph, outputs, roots, used):
    inner = {t for key in used if key not in roots for t in graph[key].outputs}
    outside = {t for key, node in graph.items() if key not in used for t in node.inputs}
    return not inner & (outside | set(outputs))


def call_matches(graph, outputs, terms, where, closed):
    """Every match that passes, by its set of roots."""
    rows = {}
    for roots in permutations(graph, len(terms)):
        for bound, used in match_all(graph, terms, roots, {}, ()):
            if where(bound) and (not closed or is_closed(graph, outputs, roots, used)):
                rows.setdefault(frozenset(roots), []).append((bound, used))
    return rows


def edges_of(graph, outputs):
    """(source, target, slot). An output's vertex is its name after a '>'."""
    producer = {t: key for key, node in graph.items() for t in node.outputs}
    edges = [
        (producer.get(t, t), key, slot)
        for key, node in graph.items()
        for slot, t in enumerate(node.inputs)
    ]
    return edges + [(producer[t], f">{t}", 0) for t in outputs]


def paths_from(edges, start, most):
    """Each path downstream, as a tuple of edges."""
    yield ()
    for edge in edges:
        if edge[0] == start and most > 0:
            yield from ((edge, *rest) for rest in paths_from(edges, edge[1], most - 1))


def count_chains(graph, edges, labels, hops, named):
    """The rows of (a)-[*least..most THROUGH op]->(b)-[...]->(c), of operators only."""
    rows = 0
    choices = [[key for key, node in graph.items() if op in ("Op", node.op)] for op in labels]
    for ends in product(*choices):
        ways = [
            [
                path
                for path in paths_from(edges, a, most)
                if len(path) >= least
                and (path[-1][1] if path else a) == b
                and all(through in ("Op", graph[edge[0]].op) for edge in path[1:])
            ]
            for a, b, (least, most, through) in zip(ends, ends[1:], hops, strict=False)
        ]
        counts = [len(paths) if named else min(len(paths), 1) for paths in ways]
        rows += counts[0] * (counts[1] if len(counts) > 1 else 1)
    return rows
