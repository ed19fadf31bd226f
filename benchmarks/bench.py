"""What every workload is given: the programs, the zoo and the peers' Python."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from measure import BenchmarkError, run

HERE = Path(__file__).resolve().parent
SHARED_ZOO = HERE.parents[1] / "shared" / "zoo"


@dataclass(frozen=True)
class Bench:
    build: Path
    zoo: Path
    python: Path

    @property
    def onnxql(self) -> Path:
        return self.build / "onnxql"

    @property
    def onnxql_bench(self) -> Path:
        return self.build / "onnxql_bench"

    def package(self) -> ModuleType:
        """Imports the Python package of this build."""
        sys.path.insert(0, str(self.build / "python"))
        import onnxql

        return onnxql

    def peer(self, name: str, job: str, *arguments: str | Path) -> list[str | Path]:
        """The command that runs a job of peer_NAME.py."""
        return [self.python, HERE / f"peer_{name}.py", job, *arguments]


def install_peers(venv: Path) -> Path:
    """Installs or upgrades the peers, prints their versions, and returns their Python."""
    python = venv / "bin" / "python"
    if not (venv / "bin" / "pip").exists():
        run([sys.executable, "-m", "venv", venv])
    lines = (HERE / "requirements.txt").read_text().splitlines()
    names = [name for line in lines if (name := line.partition("#")[0].strip())]
    print(f"Installing the peers into {venv}", file=sys.stderr)
    for name in names:
        try:
            run([python, "-m", "pip", "install", "--upgrade", name])
        except BenchmarkError as error:
            print(f"{name} will not install: {error}")
    packages = json.loads(run([python, "-m", "pip", "list", "--format=json"]).stdout)
    versions = {each["name"].replace("_", "-"): each["version"] for each in packages}
    print("Peers:", ", ".join(f"{name} {versions.get(name, 'missing')}" for name in names))
    return python


def inflate_zoo(zoo: Path) -> Path:
    if not zoo.is_dir():
        if not SHARED_ZOO.is_dir():
            raise BenchmarkError(f"there is no {SHARED_ZOO}: name an inflated zoo with ZOO=DIR")
        print(f"Inflating the zoo into {zoo}", file=sys.stderr)
        partial = zoo.with_suffix(".partial")  # An interrupted run must not pass for a zoo.
        shutil.rmtree(partial, ignore_errors=True)
        run([sys.executable, SHARED_ZOO / "inflate.py", SHARED_ZOO / "models", partial])
        partial.rename(zoo)
    return zoo
