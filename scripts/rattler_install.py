"""Installs conda packages into a prefix with py-rattler, for machines that have no conda."""

import argparse
import asyncio
import os
from pathlib import Path

import rattler


async def install(prefix: Path, channels: list[str], specs: list[str]) -> None:
    installed = [rattler.PrefixRecord.from_path(path) for path in prefix.glob("conda-meta/*.json")]
    records = await rattler.solve(
        channels,
        specs,
        locked_packages=installed,  # An update keeps the versions that still fit.
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--channels", nargs="+", required=True)
    parser.add_argument("--specs", nargs="+", required=True)
    args = parser.parse_args()
    asyncio.run(install(args.prefix, args.channels, args.specs))
    # rattler's threads can crash the interpreter as it shuts down, after the work is done.
    os._exit(0)


if __name__ == "__main__":
    main()
