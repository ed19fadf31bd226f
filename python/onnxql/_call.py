"""One call into the engine: what it is given, and what it leaves behind."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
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


class Call:
    """The extension reads the arguments, and tells of what happens through `note`."""

    warnings: Sequence[Error] = ()
    failures: Sequence[Error] = ()
    causes: Sequence[BaseException] = ()  # What functions have raised.
    cluster: DaskCluster | None = None

    def __init__(
        self,
        functions: Functions,
        parameters: Mapping[str, object] | None = None,
        limits: tuple[int, float, int, bool] = (0, 0.0, 0, False),
        errors: OnError = "raise",
    ) -> None:
        """`limits` are the threads, timeout, memory and keep_models of a Database."""
        self.arguments = limits, parameters, functions
        self.errors = errors

    def note(self, kind: Literal["warnings", "failures", "causes"], error: BaseException) -> None:
        vars(self).setdefault(kind, []).append(error)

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
