"""The calls that open their sources for one job.

Each takes the keywords of `Database` (threads, timeout, memory, errors, functions, client)
beside those of the method with its name.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from onnxql import _native
from onnxql._database import Database, Weights
from onnxql._errors import usage_error
from onnxql._inputs import (
    Path,
    Scripts,
    Source,
    Verify,
    is_in_memory,
    is_proto,
    listed,
    path_of,
    verify_options,
)
from onnxql._result import Result

if TYPE_CHECKING:
    from onnx import ModelProto

_SETTINGS = ("threads", "timeout", "memory", "errors", "functions", "client")


class IndexSummary(NamedTuple):
    """What `index` did, in models."""

    added: int
    changed: int
    unchanged: int
    removed: int
    failed: int


def _open(source: Source | Iterable[Source], keywords: dict[str, Any]) -> Database:
    """Takes the settings out of `keywords`."""
    settings = {name: keywords.pop(name) for name in _SETTINGS if name in keywords}
    return Database(source, keep_models=False, **settings)


def query(source: Source | Iterable[Source], text: Scripts, /, **params: Any) -> Result:
    """Runs statements that change no model, and returns the rows of the last.

    `source` is a model, a folder, a catalog, the bytes of a model, an `onnx.ModelProto`, or a
    list of those. `threads`, `timeout`, `memory`, `errors`, `functions` and `client` are as for
    `Database`, and other keywords are the script's `$parameters`.
    """
    return _open(source, params).query(text, **params)


@overload
def rewrite(source: ModelProto, script: Scripts, /, **params: Any) -> ModelProto: ...
@overload
def rewrite(source: bytes, script: Scripts, /, **params: Any) -> bytes: ...
@overload
def rewrite(
    source: Source | Iterable[Source], script: Scripts, /, output: Path | None = ..., **params: Any
) -> Result: ...
def rewrite(
    source: Source | Iterable[Source],
    script: Scripts,
    /,
    output: Path | None = None,
    **params: Any,
) -> ModelProto | bytes | Result:
    """Runs a script that changes models.

    For a ModelProto, or the bytes of one, this returns a new one. For files, or with `output`
    or `dry_run`, it returns a row on each model. The keywords are those of `Database` and of
    `Database.rewrite`, and the script's `$parameters`.
    """
    if (
        not is_in_memory(source)
        or output is not None
        or params.get("dry_run")
        or params.get("in_place")
    ):
        return _open(source, params).rewrite(script, output, **params)
    verify: Verify | None = verify_options(params.pop("verify", False))
    weights: Weights = params.pop("weights", "keep")
    params["errors"] = "raise"  # A model that failed must not pass for the result.
    database = _open(source, params)
    for one in listed(script):
        database.edit(one, **params)
    if verify:
        database.verify(verify)
    convert = database.to_proto if is_proto(source) else database.to_bytes
    return convert(weights=weights)


def audit(source: Source | Iterable[Source], checks: Scripts = (), /, **params: Any) -> Result:
    """Runs CHECK statements, by default "std:lint", and returns a row for each finding.

    The keywords are those of `Database` and of `Database.audit`, and the script's `$parameters`.
    """
    return _open(source, params).audit(checks, **params)


def index(
    source: Path | Iterable[Path], db: Path, *, only: bool = False, **settings: Any
) -> IndexSummary:
    """Makes the catalog `db`, or adds to it, and reads only the files that are new or changed.

    With `only`, it forgets the sources that are not named. With `client`, `db` is a folder of
    shards, and always does so. The other keywords are those of `Database`.
    """
    paths = listed(source)
    if any(map(is_in_memory, paths)):
        raise usage_error("only files can be indexed")
    database = Database(**settings)
    call = database._settings, None, None, ()
    counts = database._session.index(call, [*map(path_of, paths)], path_of(db), bool(only))
    return IndexSummary(*counts)


def diff(before: Source, after: Source, *, weights: bool = True, **settings: Any) -> Result:
    """Compares two models by structure, and returns a row for each difference.

    Without `weights`, large constants count by type and shape alone. The other keywords are
    those of `Database`.
    """
    first, second = Database(before, **settings), Database(after)
    if len(first) != 1 or len(second) != 1:
        raise usage_error(f"diff compares one model with one, not {len(first)} with {len(second)}")
    return first._session.diff((first._settings, None, None, ()), second._session, bool(weights))


def shipped_scripts() -> dict[str, str]:
    """The text of each script that comes with onnxql, by its name: "std:simplify"."""
    return _native.shipped_scripts()
