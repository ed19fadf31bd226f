"""Runs the conformance cases in ../shared/conformance, where that folder exists.

    conformance.py PROGRAM [FILE...] [-k TEXT]

With PROGRAM alone, the cases that match in a model run again from a catalog.
The exit status is not zero if any case fails, or if none runs.
"""

import os
import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).resolve().parents[2] / "shared" / "conformance"


def run_cases(*arguments: str | Path) -> int:
    environment = {**os.environ, "ONNXQL": sys.argv[1]}
    command = [sys.executable, SUITE / "run.py", *arguments]
    return subprocess.run(command, env=environment, check=False).returncode


def main() -> int:
    if not SUITE.is_dir():
        print(f"Conformance cases skipped: there is no {SUITE}")
        return 0
    status = run_cases(*sys.argv[1:])
    if status != 0 or sys.argv[2:]:
        return status
    return run_cases(Path(__file__).resolve().with_name("through_catalog.sh"), SUITE / "match.toml")


if __name__ == "__main__":
    sys.exit(main())
