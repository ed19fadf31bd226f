"""What the Python package adds to a query, and what it takes to reach pandas."""

import json
import sys
from collections import deque
from collections.abc import Callable
from functools import partial

from bench import HERE, Bench
from measure import Command, best, expect, run
from patterns import PATTERNS
from report import duration, print_table, verdict

# Each side gets a new process for each turn, since its speed depends on where its memory lies.
# They alternate, since a shared machine changes its speed by the second.
TURNS = 12
MOST = 1.2
# Name, runs in each turn, what is read of the result, text, and the right answer.
QUERIES = [
    *((pattern.name, 300, "scalar", pattern.query, pattern.count) for pattern in PATTERNS),
    ("rows of values", 5, "rows", "MATCH (n:Op) RETURN n.name, n.op", 110_842),
    ("rows of operators", 20, "rows", "MATCH (c:Conv) WHERE c.group > 1 RETURN c", 399),
]
MILLION_ROWS = "UNWIND range(1, 1000000) AS i RETURN i, i / 2.0 AS half, i % 2 = 0 AS even"


def compare(bench: Bench, name: str, runs: int, wanted: str, text: str, answer: int) -> list[str]:
    sides: list[Command] = [
        [bench.onnxql_bench, "query"],
        [sys.executable, HERE / "python_query.py", bench.build / "python"],
    ]
    turns = [
        [json.loads(run([*side, bench.zoo, str(runs), wanted, text]).stdout) for side in sides]
        for _ in range(TURNS)
    ]
    for native, python in turns:
        expect(f"C++'s answer to {name}", native["answer"], answer)
        expect(f"Python's answer to {name}", python["answer"], answer)
    native, python = (min(one["seconds"] for one in side) for side in zip(*turns, strict=True))
    target = verdict(f"at most {MOST}x", python / native <= MOST)
    return [name, duration(native), duration(python), f"{python / native:.2f}x", target]


def measure(bench: Bench) -> None:
    rows = [compare(bench, *query) for query in QUERIES]
    database = bench.package().Database(bench.zoo, threads=1)
    query = partial(database.query, MILLION_ROWS)
    result = query()
    steps: list[Callable[[], object]] = [query, result.to_pandas, lambda: deque(result, 0)]
    finding, converting, iterating = (duration(best(step, 3)) for step in steps)
    note = (
        f"A million rows: {finding} to find, {converting} to reach pandas, {iterating} to iterate."
    )
    print_table(("query", "C++", "Python", "ratio", "target"), rows, [note])
