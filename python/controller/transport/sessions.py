"""A worker's way to the pool."""

import dataclasses
import functools
import json
import os
import socket
from typing import Any

from . import session_pool


@dataclasses.dataclass
class Session:
    key: str
    line: socket.socket
    master: list[Any] = dataclasses.field(default_factory=list)
    expiry: tuple[float, list[str]] | None = None
    # What its user must remember from task to task.
    state: dict[str, Any] = dataclasses.field(default_factory=dict)
    # For how many seconds it lay in the pool.
    idle: float = 0

    def give_back(self) -> None:
        with self.line:
            fields = {"key": self.key, "master": self.master, "expiry": self.expiry, "state": self.state}
            _tell({"give": fields}, self.line)


@functools.cache
def prepare() -> socket.socket:
    """For the controller, before it forks. The pool ends when the controller and its workers have."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        if not os.fork():
            try:
                session_pool.main(theirs.fileno())
            finally:
                os._exit(0)
    return ours


def _tell(message: dict[str, Any], *lines: socket.socket) -> None:
    socket.send_fds(prepare(), [json.dumps(message).encode()], [line.fileno() for line in lines])


def _ask(message: dict[str, Any]) -> tuple[bytes, list[int]]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            _tell(message, theirs)
        return socket.recv_fds(ours, session_pool.MAX_MESSAGE, 1)[:2]


def take(key: str) -> Session | None:
    fields, descriptors = _ask({"take": key})
    if not descriptors:
        return None
    line = socket.socket(fileno=descriptors[0])
    line.set_inheritable(False)
    return Session(key, line, **json.loads(fields))


def sweep(crowded: str = "") -> None:
    _tell({"sweep": crowded})


def end_all() -> None:
    """Returns when every host has said that its program is gone."""
    if prepare.cache_info().currsize:
        _ask({})
