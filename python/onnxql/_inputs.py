"""What callers hand in: sources, scripts, values, and how to verify."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from onnxql._pieces import Piece

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from onnx import ModelProto

    from onnxql._arrays import Elements

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Path | bytes | bytearray | memoryview | ModelProto"
Scripts: TypeAlias = Path | Iterable[Path]


@dataclass(frozen=True, kw_only=True)
class Verify:
    """How the original and the result of a rewrite are compared in ONNX Runtime.

    What is not given is worked out from the model. A name that a model lacks is ignored.
    """

    tolerance: float | None = None
    """The largest relative difference that passes."""
    outputs_only: bool = False
    """Otherwise the tensors that were replaced are compared too."""
    seed: int = 0
    dims: Mapping[str, int] = field(default_factory=dict)
    """The size of each symbolic dimension."""
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By input."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """By input, inclusive. "" stands for every other input."""
    inputs: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Your own values, by input."""

    def _tensors(self) -> dict[str, Elements]:
        from onnxql._arrays import to_elements

        return {name: to_elements(values) for name, values in self.inputs.items()}


def verify_options(verify: bool | Verify) -> Verify | None:
    if isinstance(verify, Verify):
        return verify
    if verify not in (True, False, None):
        raise TypeError(f"verify is True, False or an onnxql.Verify, not {verify!r}")
    return Verify() if verify else None


def is_proto(source: object) -> bool:
    # Whoever has one has imported onnx, and nobody else needs to.
    return "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto)


def is_in_memory(source: object) -> bool:
    return isinstance(source, bytes | bytearray | memoryview) or is_proto(source)


def listed(items: Any) -> list[Any]:
    """One thing, or the things of a collection."""
    if isinstance(items, str | io.IOBase):  # The lines of an open file are no models.
        return [items]
    is_one = is_in_memory(items) or not isinstance(items, Iterable)
    return [items] if is_one else list(items)


def path_of(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("a path cannot hold a null character")
    return encoded


def optional_path(path: Path | None) -> bytes | None:
    return None if path is None else path_of(path)


def plain(value: object) -> object:
    """A parameter or a function's result, in Python's own types."""
    if isinstance(value, Piece):
        return value.to_dict()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"the language has no value for {type(value).__name__!r} objects")
