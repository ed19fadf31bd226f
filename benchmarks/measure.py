"""Runs programs and measures their time and peak memory."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

Command = Sequence[str | Path]
MIN_RUNS = 3
MAX_RUNS = 15
ENOUGH_SECONDS = 3.0
# Starts a line of a peer's stderr that belongs in the results.
NOTE = "bench note: "


class BenchmarkError(Exception):
    """A program failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Run:
    seconds: float
    # Linux starts a child's peak at its parent's, so nothing reads below this script's 20 MB or so.
    peak_bytes: int
    stdout: str
    notes: list[str]


def run(command: Command, statuses: Sequence[int] = (0,)) -> Run:
    """Runs a program to its end, or raises BenchmarkError with its last words."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        except OSError as error:
            raise BenchmarkError(str(error)) from error
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        said = stderr.read().strip().split("\n")
        if process.returncode not in statuses:
            called = shlex.join(Path(word).name for word in command[:2])
            raise BenchmarkError(f"{called} exited with {process.returncode}: {said[-1]}")
        stdout.seek(0)
        notes = [line.removeprefix(NOTE) for line in said if line.startswith(NOTE)]
        return Run(seconds, usage.ru_maxrss * 1024, stdout.read(), notes)


def median(command: Command, prepare: Callable[[], None] | None = None) -> Run:
    """The median time and the highest peak of several runs. `prepare` precedes each, untimed."""
    runs: list[Run] = []
    while len(runs) < MIN_RUNS or (
        len(runs) < MAX_RUNS and sum(each.seconds for each in runs) < ENOUGH_SECONDS
    ):
        if prepare:
            prepare()
        runs.append(run(command))
    return replace(
        runs[-1],
        seconds=statistics.median(each.seconds for each in runs),
        peak_bytes=max(each.peak_bytes for each in runs),
    )


def best(work: Callable[[], object], runs: int) -> float:
    """The seconds of the fastest run."""
    return min(timeit.repeat(work, number=1, repeat=runs))


def warm(folder: Path) -> None:
    """Reads a folder's files into the page cache."""
    buffer = bytearray(1 << 20)
    for path in filter(Path.is_file, folder.iterdir()):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def expect(what: str, got: int, wanted: int) -> None:
    if got != wanted:
        raise BenchmarkError(f"{what} is {got:,}, not {wanted:,}")
