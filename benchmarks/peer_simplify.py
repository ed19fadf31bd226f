"""The peers of workload 5: `PEER ZOO OUT` saves each model simplified.

It prints, as JSON, each model's seconds and the reason for any failure.
"""

import json
import multiprocessing
import sys
import time
from collections.abc import Callable
from pathlib import Path

import onnx

LIMIT_SECONDS = 120
Simplifier = Callable[[Path, Path], None]


def onnxruntime() -> Simplifier:
    import onnxruntime as ort

    def simplify(source: Path, target: Path) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(target)
        options.log_severity_level = 4
        options.add_session_config_entry("session.disable_prepacking", "1")
        ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    return simplify


def onnxslim() -> Simplifier:
    from onnxslim import slim

    return lambda source, target: onnx.save(slim(onnx.load(source)), target)


def onnxscript() -> Simplifier:
    import onnx_ir as ir
    from onnxscript.optimizer import optimize

    return lambda source, target: ir.save(optimize(ir.load(source)), target)


def onnxsim() -> Simplifier:
    from onnxsim import simplify

    return lambda source, target: onnx.save(simplify(onnx.load(source))[0], target)


def attempt(simplify: Simplifier, source: Path, target: Path) -> tuple[float, str | None]:
    """In a forked process, which has the imports already, so that a crash or a hang can end."""
    process = multiprocessing.get_context("fork").Process(target=simplify, args=(source, target))
    start = time.perf_counter()
    process.start()
    process.join(LIMIT_SECONDS)
    seconds = time.perf_counter() - start
    if process.exitcode == 0:
        return seconds, None
    failure = f"stopped at {LIMIT_SECONDS} s" if process.exitcode is None else "an error"
    process.kill()
    process.join()
    target.unlink(missing_ok=True)
    return seconds, failure


if __name__ == "__main__":
    peers = {each.__name__: each for each in (onnxruntime, onnxslim, onnxscript, onnxsim)}
    chosen = peers[sys.argv[1]]()
    zoo, out = map(Path, sys.argv[2:])
    out.mkdir()
    results = {p.stem: attempt(chosen, p, out / p.name) for p in sorted(zoo.glob("*.onnx"))}
    print(f"\n{json.dumps(results)}")  # On a line of its own, after whatever the peer prints.
