"""One call into the engine: what it is given, and what it leaves behind."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from onnxql import _native
from onnxql._errors import Error, ModelError, OnnxqlWarning
from onnxql._result import Result

if TYPE_CHECKING:
    from onnxql._dask import DaskCluster

T = TypeVar("T")
Functions: TypeAlias = Mapping[str, Callable[..., Any]]
OnError: TypeAlias = Literal["raise", "warn"]

_FAILURES_SHOWN = 10


@dataclass(slots=True)
class Call:
    """The extension reads the first fields, and fills the lists."""

    # The threads, timeout, memory and keep_models of a Database.
    limits: tuple[int, float, int, bool] = (0, 0, 0, False)
    errors: OnError = "raise"
    parameters: Mapping[str, object] = field(default_factory=dict)
    functions: Functions = field(default_factory=dict)
    cluster: DaskCluster | None = None
    warnings: list[Error] = field(default_factory=list)
    failures: list[Error] = field(default_factory=list)
    causes: list[BaseException] = field(default_factory=list)  # What functions have raised.

    def run(self, method: Callable[..., T], *arguments: object) -> T:
        try:
            return method(self, *arguments)
        except Error as error:
            if not self.causes:
                raise
            if not isinstance(self.causes[0], Exception):
                raise self.causes[0] from None
            raise error from self.causes[0]
        finally:
            for warning in self.warnings:
                _warn(warning)

    def result(self, rows: _native.Rows) -> Result:
        result = Result(rows)
        if self.failures:
            result.failures = self.failures
            self.check(result)
        return result

    def check(self, result: Result | None = None) -> None:
        """Raises or warns of the models that failed."""
        if self.errors == "warn":
            for failure in self.failures:
                _warn(failure)
        elif self.failures:
            lines = [str(failure) for failure in self.failures[:_FAILURES_SHOWN]]
            if len(self.failures) > 1:
                lines.insert(0, f"{len(self.failures):,} models failed:")
            error = ModelError("\n".join(lines))
            vars(error).update(vars(self.failures[0]), failures=self.failures, result=result)
            raise error from next(iter(self.causes), None)


def _warn(error: Error) -> None:
    """The warning names the first line outside this package."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(str(error), OnnxqlWarning, stacklevel=level)
