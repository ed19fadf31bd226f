"""Copies the environment's libraries that installed binaries need, and points the binaries at them.

    bundle.py PREFIX FOLDER (BINARY SEARCH_PATH)...

The copies get names of their own, so that a process can hold them beside any other libstdc++,
protobuf or ONNX. This runs in the environment's Python.
"""

import json
import os
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ENVIRONMENT = Path(sys.prefix)
LIBRARY_FOLDERS = (ENVIRONMENT / "lib", ENVIRONMENT / "lib" / "graphviz")
# Opened at run time under these names.
OPENED = {"libonnxruntime.so.1", "libedit.so.0", "libgvplugin_core.so", "libgvplugin_dot_layout.so"}
# A process must have only one unwinder, and every system has this one.
LEFT_TO_THE_SYSTEM = {"libgcc_s.so.1"}


def patchelf(*arguments: str | Path) -> str:
    return subprocess.check_output([ENVIRONMENT / "bin" / "patchelf", *arguments], text=True)


def bundled_name(name: str) -> str:
    return name if name in OPENED else f"onnxql-{name}"


def in_environment(names: set[str]) -> dict[str, Path]:
    places = (folder / name for name in sorted(names) for folder in LIBRARY_FOLDERS)
    return {place.name: place for place in places if place.exists()}


def needs_of(binary: Path) -> dict[str, Path]:
    """The environment's libraries that it names."""
    return in_environment(set(patchelf("--print-needed", binary).split()) - LEFT_TO_THE_SYSTEM)


def all_needs(binaries: list[Path]) -> dict[str, Path]:
    found = in_environment(OPENED)
    waiting = [*binaries, *found.values()]
    while waiting:
        new = {name: path for name, path in needs_of(waiting.pop()).items() if name not in found}
        found |= new
        waiting += new.values()
    return found


def weaken_unique_symbols(binary: Path) -> None:
    """The loader keeps one GNU_UNIQUE symbol of a name for the whole process, whoever owns it."""
    dynamic_symbols, unique, weak, symbol_size, info_place = 11, 10, 2, 24, 4
    elf = bytearray(binary.read_bytes())
    table, entry_size, entries = struct.unpack_from("<Q10xHH", elf, 0x28)
    for entry in range(table, table + entries * entry_size, entry_size):
        kind, start, size = struct.unpack_from("<4xI16xQQ", elf, entry)
        if kind == dynamic_symbols:
            for info in range(start + info_place, start + size, symbol_size):
                if elf[info] >> 4 == unique:
                    elf[info] = weak << 4 | elf[info] & 0xF
    binary.write_bytes(elf)


def relink(binary: Path, search_path: str) -> None:
    weaken_unique_symbols(binary)
    renames = [("--replace-needed", name, bundled_name(name)) for name in needs_of(binary)]
    if renames:
        patchelf(*(word for rename in renames for word in rename), binary)
    patchelf("--remove-rpath", binary)
    patchelf("--force-rpath", "--set-rpath", search_path, binary)


def copy_library(source: Path, folder: Path) -> None:
    copy = folder / bundled_name(source.name)
    copy.unlink(missing_ok=True)  # A running program may have mapped it.
    strip = next(ENVIRONMENT.glob("bin/*-conda-*-strip"))
    subprocess.run([strip, "--strip-debug", "-o", copy, source], check=True)
    patchelf("--set-soname", copy.name, copy)
    relink(copy, "$ORIGIN")


def copy_licences(libraries: list[Path], folder: Path) -> None:
    files = {path.relative_to(ENVIRONMENT).as_posix() for path in libraries}
    lines = []
    folder.mkdir(exist_ok=True)
    for record in sorted(ENVIRONMENT.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if files.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
        texts = Path(package.get("extracted_package_dir", record), "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
    (folder / "packages.txt").write_text("".join(lines))


def main() -> None:
    prefix, below, *pairs = sys.argv[1:]
    folder = Path(prefix, below)
    binaries = {
        Path(prefix, name): path for name, path in zip(pairs[::2], pairs[1::2], strict=True)
    }
    libraries = list(all_needs(list(binaries)).values())
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(lambda library: copy_library(library, folder), libraries))
    for binary, search_path in binaries.items():
        relink(binary, search_path)
    copy_licences(libraries, folder / "licences")


if __name__ == "__main__":
    main()
