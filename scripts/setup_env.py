"""Creates or updates the conda environment in .env from environment.yml.

This runs before the environment exists, so it uses only the standard library of an old Python.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFINITION = ROOT / "environment.yml"
PREFIX = ROOT / ".env"
# A copy, not a timestamp: switching branches touches the definition without changing it.
INSTALLED = PREFIX / "environment.yml"
# With --build-only, the definition ends here.
DEVELOPMENT_TOOLS = "  # Tests,"
CONDA_TOOLS = ("micromamba", "mamba", "conda")


def read_lists(text: str) -> dict[str, list[str]]:
    """The top-level lists of an environment file, by key."""
    lists: dict[str, list[str]] = {}
    key = ""
    for line in text.splitlines():
        entry = line.partition("#")[0].strip()
        if entry.startswith("- "):
            lists.setdefault(key, []).append(entry[2:].strip("'\" "))
        elif entry:
            key = entry.partition(":")[0]
    return lists


def install_with_conda(tool: str, channels: list[str], specs: list[str]) -> None:
    verb = "install" if (PREFIX / "conda-meta").is_dir() else "create"
    command = [tool, verb, "--yes", "--quiet", "--prefix", str(PREFIX), "--override-channels"]
    for channel in channels:
        command += ["--channel", channel]
    subprocess.run([*command, *specs], check=True)


def find_pip(scratch: Path) -> list[str]:
    """A command that runs pip. Distributions ship pip and venv apart, so either will do."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if importlib.util.find_spec("ensurepip"):
        subprocess.run([sys.executable, "-m", "venv", str(scratch / "venv")], check=True)
        return [str(scratch / "venv/bin/python"), "-m", "pip"]
    sys.exit(
        "Set-up needs micromamba, mamba or conda on PATH, or a python3 with pip or venv.\n"
        "On Debian and Ubuntu: apt-get install python3-venv"
    )


def install_with_rattler(channels: list[str], specs: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        packages = str(Path(scratch, "packages"))
        environment = dict(os.environ)
        if not importlib.util.find_spec("rattler"):  # `pip install` brings it along.
            pip = find_pip(Path(scratch))
            subprocess.run(
                [*pip, "install", "--quiet", "--target", packages, "py-rattler"], check=True
            )
            environment["PYTHONPATH"] = packages
        script = str(ROOT / "scripts/rattler_install.py")
        subprocess.run(
            [sys.executable, script, str(PREFIX), "--channels", *channels, "--specs", *specs],
            env=environment,
            check=True,
        )


def escape_compiler_paths() -> None:
    """conda writes the prefix into the compilers' option files, which split words at spaces."""
    plain = str(PREFIX)
    if " " not in plain:
        return
    for path in [*PREFIX.glob("lib/gcc/*/*/*specs"), *PREFIX.glob("bin/*.cfg")]:
        text = path.read_text()
        path.unlink()  # It may be a hard link into the package cache.
        path.write_text(text.replace(plain, plain.replace(" ", "\\ ")))


def main() -> None:
    definition = DEFINITION.read_text()
    installed = INSTALLED.read_text() if INSTALLED.is_file() else ""
    if "--build-only" in sys.argv:
        definition, installed = (
            text.partition(DEVELOPMENT_TOOLS)[0] for text in (definition, installed)
        )
    if installed == definition:
        return
    lists = read_lists(definition)
    tool = next(filter(None, map(shutil.which, CONDA_TOOLS)), None)
    print(f"Setting up {PREFIX} with {tool or 'py-rattler'}", flush=True)
    try:
        if tool:
            install_with_conda(tool, lists["channels"], lists["dependencies"])
        else:
            install_with_rattler(lists["channels"], lists["dependencies"])
    except subprocess.CalledProcessError:
        sys.exit(f"Could not set up {PREFIX}; the cause is above.")
    escape_compiler_paths()
    INSTALLED.write_text(definition)


if __name__ == "__main__":
    main()
