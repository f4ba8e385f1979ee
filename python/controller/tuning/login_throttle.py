"""More forks must not crowd one machine: a gateway's sshd drops logins past ten at a time."""

import contextlib
import fcntl
import glob
import os
import threading
import time
from collections.abc import Iterator
from typing import IO, Any

from .. import baton, given, notes
from ..seams import connection as connections
from ..seams import worker
from ..seams.connection import Connection
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Task
from ..seams.seam import TUNING, Function, Patch

PATCH = Patch(
    "forks",
    TUNING,
    "Runs more hosts at once, but no more logins or delegated tasks",
    lambda: given.orders.tuning.forks,
)
STOCK_FORKS = 5
POLL_SECONDS = 0.01


def _forks() -> int:
    return given.orders.tuning.forks or STOCK_FORKS


@PATCH.sets_up
def set_forks() -> None:
    PlaybookRun.current.set_forks(_forks())


@PATCH.around(worker.QUEUE_TASK)
def throttled(queue: Function, strategy: Any, host: Any, task: Task, *args: Any, **kwargs: Any) -> Any:
    if _forks() > STOCK_FORKS and task.delegate_to and not task.throttle:
        task.throttle = STOCK_FORKS
    return queue(strategy, host, task, *args, **kwargs)


@PATCH.around(connections.RUN_SSH)
def in_turn(run: Function, connection: Connection, *args: Any, **kwargs: Any) -> Any:
    if _forks() <= STOCK_FORKS:
        return run(connection, *args, **kwargs)
    with _logging_in(os.path.join(given.job.sockets, f"*-{connection.identity}")):
        return run(connection, *args, **kwargs)


@contextlib.contextmanager
def _logging_in(socket: str) -> Iterator[None]:
    """Holds one of the turns until ssh has made its socket, which it does once it is let in."""
    if glob.glob(socket):
        yield
        return
    turn, ended = _take_turn(), threading.Event()

    def give_back() -> None:
        with turn:
            while not glob.glob(socket) and not ended.wait(POLL_SECONDS):
                pass
            fcntl.flock(turn, fcntl.LOCK_UN)

    waiter = threading.Thread(target=give_back, daemon=True)
    waiter.start()
    try:
        yield
    finally:
        ended.set()
        waiter.join()


def _take_turn() -> IO[str]:
    # Only the first in line looks for a free turn.
    with _lock("line") as line, baton.locked(line):
        while True:
            for number in range(STOCK_FORKS):
                with contextlib.ExitStack() as stack, contextlib.suppress(BlockingIOError):
                    turn = stack.enter_context(_lock(str(number)))
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    stack.pop_all()
                    return turn
            time.sleep(POLL_SECONDS)


def _lock(name: str) -> IO[str]:
    return open(notes.path("login", name), "w")
