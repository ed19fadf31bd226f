"""Workload 3: a bulk rewrite, as a whole process."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from bench import Bench
from measure import BenchmarkError, Command, expect, median, run
from patterns import SILU
from report import PROCESS_COLUMNS, our_row, print_table, process_row, speedup, verdict

SCRIPT = f"MATCH y = {SILU.match} REPLACE y WITH com.microsoft.QuickGelu(x) {{alpha: 1.0}}"
MEMORY_LIMIT_MB = 200
ONNXSCRIPT_TARGET = 12
COPY_TARGET = 1.2
Census = dict[str, dict[str, int]]


def census(bench: Bench, folder: Path) -> Census:
    """Each model's op counts, read by the onnx package and so by neither rewriter."""
    counts: Census = json.loads(run(bench.peer("loop", "census", folder)).stdout)
    return counts


def check_fused(who: str, before: Census, after: Census) -> None:
    expect(f"the number of models from {who}", len(after), len(before))
    for op, sign in (("QuickGelu", 1), ("Mul", -1), ("Sigmoid", -1)):
        change = sum(after[name].get(op, 0) - before[name].get(op, 0) for name in before)
        expect(f"{who}'s change in the number of {op}", change, sign * SILU.count)


def compare(bench: Bench, out: Path) -> None:
    def prepare() -> None:
        shutil.rmtree(out, ignore_errors=True)
        os.sync()  # Else one run pays for writing back the pages of the run before.

    def rewritten_by(command: Command) -> Census:
        prepare()
        run(command)
        return census(bench, out)

    rewrite: Command = [bench.onnxql, "rewrite", bench.zoo, "-e", SCRIPT, "-o", out]
    fused = rewritten_by(rewrite)
    check_fused("onnxql", census(bench, bench.zoo), fused)
    ours = median(rewrite, prepare)
    copy = median(["cp", "-r", bench.zoo, out], prepare)
    ratio = ours.seconds / copy.seconds
    target = verdict(f"at most {COPY_TARGET}", ratio <= COPY_TARGET)
    rows = [
        our_row(ours, MEMORY_LIMIT_MB),
        process_row("cp -r", copy, f"{ratio:.2f} of its time", target),
    ]
    notes = [f"{SILU.count} places change. onnxql uses every core, and each peer one."]

    command = bench.peer("onnxscript", "rewrite", bench.zoo, out)
    try:
        peer_fused = rewritten_by(command)
        theirs = median(command, prepare)
    except BenchmarkError as error:
        notes.append(f"onnxscript is not compared: {error}.")
    else:
        notes += theirs.notes
        cells = speedup(ours.seconds, theirs.seconds, ONNXSCRIPT_TARGET)
        if differing := [name for name in fused if fused[name] != peer_fused.get(name)]:
            cells[-1] = "none: its result differs"
            notes.append(f"onnxscript leaves other op counts in {', '.join(differing)}.")
        rows.append(process_row("onnxscript", theirs, *cells))
    print_table(PROCESS_COLUMNS, rows, notes)


def measure(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.build) as scratch:
        compare(bench, Path(scratch, "out"))
