"""Workload 1: a question to files, as a whole process."""

import json

from bench import Bench
from measure import BenchmarkError, Command, expect, median, run
from patterns import SILU
from report import PROCESS_COLUMNS, our_row, print_table, process_row, speedup

MEMORY_LIMIT_MB = 100
PEERS = (("a loop over onnx.load", "loop", 50), ("onnxscript", "onnxscript", 100))


def measure(bench: Bench) -> None:
    query: Command = [bench.onnxql, "query", bench.zoo, "-e", SILU.query, "--format", "json"]
    one_thread = [*query, "-j", "1"]
    for command in (query, one_thread):
        expect("onnxql's count of silu", json.loads(run(command).stdout)[0]["n"], SILU.count)
    ours = median(query)
    rows = [our_row(ours, MEMORY_LIMIT_MB), process_row("onnxql -j 1", median(one_thread))]
    notes = [f"The count is {SILU.count}. onnxql uses every core, and each peer one."]

    for label, peer, target in PEERS:
        command = bench.peer(peer, "query", bench.zoo)
        try:
            expect("its count", int(run(command).stdout), SILU.count)
            theirs = median(command)
        except BenchmarkError as error:
            notes.append(f"{label} is not compared: {error}.")
        else:
            notes += theirs.notes
            rows.append(process_row(label, theirs, *speedup(ours.seconds, theirs.seconds, target)))
    print_table(PROCESS_COLUMNS, rows, notes)
