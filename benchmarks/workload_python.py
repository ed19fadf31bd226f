"""What the Python package adds to a query, and what it takes to reach pandas."""

import json
import math
from functools import partial

from bench import Bench
from measure import best, expect, run
from patterns import PATTERNS
from report import duration, print_table, verdict

RUNS = 300  # As in engine.cpp.
TURNS = 8  # The two sides alternate, since a shared machine changes its speed by the second.
MOST = 1.2
MILLION_ROWS = "UNWIND range(1, 1000000) AS i RETURN i, i / 2.0 AS half, i % 2 = 0 AS even"


def measure(bench: Bench) -> None:
    database = bench.package().Database(bench.zoo, threads=1)
    rows = []
    for pattern in PATTERNS:

        def count(text: str = pattern.query) -> int:
            return int(database.query(text).scalar())

        expect(f"Python's count of {pattern.name}", count(), pattern.count)
        native = seconds = math.inf
        for _ in range(TURNS):
            done = run([bench.onnxql_bench, "match", bench.zoo, f"{pattern.name}={pattern.query}"])
            native = min(native, json.loads(done.stdout)["seconds"])
            seconds = min(seconds, best(count, RUNS))
        ratio = seconds / native
        target = verdict(f"at most {MOST}x", ratio <= MOST)
        rows.append([pattern.name, duration(native), duration(seconds), f"{ratio:.2f}x", target])

    query = partial(database.query, MILLION_ROWS)
    steps = (query, query().to_pandas)
    finding, converting = (best(step, 3) for step in steps)
    note = f"A million rows: {duration(finding)} to find, {duration(converting)} to reach pandas."
    print_table(("pattern", "C++", "Python", "ratio", "target"), rows, [note])
