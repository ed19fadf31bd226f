"""Seeded random patterns on random graphs, against brute force."""

import json
import random

import pytest

from brute_force import Operator, Term, call_matches, count_chains, edges_of

ARITY = {"Relu": 1, "Neg": 1, "Split": 1, "Add": 2, "Mul": 2, "Sub": 2, "Sum": 3}
SEEDS = range(12)


def random_graph(rng):
    graph, tensors = {}, ["one", "two", "in0", "in1"]
    for i in range(13):
        op = rng.choice([*ARITY, "Add", "Relu"])
        inputs = tuple(rng.choice(tensors[-5:] + tensors) for _ in range(ARITY[op]))
        outputs = (f"t{i}", f"u{i}") if op == "Split" else (f"t{i}",)
        graph[outputs[0]] = Operator(op, inputs, outputs)
        tensors += outputs
    return graph, ["t12", f"t{rng.randrange(12)}"]


def model_text(graph, outputs):
    lines = [f"{', '.join(n.outputs)} = {n.op}({', '.join(n.inputs)})" for n in graph.values()]
    returned = ", ".join(f"float[?] {name}" for name in outputs)
    constants = "<float one = {1.0}, float two = {2.0}>"
    return f"g (float[8] in0, float[8] in1) => ({returned}) {constants} {{ {' '.join(lines)} }}"


def random_term(rng, graph, tensor, depth, names, top=False):
    """Mostly what lies at the tensor, so that it often matches."""
    node = graph.get(tensor)
    if not top and (node is None or depth == 0 or rng.random() < 0.25):
        if tensor in ("one", "two") and rng.random() < 0.5:
            return Term("number", rng.choice([1, 2]))
        if node and rng.random() < 0.2:
            return Term("label", node.op)
        if rng.random() < 0.3:
            return Term("any")
        return Term("var", names.setdefault(tensor, rng.choice("abcdef")))
    operands = [random_term(rng, graph, t, depth - 1, names) for t in node.inputs]
    if rng.random() < 0.5:
        rng.shuffle(operands)
    term = Term("call", [node.op], operands, order=rng.choice(["", "", "", "ORDERED", "UNORDERED"]))
    if rng.random() < 0.2:
        term.value.append(rng.choice(list(ARITY)))
    if len(operands) > 1 and rng.random() < 0.2:
        term.operands, term.open_ended = operands[:-1], True
    if rng.random() < 0.2:
        other = random_term(rng, graph, rng.choice(list(graph)), depth - 1 + top, names, top)
        return Term("either", operands=rng.sample([term, other], 2))
    term.optional = not top and rng.random() < 0.15
    return term


def has_optional(term):
    return term.optional or any(map(has_optional, term.operands))


def random_condition(rng, variables):
    if len(variables) < 2 or rng.random() < 0.5:
        return "", lambda _: True
    a, b = rng.sample(variables, 2)
    return f"WHERE {a}.name < {b}.name", lambda v: a in v and b in v and v[a] < v[b]


def answers(run, path, queries):
    """The rows of each query, whose first column is its number."""
    done = run("query", path, "-f", "-", "--format", "jsonl", input=";\n".join(queries))
    rows = [[] for _ in queries]
    for line in done.stdout.splitlines():
        number, *values = json.loads(line).values()
        rows[number].append(values)
    return rows


@pytest.mark.parametrize("seed", SEEDS)
def test_call_patterns(seed, run, save_model):
    rng = random.Random(seed)
    graph, outputs = random_graph(rng)
    cases, queries = [], []
    for _ in range(120):
        names = {}
        tops = rng.sample(list(graph), rng.choice([1, 1, 2, 2, 3]))
        terms = [random_term(rng, graph, t, rng.randint(1, 3), names, top=True) for t in tops]
        variables = sorted(set().union(*(term.variables() for term in terms)))
        where, passes = random_condition(rng, variables)
        closed = rng.random() < 0.2
        for i, term in enumerate(terms):
            term.name = f"r{i}"
        columns = [term.name for term in terms] + variables
        returned = ", ".join(f"{name}.name" for name in columns)
        plain = ", ".join(map(str, terms))
        forms = [plain, ", ".join(map(str, reversed(terms))), "EVERY " + plain]
        for form in forms:
            form = (
                form.replace("EVERY ", "EVERY " + "CLOSED " * closed)
                if "EVERY" in form
                else "CLOSED " * closed + form
            )
            queries.append(f"MATCH {form} {where} RETURN {len(queries)} AS n, {returned}")
        cases.append((terms, columns, call_matches(graph, outputs, terms, passes, closed)))

    found = answers(run, save_model(model_text(graph, outputs)), queries)
    assert sum(map(len, found)) > 200
    for i, (terms, columns, expected) in enumerate(cases):
        written, backwards, every = found[3 * i : 3 * i + 3]
        rows = {
            roots: [tuple(bound.get(name) for name in columns) for bound, _ in matches]
            for roots, matches in expected.items()
        }
        for actual in (written, backwards):
            by_roots = {frozenset(row[: len(terms)]): tuple(row) for row in actual}
            assert len(by_roots) == len(actual), queries[3 * i]
            assert by_roots.keys() == rows.keys(), queries[3 * i]
            assert all(row in rows[roots] for roots, row in by_roots.items()), queries[3 * i]
        if len(terms) < 3 and not any(map(has_optional, terms)):
            assert set(map(tuple, written)) == {row[0] for row in rows.values()}, queries[3 * i]
        assert set(map(tuple, every)) == set().union(*rows.values()), queries[3 * i + 2]


@pytest.mark.parametrize("seed", SEEDS)
def test_long_arrows(seed, run, save_model):
    rng = random.Random(seed)
    graph, outputs = random_graph(rng)
    edges = edges_of(graph, outputs)
    queries, expected = [], []
    for _ in range(40):
        labels = rng.choices(["Op", "Op", "Add", "Relu"], k=rng.choice([2, 3]))
        hops = []
        for _ in labels[1:]:
            least = rng.choice([0, 1, 1, 2, 3])
            hops.append((least, rng.choice([least + 1, 20]), rng.choice(["Op", "Op", "Add"])))
        named = rng.random() < 0.5
        parts = [f"(:{labels[0]})"]
        for label, (least, most, through) in zip(labels[1:], hops, strict=True):
            parts += [f"-[*{least}..{most} THROUGH {through}]->", f"(:{label})"]
        backwards = [f"<{part[:-1]}" if part[0] == "-" else part for part in reversed(parts)]
        for form in (parts, backwards):
            path = "p = " * named + "".join(form)
            queries.append(f"MATCH {path} RETURN {len(queries)} AS n, count(*)")
            expected.append(count_chains(graph, edges, labels, hops, named))

    found = answers(run, save_model(model_text(graph, outputs)), queries)
    assert sum(expected) > 0
    for query, rows, count in zip(queries, found, expected, strict=True):
        assert rows == ([[count]] if count else []), query
