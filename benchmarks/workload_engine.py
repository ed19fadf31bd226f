"""The engine's own benchmarks, which have no peers and print their own tables."""

from bench import Bench
from measure import run

# The zoo's largest graph; its largest file is mostly weights.
LARGEST_MODEL = "llama_70b_slim-torchscript-op17-dyn-sdpa.onnx"


def scaling(bench: Bench) -> None:
    print(run([bench.onnxql_bench, "scaling"]).stdout, end="")


def edits(bench: Bench) -> None:
    print(run([bench.onnxql_bench, "edits", bench.zoo / LARGEST_MODEL]).stdout, end="")
