"""Carries the engine's tasks to Dask's workers, and their results back."""

from __future__ import annotations

import concurrent.futures
import itertools
import threading
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from onnxql import _native
from onnxql._call import Functions, Settings
from onnxql._errors import StoppedError, usage_error

try:
    import distributed
except ImportError as missing:
    raise usage_error("a cluster needs Dask: pip install 'onnxql[cluster]'") from missing

_GLANCE_SECONDS = 0.1


class Notes:
    """What the tries of one task leave with the scheduler. It forgets them with the task."""

    def __init__(self, worker: distributed.Worker, key: str) -> None:
        self._worker, self._key = worker, key

    def keep(self, note: bytes) -> None:
        self._ask("set_metadata", keys=[self._key, uuid.uuid4().hex], value=note)

    def earlier(self) -> list[bytes]:
        return list(self._ask("get_metadata", keys=[self._key], default={}).values())

    def _ask(self, question: str, **arguments: object) -> dict[str, bytes]:
        method = getattr(self._worker.scheduler, question)
        answer: dict[str, bytes] = distributed.utils.sync(self._worker.loop, method, **arguments)
        return answer


def run_task(task: bytes, key: str, functions: Functions) -> bytes:
    """Dask cannot stop a running task, so this watches whether it is still wanted."""
    worker = distributed.get_worker()
    session = _native.Session()
    call = Settings(_native.Options(0, 0.0, 0, False), functions), None, None, ()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        work = thread.submit(session.run_task, call, task, Notes(worker, key))
        while not concurrent.futures.wait([work], _GLANCE_SECONDS).done:
            state = worker.state.tasks.get(key)
            if state is None or state.state == "cancelled":
                session.interrupt()
        return work.result()


class DaskCluster:
    """The Cluster of the C++ API, for one call."""

    def __init__(self, client: distributed.Client | str, functions: Functions) -> None:
        # Like Dask's Client, this also takes a cluster in place of its address.
        self._address = None if isinstance(client, distributed.Client) else client
        self._client = client if isinstance(client, distributed.Client) else None
        self._functions = functions
        self._futures: deque[distributed.Future] = deque()
        self._progress = threading.Event()

    def slots(self) -> int:
        with _as_stopped():
            return sum(self._connected().nthreads().values())

    def start(self, tasks: list[bytes]) -> None:
        run = uuid.uuid4().hex
        keys = [f"onnxql-{run}-{number}" for number in range(len(tasks))]
        with _as_stopped():
            client = self._connected()
            # Results are taken in order, so the first tasks should also be done first.
            for rank, task, key in zip(itertools.count(), tasks, keys):
                future = client.submit(
                    run_task, task, key, self._functions, key=key, priority=-rank
                )
                future.add_done_callback(lambda _: self._progress.set())
                self._futures.append(future)

    def next(self) -> bytes | None:
        # A timeout on `result` would also cut off the transfer of a large one.
        if not self._futures[0].done():
            self._progress.wait(_GLANCE_SECONDS)
            self._progress.clear()
            return None
        with _as_stopped():
            result: bytes = self._futures[0].result()
        self._futures.popleft().release()
        return result

    def stop(self) -> None:
        while self._futures:
            self._futures.pop().release()
        if self._address is not None and self._client:
            self._client.close()
            self._client = None

    def _connected(self) -> distributed.Client:
        if self._client is None:
            self._client = distributed.Client(self._address, set_as_default=False)
        return self._client


@contextmanager
def _as_stopped() -> Iterator[None]:
    try:
        yield
    except (Exception, concurrent.futures.CancelledError) as cause:
        error = StoppedError(f"the cluster failed: {type(cause).__name__}: {cause}")
        error.message = str(error)
        raise error from cause
