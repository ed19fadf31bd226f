"""Counts and times the patterns with a peer's matcher, inside the peer's own process."""

import gc
import json
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from patterns import PATTERNS, Call, Pattern, spellings

TIME_LIMIT = 30.0
RUNS = 3
# Says whether a pattern matches at a node of a graph.
Matcher = Callable[[Any, Any], object]


class InexpressibleError(Exception):
    """The peer's patterns cannot say this."""


class Peer(ABC):
    """A library's graphs and pattern matcher."""

    # Whether a pattern's operator must list every input.
    fixed_arity: bool
    op_type: Callable[[Any], str]

    @abstractmethod
    def load(self, path: Path) -> list[Any]:
        """The model's main graph, bodies and functions."""

    @abstractmethod
    def nodes(self, graph: Any) -> Iterable[Any]: ...

    @abstractmethod
    def integer(self, node: Any, attribute: str) -> int | None: ...

    @abstractmethod
    def compile(self, root: Call) -> Matcher: ...

    def compile_pair(self, first: Call, second: Call) -> Matcher:
        raise InexpressibleError("it gives one match for each root, not every pair")


def counter(peer: Peer, pattern: Pattern, *, screened: bool) -> Callable[[list[Any]], int]:
    """Compiles `pattern` into a function that counts its matches in some graphs.

    Each peer's own driver offers every operator to its matcher. A `screened` count offers only
    those of the root's op type, which a careful user can do, and which is much faster.
    """
    if not pattern.alternatives:
        return lambda graphs: sum(1 for graph in graphs for _ in peer.nodes(graph))

    by_root: dict[str, list[Matcher]] = {}
    for alternative in pattern.alternatives:
        by_root.setdefault(alternative.op, []).extend(
            peer.compile_pair(root, pattern.beside) if pattern.beside else peer.compile(root)
            for root in spellings(alternative, fixed_arity=peer.fixed_arity)
        )
    every = [matcher for matchers in by_root.values() for matcher in matchers]
    op_type = peer.op_type

    def passes(node: Any) -> bool:
        if pattern.above is None:
            return True
        value = peer.integer(node, pattern.above[0])
        return value is not None and value > pattern.above[1]

    def count(graphs: list[Any]) -> int:
        found = 0
        for graph in graphs:
            for node in peer.nodes(graph):
                for matcher in by_root.get(op_type(node), ()) if screened else every:
                    if matcher(graph, node):
                        found += passes(node)
                        break
        return found

    return count


def _time_out(*_: object) -> NoReturn:
    raise TimeoutError


def _time(count: Callable[[list[Any]], int], graphs: list[Any]) -> dict[str, Any]:
    """The count and the best time; past the time limit, no count and the limit."""
    times: list[float] = []
    signal.signal(signal.SIGALRM, _time_out)
    while len(times) < RUNS and sum(times) < TIME_LIMIT / RUNS:
        signal.setitimer(signal.ITIMER_REAL, TIME_LIMIT)
        start = time.perf_counter()
        try:
            found = count(graphs)
        except TimeoutError:
            return {"count": None, "seconds": TIME_LIMIT}
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter() - start)
    return {"count": found, "seconds": min(times)}


def print_timings(peer: Peer, zoo: Path) -> None:
    """Loads the zoo, then prints one JSON object: timings, and what the peer could not do."""
    graphs: list[Any] = []
    unloaded: dict[str, str] = {}
    for path in sorted(zoo.glob("*.onnx")):
        try:
            graphs += peer.load(path)
        except Exception as error:  # Whatever a peer raises costs it that model alone.
            unloaded[path.stem] = type(error).__name__
    gc.collect()
    gc.freeze()  # Otherwise the collector's walks over the whole zoo are charged to matching.

    timings = []
    inexpressible: dict[str, str] = {}
    for pattern in PATTERNS:
        try:
            for screened in (False, True) if pattern.alternatives else (False,):
                timing = _time(counter(peer, pattern, screened=screened), graphs)
                timings.append({"name": pattern.name, "screened": screened, **timing})
        except InexpressibleError as error:
            inexpressible[pattern.name] = str(error)
    print(json.dumps({"timings": timings, "unloaded": unloaded, "inexpressible": inexpressible}))
