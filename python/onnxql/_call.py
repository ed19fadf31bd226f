"""One call into the engine: what it is given, and how its troubles reach the caller."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from onnxql import _native
from onnxql._errors import Error, ModelError, OnnxqlWarning
from onnxql._inputs import Scripts

if TYPE_CHECKING:
    from distributed import Client

    from onnxql._result import Result

Functions: TypeAlias = Mapping[str, Callable[..., Any]]
OnError: TypeAlias = Literal["raise", "warn"]
Params: TypeAlias = Mapping[str, object]

_FAILURES_SHOWN = 10


class Settings(NamedTuple):
    """What all calls of a Database share. python/call.cpp reads them by their places."""

    options: _native.Options
    functions: Functions
    errors: OnError = "raise"
    client: Client | str | None = None


# The parameters are those from `params=`, and those from keywords.
Call: TypeAlias = tuple[Settings, Params | None, Params | None, Scripts]


def report(
    result: Result | None,
    error: BaseException | None,
    doubts: list[Error],
    failures: list[Error],
    causes: list[BaseException],
    on_error: OnError,
) -> None:
    """Ends a call that did not go well. `causes` are what functions have raised."""
    try:
        error = next((cause for cause in causes if not isinstance(cause, Exception)), error)
        if error is None and failures:
            if result is not None:
                result.failures = failures
            if on_error == "raise":
                error = _model_error(failures, result)
            else:
                doubts += failures
        if isinstance(error, Error) and causes:
            raise error from causes[0]
        if error is not None:
            raise error
    finally:
        # The traceback holds this frame, and a cycle would keep the models in memory.
        del error, causes
        for doubt in doubts:
            _warn(doubt)


def _model_error(failures: list[Error], result: Result | None) -> ModelError:
    lines = [str(failure) for failure in failures[:_FAILURES_SHOWN]]
    if len(failures) > 1:
        lines.insert(0, f"{len(failures):,} models failed:")
    error = ModelError("\n".join(lines))
    vars(error).update(vars(failures[0]), failures=failures, result=result)
    return error


def _warn(error: Error) -> None:
    """The warning names the first line outside this package."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(str(error), OnnxqlWarning, stacklevel=level)
