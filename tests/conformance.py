"""Runs the conformance cases in ../shared/conformance, where that folder exists.

    conformance.py PROGRAM [FILE...] [-k TEXT]

The exit status is not zero if any case fails, or if none runs.
"""

import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).resolve().parents[2] / "shared" / "conformance"


def main() -> int:
    if not SUITE.is_dir():
        print(f"Conformance cases skipped: there is no {SUITE}")
        return 0
    return subprocess.run([sys.executable, SUITE / "run.py", *sys.argv[1:]], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
