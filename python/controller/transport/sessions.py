"""A worker's way to the pool."""

import dataclasses
import functools
import json
import os
import socket
import time
from typing import Any

from .. import baton
from . import session_pool

# `select` takes no descriptor above 1,023.
MOST_NEAR = 200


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
        if baton.is_held() and self.master and self.key not in _near and len(_near) < MOST_NEAR:
            _near[self.key] = self, time.monotonic()
        else:
            self.give_to_the_pool()

    def give_to_the_pool(self) -> None:
        with self.line:
            fields = {"key": self.key, "master": self.master, "expiry": self.expiry, "state": self.state}
            _tell({"give": fields}, self.line)


# By its key, each session that the controller itself has just used, and since when it has lain here.
_near: dict[str, tuple[Session, float]] = {}


def hand_over(after_seconds: float = 0) -> None:
    """Only the pool ends sessions in time, and only there can a fork find them."""
    for key, (session, since) in list(_near.items()):
        if time.monotonic() - since >= after_seconds and _near.pop(key, None) is not None:
            session.give_to_the_pool()


os.register_at_fork(before=hand_over)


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
    if near := _near.pop(key, None):
        near[0].idle = time.monotonic() - near[1]
        return near[0]
    fields, descriptors = _ask({"take": key})
    if not descriptors:
        return None
    line = socket.socket(fileno=descriptors[0])
    line.set_inheritable(False)
    return Session(key, line, **json.loads(fields))


def sweep(crowded: str = "") -> None:
    hand_over()
    _tell({"sweep": crowded})


def end_all() -> None:
    """Returns when every host has said that its program is gone."""
    if prepare.cache_info().currsize:
        hand_over()
        _ask({})
