"""Sources that stay open."""

from __future__ import annotations

import pathlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, TypeAlias, TypeVar, cast

from onnxql import _native
from onnxql._call import Functions, OnError, Params, Settings
from onnxql._errors import usage_error
from onnxql._inputs import (
    Path,
    Scripts,
    Source,
    Verify,
    is_in_memory,
    is_proto,
    listed,
    optional_path,
    path_of,
    verify_options,
)
from onnxql._result import Result

if TYPE_CHECKING:
    from distributed import Client
    from onnx import ModelProto

F = TypeVar("F", bound=Callable[..., Any])
Weights: TypeAlias = Literal["keep", "embed", "external"]

_MOST_THREADS = 4096
_CENTURY = 3e9


class Database:
    """Models that stay open, so that later queries are fast, and that can be edited in memory.

    A source is a model, a folder, a catalog, the bytes of a model, an `onnx.ModelProto`, or a
    list of those. Threads may share a Database, and take turns.

    Args:
        threads: How many models are worked on at once. By default, one for each core.
        timeout: In seconds, for each call.
        memory: The most bytes that the process may hold.
        errors: "raise" raises ModelError once the other models are done, and "warn" warns.
        functions: Python functions that scripts can call, by name.
        client: A Dask client, or a scheduler's address. Its workers then do the work.
        keep_models: Whether graphs stay in memory between calls. Weights never do.
    """

    def __init__(
        self,
        *sources: Source | Iterable[Source],
        threads: int | None = None,
        timeout: float | None = None,
        memory: int | None = None,
        errors: OnError = "raise",
        functions: Functions | None = None,
        client: Client | str | None = None,
        keep_models: bool = True,
    ) -> None:
        if errors not in ("raise", "warn"):
            raise usage_error(f"errors is 'raise' or 'warn', not {errors!r}")
        if not 0 <= (threads or 0) <= _MOST_THREADS:
            raise usage_error(f"threads is a number up to {_MOST_THREADS}, not {threads}")
        if not ((timeout or 0) >= 0 and (memory or 0) >= 0):
            raise usage_error("timeout and memory cannot be negative")
        seconds = min(timeout or 0.0, _CENTURY)
        options = _native.Options(int(threads or 0), seconds, int(memory or 0), bool(keep_models))
        self._settings = Settings(options, dict(functions or {}), errors, client)
        self._session = _native.Session()
        for source in sources:
            self.add(source)

    def add(self, source: Source | Iterable[Source], name: Path | None = None) -> None:
        """Adds sources. No model is read yet.

        `name` is the path that a model in memory goes by, and so says where its external
        data lies.
        """
        one: Any
        for one in listed(source):
            if is_in_memory(one):
                default = f"model{len(self) + 1}.onnx" if len(self) else "model.onnx"
                content = one.SerializeToString() if is_proto(one) else bytes(one)
                self._session.add_bytes(path_of(name or default), content)
            else:
                self._session.add(self._settings.options, path_of(one))

    @property
    def paths(self) -> list[str]:
        """Of the models, in order."""
        return self._session.paths()

    def __len__(self) -> int:
        return self._session.size()

    def register(self, function: F, name: str | None = None) -> F:
        """Lets scripts call a Python function. It also works as a decorator.

        The function may be called on several threads, and cannot use this Database.
        """
        functions: Functions = {**self._settings.functions, name or function.__name__: function}
        self._settings = self._settings._replace(functions=functions)
        return function

    def query(self, text: Scripts, /, params: Params | None = None, **named: object) -> Result:
        """Runs statements that change no model, and returns the rows of the last.

        `text` is the script itself, a `Path`, "std:NAME", or a list of those. Keywords are its
        `$parameters`, as are the entries of `params`. Definitions hold for later calls too.
        """
        return self._session.query((self._settings, params, named, text))

    def rewrite(
        self,
        script: Scripts,
        /,
        output: Path | None = None,
        *,
        in_place: bool = False,
        dry_run: bool = False,
        verify: bool | Verify = False,
        weights: Weights = "keep",
        params: Params | None = None,
        **named: object,
    ) -> Result:
        """Rewrites every model from file to file, and returns a row on each.

        Args:
            output: The file or folder that gets every model, changed or not.
            in_place: Replace the models that change instead.
            dry_run: Write nothing.
            verify: Run the original and the result in ONNX Runtime, and write only what agrees.
            weights: Where large tensors go.
        """
        if output is None and not in_place and not dry_run:
            raise usage_error("say where the results go: output=, in_place=True or dry_run=True")
        where = _destination(*((None, False) if dry_run else (output, in_place)), weights)
        call = self._settings, params, named, script
        return self._session.rewrite(call, where, verify_options(verify))

    def audit(
        self,
        checks: Scripts = (),
        /,
        *,
        select: str | Iterable[str] = (),
        ignore: str | Iterable[str] = (),
        baseline: Path | None = None,
        write_baseline: Path | None = None,
        report: Path | None = None,
        params: Params | None = None,
        **named: object,
    ) -> Result:
        """Runs CHECK statements, by default "std:lint", and returns a row for each finding.

        Args:
            select: Run only the checks with these names, in which `*` stands for any text.
            ignore: Leave these out.
            baseline: A file of accepted findings, which are not returned.
            write_baseline: Save all findings as such a file.
            report: Also write this .html, .sarif or .json file.
        """
        file = None if report is None else pathlib.Path(report)
        return self._session.audit(
            (self._settings, params, named, checks),
            listed(select),
            listed(ignore),
            optional_path(baseline),
            optional_path(write_baseline),
            file,
            None if file is None else file.suffix[1:].lower(),
        )

    def edit(self, script: Scripts, /, params: Params | None = None, **named: object) -> Result:
        """Rewrites the models in memory, and returns a row on each that had matches.

        Later calls see the edits, and no file changes before `save`.
        """
        return self._session.edit((self._settings, params, named, script))

    def undo(self) -> bool:
        """Takes back the last `edit` that changed something. Returns whether there was one."""
        return self._session.undo()

    def verify(self, options: Verify | None = None) -> Result:
        """Compares each edited model with its source in ONNX Runtime."""
        return self._session.verify((self._settings, None, None, ()), options or Verify())

    def save(
        self, output: Path | None = None, *, in_place: bool = False, weights: Weights = "keep"
    ) -> Result:
        """Writes every model to a file or folder, or the edited ones in place."""
        if output is None and not in_place:
            raise usage_error("say where the models go: output= or in_place=True")
        where = _destination(output, in_place, weights)
        return self._session.save((self._settings, None, None, ()), where)

    def to_bytes(self, model: int = 0, *, weights: Weights = "keep") -> bytes:
        """The model with this number as it is now, serialized."""
        return self._session.serialized(range(len(self))[model], _weights(weights))

    def to_proto(self, model: int = 0, *, weights: Weights = "keep") -> ModelProto:
        """The model with this number as it is now."""
        import onnx

        return onnx.load_model_from_string(self.to_bytes(model, weights=weights))

    def interrupt(self) -> None:
        """From another thread: makes the running call raise StoppedError."""
        self._session.interrupt()

    def close(self) -> None:
        """Lets go of the models and of unsaved edits. Results keep what they need."""
        self._session = cast(_native.Session, _Closed())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if isinstance(self._session, _Closed) else f"models: {len(self):,}"
        return f"<onnxql.Database, {state}>"


class _Closed:
    """Takes the place of a closed database's session."""

    def __getattr__(self, name: str) -> NoReturn:
        raise usage_error("the database is closed")


def _weights(name: Weights) -> _native.Weights:
    if name not in _native.Weights.__members__:
        raise usage_error(f"weights is 'keep', 'embed' or 'external', not {name!r}")
    return _native.Weights[name]


def _destination(output: Path | None, in_place: bool, weights: Weights) -> _native.Destination:
    if output is not None and in_place:
        raise usage_error("output and in_place exclude each other")
    return _native.Destination(optional_path(output), bool(in_place), _weights(weights))
