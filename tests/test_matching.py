"""Matching at sizes and over zoos where a careless search goes wrong."""

import json
import random

import onnx
import pytest
from onnx import TensorProto, helper

HALF_SILU = (
    "g (float[2] x) => (float[2] y, float[2] m) <float k = {2}> "
    "{ s = Sigmoid(x) m = Mul(x, s) y = Div(m, k) }"
)


def model_of(nodes):
    ends = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])
        for name in ("t0", nodes[-1].output[0])
    ]
    return helper.make_model(helper.make_graph(nodes, "g", ends[:1], ends[1:]))


def node(op, *inputs, output):
    return helper.make_node(op, inputs, [output])


def count(query, source, pattern):
    return query(source, f"MATCH {pattern} RETURN count(*)", "--timeout", "60")[0][0]


def test_a_long_chain(query, save_model):
    nodes = [node("Relu", f"t{i}", output=f"t{i + 1}") for i in range(100_000)]
    path = save_model(model_of([node("Neg", "t0", output="side"), *nodes]))
    assert count(query, path, "Relu(x), Neg(x)") == 1
    assert count(query, path, "Relu(x), Relu(x)") == 0
    assert count(query, path, "(:Input)-[*]->(:Output)") == 1
    assert count(query, path, "(n:Relu) WHERE (n)-[*]->(:Output)") == 100_000
    assert query(path, "MATCH p = (:Input)-[*]->(o:Output) RETURN length(p), o.shape") == [
        [100_001, [2]]
    ]


def test_many_distant_ends(query, save_model):
    size = 50_000
    nodes = [node("Relu", f"t{i}", output=f"t{i + 1}") for i in range(size)]
    nodes += [node("Neg", f"t{size}", output=f"n{i}") for i in range(20)]
    path = save_model(model_of([*(node("Abs", "t0", output=f"a{i}") for i in range(20)), *nodes]))

    def answer(text):
        return query(path, text, "--timeout", "20")[0][0]

    assert answer("MATCH (n:Relu) RETURN sum(COUNT { (n)-[*]->(:Neg) })") == 20 * size
    assert answer("MATCH (n:Relu) WHERE (n)-[*]->(:Abs) RETURN count(*)") == 0
    assert answer("MATCH y = Relu(_) WHERE (y)-[*]->({op: 'Neg'}) RETURN count(*)") == size
    assert answer("MATCH (n:Relu) RETURN sum(n.graph.ops)") == size * (size + 40)


@pytest.mark.parametrize("seed", range(6))
def test_long_arrows_from_every_vertex(seed, query, save_model):
    """Odd seeds give cycles."""
    rng = random.Random(seed)
    size = 200
    ops = rng.choices(["Sum", "Max", "Min"], [12, 3, 1], k=size)
    ahead = 4 * (seed % 2)
    reads = [
        rng.choices(range(max(i - 6, 0), min(i + ahead, size) + 1), k=rng.choice([1, 1, 2]))
        for i in range(size)
    ]
    nodes = [node(ops[i], *(f"t{j}" for j in reads[i]), output=f"t{i + 1}") for i in range(size)]
    path = save_model(model_of(nodes))

    def upstream(start, barred):
        found, waiting = set(), [start]
        while waiting:
            new = {j - 1 for j in reads[waiting.pop()] if j} - found
            found |= new
            waiting += [i for i in new if ops[i] != barred]
        return sorted(f"t{i + 1}" for i in found - {start} if ops[i] == "Max")

    for through, barred in (("", None), ("THROUGH !Min", "Min"), ("THROUGH !Max", "Max")):
        text = f"MATCH (n:Op) RETURN sorted([(n)<-[* {through}]-(m:Max) | m.outputs[0].name])"
        assert query(path, text) == [[upstream(i, barred)] for i in range(size)]


def test_one_operand_among_very_many(query, save_model):
    size = 60_000
    nodes = [node("Relu", "t0", output=f"r{i}") for i in range(size)]
    nodes += [node("Neg", f"r{i}", output=f"n{i}") for i in range(0, size, 2)]
    read = [f"r{i}" if i % 2 else f"n{i}" for i in range(size)]
    path = save_model(model_of([*nodes, node("Sum", *read, output="y")]))
    for test, expected in (
        ("EXISTS { Sum(y, ...) }", size // 2),
        ("EXISTS { Sum(Neg(y), _, ...) }", size // 2),
        ("NOT x.is_output AND size(x.consumers) > 1", size),
        ("size(y.consumers[0].inputs) > 1", size // 2),
    ):
        text = f"MATCH y = Relu(x) WHERE {test} RETURN count(*)"
        assert query(path, text, "--timeout", "20") == [[expected]]


def test_stacked_diamonds(query, save_model):
    nodes = []
    for i in range(100):
        nodes += [node("Sin", f"t{i}", output=f"s{i}"), node("Cos", f"t{i}", output=f"c{i}")]
        nodes.append(node("Add", f"s{i}", f"c{i}", output=f"t{i + 1}"))
    path = save_model(model_of(nodes))
    assert count(query, path, "(:Input)-[*]->(:Output)") == 1
    assert count(query, path, "(:Add)-[*4..]->(:Add)") == 98 * 99 // 2
    assert query(path, "MATCH p = (:Input)-[*]->(:Output) RETURN length(p) LIMIT 1") == [[201]]
    assert query(path, "MATCH p = shortestPath((:Input)-[*]->(:Output)) RETURN length(p)") == [
        [201]
    ]


def test_forty_nested_commutations(query, save_model):
    nodes = []
    pattern = "x"
    for i in range(40):
        nodes += [
            node("Neg", "t0", output=f"n{i}"),
            node("Add", f"n{i}", f"t{i}", output=f"t{i + 1}"),
        ]
        pattern = f"Add({pattern}, a{i})"
    path = save_model(model_of(nodes))
    assert count(query, path, pattern) == 1
    assert count(query, path, f"{pattern} WHERE x.name = 'none'") == 0


def test_interchangeable_operands_and_roots_are_tried_once(query, save_model):
    nodes = [node("Relu", "t0", output=f"r{i}") for i in range(16)]
    path = save_model(model_of([*nodes, node("Sum", *(f"r{i}" for i in range(16)), output="y")]))
    assert count(query, path, f"Sum({'Relu(_), ' * 15} Relu(Neg(_)))") == 0
    assert count(query, path, f"Sum({''.join(f'v{i}, ' for i in range(15))} Neg(_))") == 0
    assert count(query, path, ", ".join(["Relu(x)"] * 15)) == 16


@pytest.mark.parametrize(
    "text",
    [
        "MATCH Relu(x), (n:Conv)-->(x) RETURN n, x.shape",
        "MATCH (n:Op) RETURN n.op, collect(DISTINCT n.model.name), avg(size(n.inputs) / 7.0)",
        "MATCH (c:Conv) RETURN DISTINCT c.kernel_shape, c.model.opset",
        "MATCH (c:Conv) RETURN c ORDER BY c.group DESC, c.name SKIP 3 LIMIT 5",
        "MATCH (c:Conv) WITH c.model AS m, count(*) AS n MATCH (r:Relu) RETURN m.name, n, count(r)",
        "MATCH (c:Gemm) WITH collect(c) AS all "
        "MATCH (m:Model) RETURN m.name, all[-1].model.name, rand()",
        "MATCH (m:Model) WITH m.name AS name "
        "RETURN name, COUNT { MATCH (n:LRN) WHERE n.model.name < name }",
        "OPTIONAL MATCH (n:LRN) RETURN n.model.name UNION MATCH (n:Dropout) RETURN n.model.name",
    ],
)
def test_rows_are_the_same_at_any_thread_count(text, query, light_zoo):
    rows = query(light_zoo, text, "-j", "1")
    assert len(rows) > 1
    assert all(query(light_zoo, text, "-j", threads) == rows for threads in (2, 7))


def test_aggregates_over_a_zoo_equal_those_of_its_rows(query, light_zoo):
    aggregates = (
        "count(g), sum(g), min(g), max(g), count(DISTINCT g), percentileDisc(g, 0.9), collect(g)"
    )
    merged = query(light_zoo, f"MATCH (c:Conv) WITH c.group AS g RETURN {aggregates}")
    groups = [
        g
        for model in sorted(light_zoo.glob("*.onnx"))
        for (g,) in query(model, "MATCH (c:Conv) RETURN c.group")
    ]
    assert merged == query(light_zoo, f"UNWIND {groups} AS g RETURN {aggregates}")


def test_a_row_stays_in_its_model(query, example_zoo):
    text = "MATCH (:Erf)-->(n) WITH n.inputs AS parts RETURN COUNT { MATCH (:MatMul) }"
    assert query(example_zoo, text) == [[2]]
    text = "MATCH (n:Sigmoid) WITH collect(n) AS all WITH all[0] AS a, all[-1] AS b "
    assert query(example_zoo, text + "RETURN COUNT { (a)-->() }, COUNT { (b)-->() }") == [[1, 1]]


def test_a_model_that_fails_halfway_gives_no_rows(run, save_model, tmp_path):
    text = "g () => (float[2] y) <float[2] a = {1, 2}, float[2] b = {3, 4}> { y = Add(a, b) }"
    for name in ("a", "b", "c"):
        path = save_model(text, f"zoo/{name}.onnx")
    broken = onnx.load(path)
    del broken.graph.initializer[1].float_data[0]
    save_model(broken, "zoo/b.onnx")
    done = run(
        "query",
        "zoo",
        "-e",
        "MATCH (w:Const) RETURN sum(w.value[0]) AS sum",
        "--format",
        "json",
        status=3,
    )
    assert json.loads(done.stdout) == [{"sum": 8.0}]
    assert "b.onnx" in done.stderr


@pytest.mark.parametrize(
    ("pattern", "matched", "reason"),
    [
        ("Mul(x, Tanh(x))", 1, "wanted Tanh as input 1, found Sigmoid"),
        ("Add(x, Sigmoid(x))", 1, "wanted Add, found Mul"),
        ("Div(Mul(x, _), x)", 1, "wanted x as input 1, found another tensor"),
        ("Div(Mul(_, _), 3)", 1, "wanted 3 as input 1, found 2.0"),
        ("Div(Mul(_), _)", 1, "wanted 1 input, found 2 (... allows more)"),
        ("Div(m = Mul(_, _), _) WHERE m.rank > 1", 1, "wanted m.rank > 1, found 1"),
        (
            "CLOSED Div(Mul(_, _), _)",
            1,
            "wanted no reader outside the pattern, found a graph output",
        ),
        ("(:Sigmoid)-->(:Div)", 1, "wanted Div after it, found Mul"),
        ("Div((Abs(x) | Exp(x)), _)", 1, "wanted Abs or Exp as input 0, found Mul"),
        ("Div(Cast?(Relu(x)), _)", 1, "wanted Relu as input 0, found Mul"),
        (
            "Div(m = Mul(_, _), _) WHERE NOT m.rank = 1",
            1,
            "wanted NOT m.rank = 1, found m.rank = 1",
        ),
        ("Relu(Tanh(_))", 0, "wanted Relu, found none in the model"),
        ("Mul(Sigmoid(x), x)", 2, "it matches"),
    ],
)
def test_why(pattern, matched, reason, query, save_model):
    assert query(save_model(HALF_SILU), f"WHY MATCH {pattern}")[0][2:5] == [matched, 2, reason]


@pytest.mark.parametrize(
    ("clauses", "reasons"),
    [
        ("MATCH Div(m, 3)", ["wanted 3 as input 1, found 2.0"]),
        ("MATCH Add(m, 2)", ["wanted Add, found Div"]),
        ("MATCH Abs(Neg(m))", ["wanted Abs(Neg(m)), found none there"]),
        ("MATCH (m)-->(:Abs)", ["wanted Abs after it, found Div"]),
        ("MATCH m = Mul(_, Tanh(_))", ["wanted Tanh as input 1, found Sigmoid"]),
        ("WITH m WHERE m.rank = 1 AND m.fanout = 1", ["wanted m.fanout = 1, found 2"]),
        ("WITH count(*) AS n WHERE n > 1 MATCH Abs(_)", ["wanted n > 1, found 1"]),
        ("OPTIONAL MATCH Abs(m) MATCH y = Div(m, _) REPLACE y WITH m", ["it matches"]),
        ("WHERE m.rank = 2 MATCH Div(m, _)", ["wanted m.rank = 2, found 1"]),
    ],
)
def test_why_explains_later_clauses(clauses, reasons, query, save_model):
    rows = query(save_model(HALF_SILU), f"WHY MATCH m = Mul(_, _) {clauses}")
    assert [row[4] for row in rows] == reasons


def test_why_puts_the_last_clause_first_over_a_zoo(query, save_model):
    save_model(HALF_SILU.replace("Sigmoid", "Tanh"), "zoo/a.onnx")
    save_model(HALF_SILU, "zoo/b.onnx")
    rows = query("zoo", "WHY MATCH m = Mul(x, Sigmoid(x)) MATCH Div(m, 3) RETURN m")
    assert [(row[0], row[4]) for row in rows] == [
        ("b", "wanted 3 as input 1, found 2.0"),
        ("a", "wanted Sigmoid as input 1, found Tanh"),
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "Relu(x), LRN(Relu(x))",
        "(:LRN)<--(:Relu)",
        "(:Relu)-->(:LRN)",
        "Conv(Relu(_), ...), LRN(...)",
    ],
)
def test_the_plan_starts_at_the_rarest_type(pattern, query, light_zoo):
    steps = query(light_zoo / "light_inception_v1.onnx", f"EXPLAIN MATCH {pattern} RETURN count(*)")
    assert next(detail for _, detail in steps if detail.startswith("start")).startswith(
        "start at each LRN (2 in"
    )


def test_profile_counts_the_rows_of_each_step(query, light_zoo):
    text = "MATCH (c:Conv) WITH c WHERE c.group > 1 RETURN DISTINCT c.group"
    rows = {step: count for step, _, count, _ in query(light_zoo, f"PROFILE {text}")}
    assert rows["match"] == count(query, light_zoo, "(:Conv)")
    assert rows["filter"] == count(query, light_zoo, "(c:Conv) WHERE c.group > 1")
    assert rows["distinct"] == len(query(light_zoo, text))


@pytest.mark.parametrize(
    "text",
    [
        "RETURN " + "(" * 100_000 + "1" + ")" * 100_000,
        "RETURN 1" + " + 1" * 100_000,
        "RETURN " + "NOT " * 100_000 + "true",
        "MATCH " + "Relu(" * 100_000 + "x" + ")" * 100_000 + " RETURN 1",
        "MATCH ()" + "-->()" * 100_000 + " RETURN 1",
        "WITH 1 AS a " * 100_000 + "RETURN a",
        "DEFINE f0(x) AS Relu(x);"
        + "".join(f"DEFINE f{i + 1}(x) AS f{i}(f{i}(x));" for i in range(30)),
    ],
    ids=range(7),
)
def test_a_query_past_a_limit_is_refused(text, run, example_zoo):
    assert "more than" in run("query", example_zoo, "-f", "-", input=text, status=2).stderr
