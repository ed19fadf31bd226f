"""Workload 4: a catalog of 10,000 models."""

import json
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import SHARED_ZOO, Bench
from measure import BenchmarkError, Command, Run, median, run, warm
from patterns import PATTERNS
from report import duration, megabytes, print_table, speedup, verdict

MODELS = 10_000
PEERS = ("kuzu", "ladybug")
MEMORY_LIMIT = 1e9
AGAIN_SHARE = 0.02
BUILD_TARGET, EACH_TARGET, WARM_TARGET, PROCESS_TARGET = 2, 3, 10, 2

_BY_NAME = {pattern.name: pattern.query for pattern in PATTERNS}
QUERIES = {
    "by_op": "MATCH (n:Op) RETURN n.op, count(*)",
    "grouped_conv": _BY_NAME["grouped_conv"],
    "nms_gather": "MATCH (:NonMaxSuppression)-->(:Gather) RETURN count(*)",
    **{name: _BY_NAME[name] for name in ("conv_activation", "silu", "gelu", "layer_norm")},
}


@dataclass(frozen=True)
class Answer:
    rows: list[Any]
    seconds: float


@dataclass(frozen=True)
class Peer:
    name: str
    copy: Run
    size: int
    answers: dict[str, Answer]
    peak_bytes: int

    @property
    def mean_seconds(self) -> float:
        return statistics.geometric_mean(each.seconds for each in self.answers.values())


def large_zoo(bench: Bench) -> Path:
    zoo = Path(os.environ.get("LARGE_ZOO") or bench.build / "large_zoo")
    if not zoo.is_dir():
        if not SHARED_ZOO.is_dir():
            raise BenchmarkError(f"there is no {SHARED_ZOO}: name a large zoo with LARGE_ZOO=DIR")
        print(f"Writing {MODELS:,} models into {zoo}", file=sys.stderr)
        partial = zoo.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        multiply = SHARED_ZOO / "multiply.py"
        run([sys.executable, multiply, SHARED_ZOO / "models", partial, str(MODELS)])
        partial.rename(zoo)
    for folder in (zoo, *filter(Path.is_dir, zoo.rglob("*"))):
        warm(folder)
    return zoo.resolve()


def answers_in(done: Run) -> dict[str, Answer]:
    lines = map(json.loads, done.stdout.splitlines())
    return {line["name"]: Answer(sorted(line["rows"]), line["seconds"]) for line in lines}


def measure_peer(bench: Bench, name: str, tables: Path) -> Peer:
    database = tables.with_name(name)
    copy = run(bench.peer("kuzu", "copy", name, tables, database))
    asked = run(bench.peer("kuzu", "query", name, database))
    return Peer(name, copy, database.stat().st_size, answers_in(asked), asked.peak_bytes)


def measure_peers(bench: Bench, zoo: Path, scratch: Path) -> tuple[Run, list[Peer], list[str]]:
    tables = scratch / "tables"
    tables.mkdir()
    export = run(bench.peer("kuzu", "export", zoo, tables))
    peers, notes = [], []
    for name in PEERS:
        try:
            peers.append(peer := measure_peer(bench, name, tables))
        except BenchmarkError as error:
            notes.append(f"{name} is not compared: {error}.")
        else:
            notes.append(
                f"{name}: COPY takes {duration(peer.copy.seconds)} for {megabytes(peer.size)};"
                f" warm queries take {duration(peer.mean_seconds)} in the geometric mean,"
                f" in {megabytes(peer.peak_bytes)}."
            )
    if not peers:
        raise BenchmarkError(" ".join(notes))
    return export, peers, notes


def print_build(first: Run, again: Run, size: int, export: Run, peers: list[Peer]) -> None:
    theirs = export.seconds + min(peer.copy.seconds for peer in peers)
    their_size = min(peer.size for peer in peers)
    share = again.seconds / first.seconds
    rows = [
        [
            "build",
            duration(first.seconds),
            duration(theirs),
            *speedup(first.seconds, theirs, BUILD_TARGET),
        ],
        [
            "its memory",
            megabytes(first.peak_bytes),
            megabytes(min(peer.copy.peak_bytes for peer in peers)),
            "",
            verdict("under 1 GB", first.peak_bytes < MEMORY_LIMIT),
        ],
        [
            "size",
            megabytes(size),
            megabytes(their_size),
            f"{their_size / size:.2f}x",
            verdict("no larger", size <= their_size),
        ],
        [
            "index again",
            duration(again.seconds),
            "",
            f"{share:.1%}",
            verdict(f"{AGAIN_SHARE:.0%} of the first", share <= AGAIN_SHARE),
        ],
    ]
    print_table(("job", "onnxql", "best peer", "ratio", "target"), rows, [])


def fastest_that_agrees(peers: list[Peer], ours: dict[str, Answer], notes: list[str]) -> Peer:
    """If none agrees, the fastest of all, which then fails the comparison."""
    by_speed = sorted(peers, key=lambda each: each.mean_seconds)
    for peer in by_speed:
        differing = [name for name in QUERIES if peer.answers[name].rows != ours[name].rows]
        if not differing:
            return peer
        notes.append(f"{peer.name} is passed over: it differs on {', '.join(differing)}.")
    return by_speed[0]


def query_rows(bench: Bench, catalog: Path, ours: dict[str, Answer], peer: Peer) -> list[list[str]]:
    rows, processes = [], []
    for name, text in QUERIES.items():
        command: Command = [bench.onnxql, "query", catalog, "-e", text, "--format", "json"]
        process = median(command)
        printed = sorted(list(row.values()) for row in json.loads(process.stdout))
        mine, theirs = ours[name], peer.answers[name]
        if not printed == mine.rows == theirs.rows:
            raise BenchmarkError(f"the answers to {name} differ: {printed} and {theirs.rows}")
        processes.append(process.seconds)
        rows.append(
            [
                name,
                f"{sum(row[-1] for row in printed):,}",
                duration(theirs.seconds),
                duration(mine.seconds),
                *speedup(mine.seconds, theirs.seconds, EACH_TARGET),
                duration(process.seconds),
                f"{theirs.seconds / process.seconds:.1f}x",
            ]
        )
    mean = statistics.geometric_mean(each.seconds for each in ours.values())
    process_mean = statistics.geometric_mean(processes)
    total = ["geometric mean", "", duration(peer.mean_seconds)]
    total += [duration(mean), *speedup(mean, peer.mean_seconds, WARM_TARGET)]
    total += [duration(process_mean), *speedup(process_mean, peer.mean_seconds, PROCESS_TARGET)]
    return [*rows, total]


def per_operator(bench: Bench, what: str, catalog: Path, built: Run) -> str:
    text = "MATCH (m:Model) RETURN count(*) AS models, sum(m.ops) AS ops"
    counts = json.loads(
        run([bench.onnxql, "query", catalog, "-e", text, "--format", "json"]).stdout
    )
    models, ops = counts[0]["models"], counts[0]["ops"]
    return (
        f"{what} ({models:,} models, {ops:,} operators): {duration(built.seconds / ops)} and"
        f" {catalog.stat().st_size / ops:.0f} bytes for each operator."
    )


def measure(bench: Bench) -> None:
    zoo = large_zoo(bench)
    with tempfile.TemporaryDirectory(dir=bench.build) as folder:
        catalog, small = Path(folder) / "large.db", Path(folder) / "small.db"
        index: Command = [bench.onnxql, "index", zoo, "--db", catalog]
        first = run(index)
        again = median(index)
        distinct = median(
            [bench.onnxql, "index", bench.zoo, "--db", small], lambda: small.unlink(missing_ok=True)
        )
        export, peers, notes = measure_peers(bench, zoo, Path(folder))
        print_build(first, again, catalog.stat().st_size, export, peers)

        queries = [f"{name}={text}" for name, text in QUERIES.items()]
        resident = run([bench.onnxql_bench, "warm", catalog, *queries])
        ours = answers_in(resident)
        peer = fastest_that_agrees(peers, ours, notes)
        rows = query_rows(bench, catalog, ours, peer)
        notes += [
            f"The peers' export from Python takes {duration(export.seconds)}, on every core."
            " They hold op types, edges and `group`, in one table of vertices and one of edges.",
            f"Warm, onnxql keeps the graphs in {megabytes(resident.peak_bytes)}.",
            per_operator(bench, "The large zoo", catalog, first),
            per_operator(bench, "The distinct models", small, distinct),
        ]
    columns = ("query", "count", f"{peer.name}, warm", "onnxql, warm", "ratio", "target")
    print_table((*columns, "onnxql, process", "ratio", "target"), rows, notes)
