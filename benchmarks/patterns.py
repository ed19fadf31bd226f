"""The nine patterns: in onnxql's language, as data for the peers, and their counts in the zoo."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

ANY = "_"
COMMUTATIVE = {"Add", "Mul"}


@dataclass(frozen=True)
class Call:
    """An operator whose inputs are calls or variables. Equal calls are one operator."""

    op: str
    inputs: tuple[Call | str, ...]
    optional: int = 0  # How many further inputs it may have.


@dataclass(frozen=True)
class Pattern:
    name: str
    match: str
    count: int
    # Any one of these matches. Without any, every operator does.
    alternatives: tuple[Call, ...] = ()
    # An attribute of the root, and the number that it must exceed.
    above: tuple[str, int] | None = None
    # A second root.
    beside: Call | None = None

    @property
    def query(self) -> str:
        return f"MATCH {self.match} RETURN count(*) AS n"


def call(op: str, *inputs: Call | str, optional: int = 0) -> Call:
    return Call(op, inputs, optional)


def spellings(term: Call, *, fixed_arity: bool) -> Iterator[Call]:
    """Every operand order of `term`; with `fixed_arity`, every number of inputs too."""
    choices: list[Iterable[Call | str]] = [
        [operand] if isinstance(operand, str) else spellings(operand, fixed_arity=fixed_arity)
        for operand in term.inputs
    ]
    for inputs in itertools.product(*choices):
        for order in [inputs, inputs[::-1]] if term.op in COMMUTATIVE else [inputs]:
            if fixed_arity:
                for extra in range(term.optional + 1):
                    yield call(term.op, *order, *[ANY] * extra)
            else:
                yield replace(term, inputs=order)


_CONV = call("Conv", ANY, ANY, optional=1)
_MATMUL_X = call("MatMul", "x", ANY)
_CENTRED = call("Sub", "x", call("ReduceMean", "x", optional=1))
_VARIANCE = call("ReduceMean", call("Pow", _CENTRED, ANY), optional=1)

SILU = Pattern("silu", "Mul(x, Sigmoid(x))", 383, (call("Mul", "x", call("Sigmoid", "x")),))
PATTERNS = (
    Pattern("ops", "(:Op)", 110_842),
    Pattern("grouped_conv", "(c:Conv) WHERE c.group > 1", 399, (_CONV,), above=("group", 1)),
    Pattern(
        "conv_activation",
        "(:Conv)-->(:Relu|Clip)",
        697,
        (call("Relu", _CONV), call("Clip", _CONV, optional=2)),
    ),
    SILU,
    Pattern(
        "gelu",
        "Mul(x, Add(Erf(Div(x, _)), _))",
        228,
        (call("Mul", "x", call("Add", call("Erf", call("Div", "x", ANY)), ANY)),),
    ),
    Pattern(
        "layer_norm",
        "Div(d = Sub(x, ReduceMean(x, ...)), Sqrt(Add(ReduceMean(Pow(d, _), ...), _)))",
        412,
        (call("Div", _CENTRED, call("Sqrt", call("Add", _VARIANCE, ANY))),),
    ),
    Pattern(
        "attention", "MatMul(Softmax(_), _)", 455, (call("MatMul", call("Softmax", ANY), ANY),)
    ),
    Pattern("linear", "Add(MatMul(_, _), _)", 2_758, (call("Add", call("MatMul", ANY, ANY), ANY),)),
    Pattern("siblings", "MatMul(x, _), MatMul(x, _)", 2_948, (_MATMUL_X,), beside=_MATMUL_X),
)
