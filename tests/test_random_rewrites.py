"""Random graphs under random rules that keep the meaning stay valid and give the same outputs."""

import os
import random

import onnx
import pytest

from model_terms import assert_same_outputs, interface

SEEDS = int(os.environ.get("ONNXQL_REWRITE_SEEDS", "20"))
MODELS_PER_SEED = 6

# These only shrink a graph, so they can be repeated.
SHRINKING = [
    "MATCH y = Identity(x) REPLACE y WITH x",
    "MATCH y = Neg(Neg(x)) REPLACE y WITH x",
    "MATCH y = Relu(r = Relu(_)) REPLACE y WITH r",
    "MATCH y = Abs(Neg|Abs(x)) REPLACE y WITH Abs(x)",
    "MATCH n:Abs(Neg(x)) SET n.inputs[0] = x",
    "MATCH y = Max(x, x) REPLACE y WITH x",
    "MATCH [a, b] = Split(Concat(p, q), ...) WHERE p.shape = [2] REPLACE [a, b] WITH [p, q]",
    "MATCH y = Add(a, Neg(b)) REPLACE y WITH Sub(a, b)",
    "MATCH a = Tanh(x), b = Tanh(x) REPLACE b WITH a",
    "MATCH (n:Op&!Const) WHERE foldable(n) AND any(t IN n.outputs WHERE t.fanout > 0) "
    "CREATE r[size(n.outputs)] = fold(n(...n.inputs)) REPLACE n.outputs WITH r",
    "MATCH (n:Op) WHERE all(t IN n.outputs WHERE t.fanout = 0) DELETE n",
    "MATCH (g:Graph {role: 'then_branch'}) WITH g, g.owner AS n WHERE n.inputs[0].scalar "
    "CREATE r[size(n.outputs)] = g() REPLACE n.outputs WITH r",
    "MATCH (n:Op) WITH n, n.callee AS f WHERE f IS NOT NULL "
    "CREATE r[size(n.outputs)] = f(...n.inputs) {...n.attrs} REPLACE n.outputs WITH r",
]
OTHERS = [
    "MATCH (n:Op) UNWIND n.outputs AS t INSERT Identity(t) AFTER t",
    "MATCH (n)-[e {dtype: 'float'}]->(:Add|Output) INSERT Neg(Neg(e)) BETWEEN e AND e",
    "MATCH (v:Input|BodyInput|Const) WHERE v.dtype = 'float' INSERT Mul(v, 1.0) AFTER v",
    "MATCH y = n:Sub(a, _) INSERT Identity(a) BETWEEN a AND n INSERT Identity(y) AFTER y",
    "MATCH y = Sub(a, b) REPLACE y WITH Add(a, Neg(b))",
    "MATCH y = Neg(x) REPLACE y WITH Mul(x, -1.0)",
    "MATCH y = Relu(x) REPLACE y WITH Max(y, x)",
    "MATCH y = Relu(x) REPLACE y WITH Clip(x) {min: 0}",
    "MATCH (n:Relu) SET n.op = 'LeakyRelu', n.alpha = 0",
    "MATCH (n:Add|Max) SET n.inputs = reverse(n.inputs)",
    "MATCH ()-[e]->(n:Sub) SET n.inputs[e.slot] = Identity(e)",
    "MATCH (n:Op&!Const) CREATE r[size(n.outputs)] = n(...n.inputs) REPLACE n.outputs WITH r",
    "MATCH (c:Const {dtype: 'float'}) REPLACE c WITH Neg(fold(Neg(c)))",
    "MATCH y = Add(x, c:Const) REPLACE y WITH Sub(x, fold(Neg(c)))",
    "MATCH a = Tanh(p), b = Tanh(q) WHERE p.shape = [2] AND q.shape = [2] "
    "CREATE [s, t] = Split(Tanh(Concat(p, q) {axis: 0})) REPLACE [a, b] WITH [s, t]",
    "MATCH (a:Relu|Neg|Tanh|Add)-->(b:Op) WHERE b.function IS NULL WRAP [a, b] AS local.Pair",
    "MATCH (n:Add|Abs) WHERE NOT (n)-->(:Output) "
    "WITH n.outputs[0] AS t SET t.name = t.name + '_renamed'",
    "MATCH (m:Model) SET m.opset = 18",
    "MATCH (m:Model) SET m.opset = 21",
]


class RandomModel:
    """Writes ONNX's text form. Every tensor that it offers to later operators is float[2]."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.declared = ["bool always = {1}", "int64 twice = {2}"]

    def name(self):
        self.count += 1
        return f"t{self.count}"

    def pick(self, tensors):
        return self.random.choice(tensors[-2:] if self.random.random() < 0.6 else tensors)

    def numbers(self):
        return f"{{{self.random.randint(-3, 3)}, {self.random.randint(-3, 3)}}}"

    def body(self, tensors, depth):
        inner = list(tensors)
        nodes = self.nodes(inner, self.random.randint(1, 4), depth + 1)
        return nodes, inner[-1]

    def node(self, tensors, depth):
        a, b, y = self.pick(tensors), self.pick(tensors), self.name()
        kind = self.random.choices(range(7), [12, 6, 1, 1, *([1] * 3 if depth < 2 else [0] * 3)])[0]
        if kind == 0:
            op = self.random.choice(["Identity", "Neg", "Neg", "Relu", "Abs", "Tanh"])
            return [y], f"{y} = {op}({a})"
        if kind == 1:
            return [y], f"{y} = {self.random.choice(['Add', 'Sub', 'Max'])}({a}, {b})"
        if kind == 2:
            return [y], f"{y} = Constant<value = float[2] {self.numbers()}>()"
        if kind == 3:
            split = f"{y}, {y}b = Split<num_outputs=2>({y}c)"
            return [f"{y}b", y], f"{y}c = Concat<axis=0>({a}, {b}) {split}"
        if kind == 4:
            return [y], f"{y} = local.F<k=0.5>({a}, {b})"
        if kind == 5:
            first = self.count
            yes, p = self.body(tensors, depth)
            last, self.count = self.count, first  # The branches share their names.
            no, q = self.body(tensors, depth)
            self.count = max(last, self.count)
            branches = f"then_branch = yes () => (float[2] {p}) {{ {yes} }}, "
            branches += f"else_branch = no () => (float[2] {q}) {{ {no} }}"
            return [y], f"{y} = If({self.random.choice(['flag', 'always'])}) <{branches}>"
        nodes, last = self.body([*tensors, f"{y}v"], depth)
        ports = f"(int64 {y}i, bool {y}c, float[2] {y}v) => (bool {y}d, float[2] {last})"
        body = f"body = loop {ports} {{ {y}d = Identity({y}c) {nodes} }}"
        return [y], f"{y} = Loop(twice, always, {a}) <{body}>"

    def nodes(self, tensors, count, depth):
        lines = []
        for _ in range(count):
            made, line = self.node(tensors, depth)
            tensors += made
            lines.append(line)
        return "\n".join(lines)

    def model(self):
        self.declared += [f"float[2] {name} = {self.numbers()}" for name in ("u", "w")]
        tensors = ["u", "z", "w", "x"]
        nodes = self.nodes(tensors, self.random.randint(4, 16), 0)
        returned = list(dict.fromkeys([tensors[-1], *self.random.sample(tensors[4:], 2)]))
        self.declared += [f"float[2] {t}" for t in tensors[4::2] if t not in returned]
        inner = ["p", "q"]
        function = self.nodes(inner, 4, 2)
        return onnx.parser.parse_model(f"""
            <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
          g (float[2] x, float[2] z, bool flag) => ({", ".join(f"float[2] {t}" for t in returned)})
            <{", ".join(self.declared)}> {{ {nodes} }}
            <domain: "local", opset_import: ["" : 18]>
            F <k> (p, q) => (r) {{ {function} r = LeakyRelu<alpha: float = @k>({inner[-1]}) }}""")


def random_script(seed):
    chance = random.Random(seed)
    statements = []
    for _ in range(chance.randint(2, 8)):
        if chance.random() < 0.2:
            statements.append(f"REPEAT {{ {'; '.join(chance.sample(SHRINKING, 5))}; }}")
        else:
            statements.append(chance.choice(SHRINKING + OTHERS) + ";")
    return "\n".join(statements)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_rules_that_keep_the_meaning(seed, run, save_model, tmp_path):
    models = [RandomModel(seed * MODELS_PER_SEED + i).model() for i in range(MODELS_PER_SEED)]
    for number, model in enumerate(models):
        onnx.checker.check_model(model, full_check=True)
        save_model(model, f"in/{number}.onnx")
    (tmp_path / "script.oql").write_text(random_script(seed))
    run("rewrite", "in", "-f", "script.oql", "-o", "out")
    for number, model in enumerate(models):
        result = onnx.load(tmp_path / "out" / f"{number}.onnx")
        onnx.checker.check_model(result, full_check=True)
        assert interface(result) == interface(model)
        assert_same_outputs(model, result)
