"""Rows and pictures."""

from __future__ import annotations

import functools
import html
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, overload

from onnxql import _native
from onnxql._errors import Error
from onnxql._inputs import Path, path_of

if TYPE_CHECKING:
    import pandas
    import pyarrow
    from numpy.typing import NDArray

_ROWS_AT_ONCE = 4096
_ROWS_SHOWN = 30
_CHARACTERS_SHOWN = 100


class Row(tuple[Any, ...]):
    """A tuple whose values also go by their columns: `row[0]`, `row["c.name"]`, `row.uses`."""

    __slots__ = ()
    _places: ClassVar[dict[str, int]] = {}

    def __getitem__(self, key: str | SupportsIndex | slice) -> Any:
        return super().__getitem__(self._places[key] if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"no column {name!r} among {', '.join(self._places)}")

    def keys(self) -> list[str]:
        """The columns, so that `dict(row)` works."""
        return list(self._places)

    def __reduce__(self) -> tuple[Any, ...]:
        return _row_of, (tuple(self._places), tuple(self))


@functools.lru_cache(maxsize=256)
def _row_type(columns: tuple[str, ...]) -> type[Row]:
    places = {name: place for place, name in enumerate(columns)}
    getters = {
        name: property(operator.itemgetter(place))
        for name, place in places.items()
        if name.isidentifier() and not name.startswith("_") and name != "keys"
    }
    return type("Row", (Row,), {**getters, "__slots__": (), "_places": places})


def _row_of(columns: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return _row_type(columns)(values)


class Picture:
    """Operators with their neighbours. A notebook draws it, and `print` shows it as text."""

    def __init__(self, picture: _native.Picture) -> None:
        self._picture = picture

    def to_svg(self) -> str:
        """One <svg> element."""
        return self._picture.svg()

    def to_dot(self) -> str:
        """The source for Graphviz."""
        return self._picture.dot()

    def save(self, path: Path) -> None:
        """Writes the form that the extension asks for: .svg, .html, .dot or .txt."""
        self._picture.save(path_of(path))

    def __len__(self) -> int:
        return len(self._picture)

    def __repr__(self) -> str:
        return self._picture.text()

    def _repr_html_(self) -> str:
        return f'<div style="overflow: auto; max-height: 40em">{self.to_svg()}</div>'


class Result(_native.Table, Sequence[Row]):
    """A table. It stays in C++, and Python objects are made only for what is asked for."""

    failures: Sequence[Error] = ()
    """With `errors="warn"`, an error for each model that could not be done."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Their names."""
        return self._rows.names()

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        row_type = _row_type(self.columns)
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from map(row_type, self._rows.tuples(start, start + _ROWS_AT_ONCE))

    @overload
    def __getitem__(self, key: int) -> Row: ...
    @overload
    def __getitem__(self, key: slice) -> list[Row]: ...
    @overload
    def __getitem__(self, key: str) -> list[Any]: ...
    def __getitem__(self, key: int | slice | str) -> Row | list[Any]:
        """A row, some rows, or the values of the column with this name."""
        if isinstance(key, str):
            return self._rows.objects({name: i for i, name in enumerate(self.columns)}[key])
        if isinstance(key, slice):
            return [self[row] for row in range(len(self))[key]]
        row = range(len(self))[key]
        return _row_of(self.columns, self._rows.tuples(row, row + 1)[0])

    def to_dicts(self) -> list[dict[str, Any]]:
        """A dict for each row."""
        columns = self.columns
        return [dict(zip(columns, row, strict=True)) for row in self._rows.tuples(0, len(self))]

    def to_pandas(self) -> pandas.DataFrame:
        """A DataFrame. Numbers and booleans get a nullable type if their column has nulls."""
        import pandas

        masked = {
            "b": pandas.arrays.BooleanArray,
            "i": pandas.arrays.IntegerArray,
            "f": pandas.arrays.FloatingArray,
        }

        def series(column: int) -> object:
            values, nulls = self._numbers(column)
            if values is None:
                return pandas.Series(self._rows.objects(column))
            return values if nulls is None else masked[values.dtype.kind](values, nulls)

        columns = {name: series(column) for column, name in enumerate(self.columns)}
        return pandas.DataFrame(columns, copy=False)

    def to_arrow(self) -> pyarrow.Table:
        """An Arrow table. A column that has pieces of a model, or mixes types, is JSON text."""
        import pyarrow

        def array(column: int) -> object:
            values, nulls = self._numbers(column)
            if values is not None:
                return pyarrow.array(values, mask=nulls)
            try:
                return pyarrow.array(self._rows.objects(column))
            except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError, UnicodeError):
                return pyarrow.array(self._rows.json(column), pyarrow.string())

        return pyarrow.table({name: array(column) for column, name in enumerate(self.columns)})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def picture(self, row: int | None = None, *, neighbours: int = 1) -> Picture:
        """The pieces of a model in one row, or in all, with so many steps around them."""
        start = 0 if row is None else range(len(self))[row]
        return Picture(
            self._rows.picture(start, len(self) if row is None else start + 1, neighbours)
        )

    def __repr__(self) -> str:
        lines = self._shown()
        widths = [max(map(_native.display_width, cells)) for cells in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        padded = (
            "  ".join(
                cell + " " * (width - _native.display_width(cell))
                for cell, width in zip(line, widths, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join([*padded, f"({self._count()})"])

    def _repr_html_(self) -> str:
        def tagged(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        head, *body = self._shown()
        rows = "".join(tagged("td", cells) for cells in body)
        table = f"<table><thead>{tagged('th', head)}</thead><tbody>{rows}</tbody></table>"
        try:
            picture = self.picture(0) if self else None
        except Error:  # The table is still of use when its models are gone or edited.
            picture = None
        drawn = f"<p>The first row:</p>{picture._repr_html_()}" if picture else ""
        return f"{table}<p>{self._count()}</p>{drawn}"

    def _shown(self) -> list[list[str]]:
        return [
            [c if len(c) <= _CHARACTERS_SHOWN else c[: _CHARACTERS_SHOWN - 1] + "…" for c in cells]
            for cells in self._rows.texts(_ROWS_SHOWN)
        ]

    def _count(self) -> str:
        shown = f", {_ROWS_SHOWN} shown" if len(self) > _ROWS_SHOWN else ""
        return f"{len(self):,} {'row' if len(self) == 1 else 'rows'}{shown}"

    def _numbers(self, column: int) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
        import numpy as np

        numbers = self._rows.numbers(column)
        if numbers is None:
            return None, None
        dtype, values, nulls = numbers
        return np.frombuffer(values, dtype), None if nulls is None else np.frombuffer(nulls, bool)
