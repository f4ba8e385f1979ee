"""Holds the idle sessions of a run between Ansible's workers, which each live for one task.

It is a process of its own. A worker takes a session's descriptor away and gives it back, so nothing that
they say passes through here, and a session ends with a worker that dies holding it.
"""

import contextlib
import dataclasses
import fcntl
import gc
import json
import os
import resource
import select
import signal
import socket
import subprocess
import time
from typing import Any

MAX_MESSAGE = 1 << 17
GOODBYE_SECONDS = 10
# sshd allows ten sessions on a connection, and Ansible's own commands need some.
MOST_ON_A_CONNECTION = 4


@dataclasses.dataclass(eq=False)
class Item:
    line: socket.socket
    key: str
    # The control socket and its inode. A session without one is kept whatever happens, and gets a heartbeat.
    master: list[Any]
    # After how many idle seconds it goes, and the command that then ends its master, as ssh itself would have
    # by then. A connection that outlived that could be one that a NAT has forgotten.
    expiry: tuple[float, list[str]]
    state: dict[str, Any]
    since: float


def stamp(path: str) -> list[Any]:
    try:
        found = os.stat(path)
    except OSError:
        return []
    return [path, found.st_ino, found.st_mtime_ns]


def use_file(sockets: str, identity: str) -> str:
    """Whoever uses the connection has a shared lock on it, and touches it afterwards."""
    return os.path.join(sockets, f"used.{identity}")


def idle_seconds(path: str) -> float | None:
    """None for a connection that Ansible has never used."""
    try:
        with open(path) as use:
            fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return time.time() - os.stat(path).st_mtime
    except BlockingIOError:
        return 0
    except FileNotFoundError:
        return None


def _has_idled(item: Item) -> bool:
    sockets, name = os.path.split(item.master[0])
    return (idle_seconds(use_file(sockets, name.rpartition("-")[2])) or 0) >= item.expiry[0]


class Pool:
    def __init__(self) -> None:
        self.items: list[Item] = []

    def give(self, line: socket.socket, fields: dict[str, Any], now: float) -> None:
        item = Item(line, since=now, **fields)
        self.items.append(item)
        if item.master:
            self.drop([one for one in self.items if one.master == item.master][:-MOST_ON_A_CONNECTION])

    def take(self, key: str, asker: socket.socket, now: float) -> None:
        item = next((one for one in reversed(self.items) if one.key == key), None)
        with asker, contextlib.suppress(OSError):
            if item:
                fields = {
                    "master": item.master,
                    "expiry": item.expiry,
                    "state": item.state,
                    "idle": now - item.since,
                }
                socket.send_fds(asker, [json.dumps(fields).encode()], [item.line.fileno()])
                self.drop([item])

    def drop(self, items: list[Item]) -> None:
        for item in items:
            self.items.remove(item)
            item.line.close()

    def sweep(self, crowded: str) -> None:
        """Drops the sessions of masters that were stopped, and of the one that is named."""
        on_masters = (one for one in self.items if one.master)
        self.drop(
            [one for one in on_masters if one.master[0] == crowded or stamp(one.master[0]) != one.master]
        )

    def tick(self) -> None:
        for item in self.items:
            if not item.master:
                with contextlib.suppress(OSError):
                    item.line.send(b"\n", socket.MSG_DONTWAIT)
        idle = [one for one in self.items if one.master and _has_idled(one)]
        for stop in {tuple(one.expiry[1]) for one in idle if stamp(one.master[0]) == one.master} - {()}:
            subprocess.run(stop, stdin=subprocess.DEVNULL, check=False)
        self.drop(idle)

    def clear(self) -> None:
        """Returns when each host has hung up too."""
        deadline = time.monotonic() + GOODBYE_SECONDS
        for item in self.items:
            with contextlib.suppress(OSError):
                item.line.shutdown(socket.SHUT_WR)
        for item in self.items:
            with contextlib.suppress(OSError):
                item.line.settimeout(max(deadline - time.monotonic(), 0.001))
                while item.line.recv(1 << 20):
                    pass
        self.drop(list(self.items))

    def answer(self, message: dict[str, Any], lines: list[socket.socket]) -> None:
        if "sweep" in message:
            self.sweep(message["sweep"])
        # With no descriptors left, the one that was sent is lost.
        for line in lines:
            if "give" in message:
                self.give(line, message["give"], time.monotonic())
            elif "take" in message:
                self.take(message["take"], line, time.monotonic())
            else:
                with line:
                    self.clear()


def main(door_descriptor: int) -> None:
    """In a fork of the controller, of which it keeps no descriptor or signal handler."""
    os.dup2(door_descriptor, 0)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    # Or a collection could close a descriptor of the controller's, whose number is now a session's.
    gc.freeze()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    pool, door, ticked = Pool(), socket.socket(fileno=0), time.monotonic()
    while True:
        if select.select([door], [], [], 1)[0]:
            message, descriptors, _, _ = socket.recv_fds(door, MAX_MESSAGE, 1)
            if not message:
                return
            pool.answer(json.loads(message), [socket.socket(fileno=one) for one in descriptors])
        if (now := time.monotonic()) - ticked >= 1:
            ticked = now
            pool.tick()
