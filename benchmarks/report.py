"""Formats results."""

from collections.abc import Sequence

from measure import Run

PROCESS_COLUMNS = ("program", "time", "memory", "ratio", "target")


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.2f} {unit}"
    return f"{seconds * 1e6:.2f} us"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def speedup(ours: float, theirs: float, target: int, *, bound: bool = False) -> list[str]:
    """The ratio and target cells. With `bound`, the peer was stopped at `theirs` seconds."""
    ratio = theirs / ours
    shown = f"{'> ' if bound else ''}{ratio:,.{1 if ratio < 100 else 0}f}x"
    if bound and ratio < target:
        return [shown, f"{target:,}x: unknown"]
    return [shown, verdict(f"{target:,}x", ratio >= target)]


def process_row(name: str, run: Run, *cells: str) -> list[str]:
    return [name, duration(run.seconds), megabytes(run.peak_bytes), *cells]


def our_row(run: Run, limit_mb: int) -> list[str]:
    met = run.peak_bytes < limit_mb * 1e6
    return process_row("onnxql", run, "", verdict(f"under {limit_mb} MB", met))


def print_table(columns: Sequence[str], rows: Sequence[list[str]], notes: Sequence[str]) -> None:
    """Prints a Markdown table, in which a short row is padded, and then the notes."""
    lines = [list(columns), *(row + [""] * (len(columns) - len(row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()
    for note in notes:
        print(f"- {note}")
