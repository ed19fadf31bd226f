"""Operators, tensors and the other pieces of a model, as they stand in rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from onnxql._errors import QueryError, RunError, usage_error

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from onnxql._native import Handle


class Piece:
    """A read-only piece of a model. It has the properties that it has in the language.

    `piece.name` and `piece["name"]` are the same, except that the second also reaches an
    attribute that a method or `to_dict` hides. What `to_dict` lacks is read from the model
    when asked for.
    """

    __slots__ = ("_handle",)
    _handle: Handle

    def __init__(self, handle: Handle) -> None:
        object.__setattr__(self, "_handle", handle)

    def to_dict(self) -> dict[str, Any]:
        """What identifies it, as `--format json` prints it."""
        return self._handle.fields()

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"a property's name is a string, not {name!r}")
        return self._handle.property(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        fields = self._handle.fields()
        if name in fields and name != "model":
            return fields[name]
        try:
            return self._handle.property(name)
        except (QueryError, RunError) as error:
            raise AttributeError(str(error)) from None

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("pieces of a model are read-only: change them with a rewrite")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Piece) and self._handle.identity() == other._handle.identity()

    def __hash__(self) -> int:
        return hash(self._handle.identity())

    def __repr__(self) -> str:
        return self._handle.text()

    def __deepcopy__(self, memo: object) -> Piece:
        return self

    def __copy__(self) -> Piece:
        return self


class _WithElements(Piece):
    __slots__ = ()

    def numpy(self) -> NDArray[Any]:
        """The elements of an initializer or a constant, as a read-only array of their type."""
        from onnxql._arrays import to_array

        elements = self._handle.elements()
        if elements is None:
            raise usage_error(f"the model does not hold the elements of {self}")
        return to_array(elements)


class Tensor(_WithElements):
    """A tensor; or an input, output or initializer, which `kind` then says."""

    __slots__ = ()
    name: str
    dtype: str | None
    shape: list[int | str | None] | None

    @property
    def value(self) -> NDArray[Any] | None:
        """The same as `numpy()`, but None if the model does not hold the elements."""
        from onnxql._arrays import to_array

        elements = self._handle.elements()
        return None if elements is None else to_array(elements)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return array.astype(dtype or array.dtype, copy=bool(copy))


class Operator(_WithElements):
    """An operator. Its attributes in effect are properties, and `attrs` is what the file says."""

    __slots__ = ()
    name: str
    op: str
    domain: str
    inputs: list[Tensor | None]
    outputs: list[Tensor | None]
    attrs: dict[str, Any]


class Edge(_WithElements):
    """One read of a tensor."""

    __slots__ = ()
    tensor: Tensor


class Graph(Piece):
    """A main graph, a body or a function."""

    __slots__ = ()
    name: str


class Model(Piece):
    """A whole model."""

    __slots__ = ()
    name: str
    path: str


_BY_KIND: dict[str, type[Piece]] = {"Op": Operator, "Edge": Edge, "Graph": Graph, "Model": Model}


def piece_of(handle: Handle, kind: str) -> Piece:
    return _BY_KIND.get(kind, Tensor)(handle)
