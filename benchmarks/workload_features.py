"""Each feature through each interface, and on a model ten times the size."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from bench import Bench
from measure import best, run
from report import duration, print_table

MODEL = "llama_7b_slim-torchscript-op14-dyn.onnx"
RUNS = 3
EACH_OPERATOR = "MATCH (n:Op) RETURN n.name, n.op, n.attrs"
STATEMENTS = {
    "loading alone": "MATCH (:Op) RETURN count(*)",
    "paths": "MATCH (:Softmax)-[*]->(:Softmax) RETURN count(*)",
    "shortest paths": "MATCH p = shortestPath((:Input)-[*]->(:Output)) RETURN max(length(p))",
    "subqueries": "MATCH (n:Op) WHERE EXISTS { (n)-->(:Add) } RETURN max(COUNT { (n)-->() })",
    "aggregates": "MATCH (n:Op) RETURN n.op, count(DISTINCT n.name) AS names ORDER BY names",
    "regular expressions": "MATCH (n:Op) WHERE n.name =~ '.*attn.*[0-9]+' RETURN count(*)",
    "shapes": "MATCH (n:Op) RETURN count(n.outputs[0].shape)",
    "stats": "MATCH (w:Const) RETURN sum(stats(w).nans)",
    "digest": "MATCH (w:Const) RETURN count(DISTINCT digest(w))",
    "WHY": "WHY MATCH Mul(Mul(x, Sigmoid(x)), 7) RETURN x",
    "std:patterns": "INCLUDE 'std:patterns'; MATCH residual(x) RETURN count(*)",
}
REWRITES = {
    "REPEAT": "REPEAT { MATCH y = Sqrt(x) REPLACE y WITH Pow(x, 0.5) }",
    "fold": "MATCH y = MatMul(x, w:Const) REPLACE y WITH Neg(MatMul(x, fold(Neg(w))))",
    **{
        f"std:{name}": f"INCLUDE 'std:{name}'"
        for name in ("simplify", "fuse", "fp16", "tensorflow")
    },
}
CHECKS = ("lint", "security", "portability", "performance", "weights")


@dataclass(frozen=True)
class Feature:
    name: str
    command: str
    options: list[str]
    statement: str = ""  # For the shell.
    in_python: Callable[[Path], object] | None = None


def features(onnxql: ModuleType) -> list[Feature]:
    def reading(name: str, text: str) -> Feature:
        return Feature(name, "query", ["-e", text], text, lambda path: onnxql.query(path, text))

    def rewriting(name: str, text: str) -> Feature:
        def rewrite(path: Path) -> object:
            return onnxql.rewrite(path, text, dry_run=True)

        return Feature(name, "rewrite", ["-e", text, "--dry-run"], text, rewrite)

    def checking(script: str) -> Feature:
        return Feature(script, "audit", ["-f", script], "", lambda path: onnxql.audit(path, script))

    return [
        *(reading(*each) for each in STATEMENTS.items()),
        *(
            Feature(f"--format {name}", "query", ["-e", EACH_OPERATOR, "--format", name])
            for name in ("table", "csv", "json", "jsonl", "markdown")
        ),
        *(rewriting(*each) for each in REWRITES.items()),
        *(checking(f"std:{name}") for name in CHECKS),
        Feature("the HTML report", "audit", ["--format", "html"]),
        Feature("diff", "diff", [], "", lambda path: onnxql.diff(path, path)),
    ]


def save_side_by_side(source: Path, copies: int, target: Path) -> None:
    import onnx

    model = onnx.load(source)
    graph = onnx.GraphProto()
    for copy in range(copies):
        graph.MergeFrom(onnx.compose.add_prefix_graph(model.graph, f"{copy}/"))
    model.graph.CopyFrom(graph)
    onnx.save(model, target)


def row(bench: Bench, feature: Feature, model: Path, tenfold: Path) -> list[str]:
    def process(source: Path) -> float:
        sources = [source, source] if feature.command == "diff" else [source]
        command: list[str | Path] = [bench.onnxql, feature.command, *sources, *feature.options]
        return best(lambda: run(command, statuses=(0, 1)), RUNS)  # 1 means findings.

    in_python = feature.in_python
    alone = process(model)
    return [
        feature.name,
        "" if feature.command == "diff" else duration(process(bench.zoo)),
        duration(alone),
        feature.statement
        and duration(best(lambda: run([bench.onnxql, model, "-e", feature.statement]), RUNS)),
        duration(best(lambda: in_python(model), RUNS)) if in_python else "",
        f"{process(tenfold) / alone:.1f}x",
    ]


def measure(bench: Bench) -> None:
    model = bench.zoo / MODEL
    with tempfile.TemporaryDirectory(dir=bench.build) as scratch:
        tenfold = Path(scratch, "tenfold.onnx")
        save_side_by_side(model, 10, tenfold)
        rows = [row(bench, feature, model, tenfold) for feature in features(bench.package())]
    columns = ("feature", "the zoo", "one model", "in the shell", "in Python", "ten times the size")
    print_table(columns, rows, [f"The model is {MODEL}. Each time is the best of {RUNS} runs."])
