"""What `onnxql --scheduler ADDRESS` starts, to reach Dask: shell/dask_relay.cpp asks, this answers.

A message is its length in 8 bytes and its content. A request is the name of a method of
DaskCluster; for `start`, a count and so many tasks follow. An answer starts with "+", or with
"-" for no result yet, or with "!" before an error's text.
"""

import signal
import socket
import sys
from typing import BinaryIO

from onnxql._errors import Error


def _receive(stream: BinaryIO) -> bytes:
    return stream.read(int.from_bytes(stream.read(8), "little"))


def _send(stream: BinaryIO, mark: bytes, content: bytes = b"") -> None:
    stream.writelines([(len(content) + 1).to_bytes(8, "little"), mark, content])
    stream.flush()


def _serve(address: str, requests: BinaryIO, answers: BinaryIO) -> None:
    from onnxql._dask import DaskCluster

    cluster = DaskCluster(address, {})
    try:
        while request := _receive(requests):
            result: bytes | None = b""
            if request == b"slots":
                result = b"%d" % cluster.slots()
            elif request == b"start":
                cluster.start([_receive(requests) for _ in range(int(_receive(requests)))])
            elif request == b"next":
                result = cluster.next()
            else:
                cluster.stop()
            _send(answers, b"-" if result is None else b"+", result or b"")
    finally:
        cluster.stop()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The program hears it too, and hangs up.
    line = socket.socket(fileno=sys.stdin.fileno())
    answers = line.makefile("wb")
    try:
        _serve(sys.argv[1], line.makefile("rb"), answers)
    except Error as error:
        _send(answers, b"!", str(error).encode(errors="replace"))
    except ConnectionError:
        pass


if __name__ == "__main__":
    main()
