"""Workload 5: simplifying, as a whole process."""

import json
import shutil
import tempfile
from pathlib import Path

from bench import Bench
from measure import BenchmarkError, Command, expect, median, run
from report import duration, print_table, speedup, verdict
from workload_rewrite import census

# How many times faster than each peer.
TARGETS = {"onnxruntime": 4, "onnxslim": 20, "onnxscript": 20, "onnxsim": 20}
FEWER_TARGET = 0.10


def operators(bench: Bench, folder: Path) -> dict[str, int]:
    return {
        name: sum(count for op, count in counts.items() if op != "Constant")
        for name, counts in census(bench, folder).items()
    }


def compare(bench: Bench, out: Path) -> None:
    def prepare() -> None:
        shutil.rmtree(out, ignore_errors=True)

    before = operators(bench, bench.zoo)
    scripts = ["-f", "std:simplify", "-f", "std:fuse"]
    rewrite: Command = [bench.onnxql, "rewrite", bench.zoo, *scripts, "-o", out]
    ours = median(rewrite, prepare)
    left = operators(bench, out)
    expect("the number of models from onnxql", len(left), len(before))
    rows = [["onnxql", f"{sum(left.values()):,}", duration(ours.seconds), "0"]]
    notes = [
        f"{sum(before.values()):,} operators before, in all graphs, without Constant.",
        "A peer's time is that of one run, summed over the models, without its imports.",
    ]

    best = dict(before)
    for peer, target in TARGETS.items():
        prepare()
        try:
            printed = run(bench.peer("simplify", peer, bench.zoo, out)).stdout
        except BenchmarkError as error:
            notes.append(f"{peer} is not compared: {error}.")
            continue
        results: dict[str, tuple[float, str | None]] = json.loads(printed.splitlines()[-1])
        seconds = sum(seconds for seconds, _ in results.values())
        failures = [f"{name} ({reason})" for name, (_, reason) in results.items() if reason]
        counts = before | operators(bench, out)
        best = {name: min(count, counts[name]) for name, count in best.items()}
        cells = [f"{sum(counts.values()):,}", duration(seconds), str(len(failures))]
        rows.append([peer, *cells, *speedup(ours.seconds, seconds, target)])
        if failures:
            notes.append(f"{peer} fails on these, which count unchanged: {', '.join(failures)}.")

    fewer = 1 - sum(left.values()) / sum(best.values())
    met = verdict(f"{FEWER_TARGET:.0%} fewer", fewer >= FEWER_TARGET)
    rows.append(
        [
            "the best peer for each model",
            f"{sum(best.values()):,}",
            "",
            "",
            f"{fewer:.1%} fewer",
            met,
        ]
    )
    if behind := [
        f"{name} ({left[name]} to {best[name]})" for name in left if left[name] > best[name]
    ]:
        notes.append(f"Some peer leaves fewer operators in: {', '.join(behind)}.")
    print_table(("program", "operators left", "time", "failures", "ratio", "target"), rows, notes)


def measure(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.build) as scratch:
        compare(bench, Path(scratch, "out"))
