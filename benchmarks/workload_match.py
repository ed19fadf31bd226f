"""Workload 2: matching in memory, on one thread."""

import json
from typing import Any

from bench import Bench
from measure import BenchmarkError, expect, run
from patterns import PATTERNS, Pattern
from report import duration, megabytes, print_table, speedup

PEERS = ("onnxscript", "graphsurgeon", "tf2onnx")
PEER_TARGET = 1000
VF2_TARGET = 20
COLUMNS = ("pattern", "matcher", "count", "time", "ratio", "target")


def peer_row(pattern: Pattern, label: str, ours: float, timing: Any, target: int) -> list[str]:
    count, seconds = timing["count"], timing["seconds"]
    if count is None:
        cells = speedup(ours, seconds, target, bound=True)
        return ["", label, "stopped", f"> {duration(seconds)}", *cells]
    ratio, verdict = speedup(ours, seconds, target)
    if count != pattern.count:
        verdict += ", but its count differs"
    return ["", label, f"{count:,}", duration(seconds), ratio, verdict]


def measure(bench: Bench) -> None:
    queries = [f"{pattern.name}={pattern.query}" for pattern in PATTERNS]
    done = run([bench.onnxql_bench, "match", bench.zoo, *queries])
    ours = {result["name"]: result for result in map(json.loads, done.stdout.splitlines())}
    notes = [
        "A screened peer is offered only the operators of the root's op type; otherwise it is"
        " offered all of them, as its own driver does.",
        f"onnxql holds the zoo in {megabytes(done.peak_bytes)}.",
    ]

    rows: dict[str, list[list[str]]] = {}
    for pattern in PATTERNS:
        result = ours[pattern.name]
        expect(f"onnxql's count of {pattern.name}", result["count"], pattern.count)
        rows[pattern.name] = [
            [pattern.name, "onnxql", f"{result['count']:,}", duration(result["seconds"])]
        ]
        if result["vf2_seconds"] is None:
            notes.append(f"Boost's vf2 is not run on {pattern.name}.")
        else:
            vf2 = {"count": result["vf2_count"], "seconds": result["vf2_seconds"]}
            rows[pattern.name].append(peer_row(pattern, "vf2", result["seconds"], vf2, VF2_TARGET))

    by_name = {pattern.name: pattern for pattern in PATTERNS}
    for peer in PEERS:
        try:
            done = run(bench.peer(peer, "match", bench.zoo))
        except BenchmarkError as error:
            notes.append(f"{peer} is not compared: {error}.")
            continue
        theirs = json.loads(done.stdout.splitlines()[-1])  # Some peers log to stdout.
        for timing in theirs["timings"]:
            name = timing["name"]
            label = f"{peer}, screened" if timing["screened"] else peer
            seconds = ours[name]["seconds"]
            rows[name].append(peer_row(by_name[name], label, seconds, timing, PEER_TARGET))
        notes.append(f"{peer} holds the zoo in {megabytes(done.peak_bytes)}.")
        for name, why in theirs["inexpressible"].items():
            notes.append(f"{peer} cannot express {name}: {why}.")
        for name, why in theirs["unloaded"].items():
            notes.append(f"{peer} cannot load {name}: {why}.")
    print_table(COLUMNS, [row for group in rows.values() for row in group], notes)
