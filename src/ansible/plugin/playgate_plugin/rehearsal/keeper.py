"""Keeps one host's view open between Ansible's workers, which each live for one task.

It is a program of its own, with the ssh session as its input and output. It passes lines between that
and the latest worker, and ends when the controller or the session does. That ends the view.
"""

import contextlib
import os
import select
import socket
import sys

HEARTBEAT_SECONDS = 5
GOODBYE_SECONDS = 10


def relay(listener: socket.socket, lifeline: int) -> None:
    worker: socket.socket | None = None
    from_worker = from_host = b""
    while True:
        sources: list[int | socket.socket] = [0, lifeline, listener, *([worker] if worker else [])]
        ready = select.select(sources, [], [], HEARTBEAT_SECONDS)[0]
        if lifeline in ready:
            return
        if not ready:
            _to_host(b"\n")
        elif 0 in ready:
            if not (piece := os.read(0, 1 << 20)):
                return
            lines, end, from_host = (from_host + piece).rpartition(b"\n")
            with contextlib.suppress(OSError):
                if worker:
                    worker.sendall(lines + end)
        elif listener in ready:
            worker, from_worker = listener.accept()[0], b""
        elif worker:
            try:
                piece = worker.recv(1 << 20)
            except OSError:
                piece = b""
            # Whole lines only, since a worker can be killed in the middle of one.
            lines, end, from_worker = (from_worker + piece).rpartition(b"\n")
            _to_host(lines + end)
            worker = worker if piece else None


def _to_host(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


if __name__ == "__main__":
    with contextlib.suppress(OSError):
        relay(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
    os.close(1)
    while select.select([0], [], [], GOODBYE_SECONDS)[0] and os.read(0, 1 << 20):
        pass
