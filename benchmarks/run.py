"""Measures onnxql beside its peers, after checking that their answers agree.

The exit status is 1 if onnxql fails or gives a wrong answer. A missed target is only reported.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

import workload_catalog
import workload_engine
import workload_features
import workload_match
import workload_python
import workload_query
import workload_rewrite
import workload_simplify
from bench import HERE, Bench, inflate_zoo, install_peers
from measure import BenchmarkError, warm

WORKLOADS: dict[str, tuple[str, Callable[[Bench], None]]] = {
    "1": ("1. A question to files", workload_query.measure),
    "2": ("2. Matching in memory", workload_match.measure),
    "3": ("3. A bulk rewrite", workload_rewrite.measure),
    "4": ("4. A catalog of 10,000 models", workload_catalog.measure),
    "5": ("5. Simplifying", workload_simplify.measure),
    "scaling": ("Scaling", workload_engine.scaling),
    "edits": ("Edits", workload_engine.edits),
    "python": ("Python", workload_python.measure),
    "features": ("Features", workload_features.measure),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--zoo", type=Path, help="an inflated zoo; default: inflate one in BUILD")
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"no workload {unknown[0]!r}: choose from {', '.join(WORKLOADS)}")
    if args.zoo and not any(args.zoo.glob("*.onnx")):
        parser.error(f"no models in {args.zoo}")
    return args


def main() -> int:
    args = parse_arguments()
    build = args.build.resolve()
    try:
        zoo = (args.zoo or inflate_zoo(build / "zoo")).resolve()
        bench = Bench(build, zoo, install_peers(build / "peers"))
    except BenchmarkError as error:
        sys.exit(str(error))
    print(f"Cores: {len(os.sched_getaffinity(0))}")

    status = 0
    for name in args.workloads or WORKLOADS:
        title, measure = WORKLOADS[name]
        print(f"\n## {title}\n", flush=True)
        warm(zoo)
        try:
            measure(bench)
        except BenchmarkError as error:
            print(f"FAILED: {error}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
