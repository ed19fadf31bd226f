"""The exceptions and the warning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from onnxql._result import Result


class Place(NamedTuple):
    """A place in a script: `text[start:end]`. Lines and columns count from 1."""

    script: str
    text: str
    line: int
    column: int
    start: int
    end: int


class Error(Exception):
    """Anything that onnxql refuses or cannot do. Printed, it shows the place with carets."""

    message: str = ""
    """What is wrong, without the place."""
    hint: str = ""
    """What to try, or empty."""
    place: Place | None = None
    """Where a script is at fault, if one is."""
    path: str = ""
    """The model at fault, or empty."""

    @property
    def line(self) -> int | None:
        """The line of `place`."""
        return self.place.line if self.place else None

    @property
    def column(self) -> int | None:
        """The column of `place`."""
        return self.place.column if self.place else None


class UsageError(Error):
    """The call is wrong: an option, or a source that does not exist."""


class QueryError(Error):
    """The script is wrong: it names something that does not exist, or mixes types."""


class ParseError(QueryError):
    """The script is not in the language."""


class RunError(QueryError):
    """An expression or a registered function failed on the values that it met."""


class ModelError(Error):
    """Some model could not be read, rewritten, verified or written. The others were done."""

    failures: Sequence[Error] = ()
    """An error for each such model."""
    result: Result | None = None
    """What the call would have returned."""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args, {**vars(self), "result": None}


class StoppedError(Error):
    """The call was interrupted, ran out of time or memory, or lost its cluster."""


class OnnxqlWarning(UserWarning):
    """Something doubtful, such as an unknown label or a catalog that is out of date."""


# In the order of Error::Stage.
_BY_STAGE = (UsageError, ParseError, QueryError, RunError, ModelError, StoppedError)


def error_of(
    stage: int,
    rendered: str,
    message: str,
    hint: str,
    place: tuple[str, str, int, int, int, int] | None,
    path: str,
) -> Error:
    error = _BY_STAGE[stage](rendered)
    error.message, error.hint, error.path = message, hint, path
    error.place = Place(*place) if place else None
    return error


def usage_error(message: str) -> Error:
    return error_of(_BY_STAGE.index(UsageError), message, message, "", None, "")
