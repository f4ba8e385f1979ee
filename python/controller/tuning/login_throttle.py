"""More forks must not crowd one machine: a gateway's sshd drops logins past ten at a time."""

import contextlib
import fcntl
import glob
import os
import threading
import time
from collections.abc import Iterator
from typing import IO, Any

from ansible.plugins.connection import ConnectionBase
from ansible.plugins.strategy import StrategyBase

from .. import notes
from ..host_keys import ssh
from ..seams.patching import Function, wrap

STOCK_FORKS = 5
POLL_SECONDS = 0.01


def install(sockets: str) -> None:
    @wrap(StrategyBase, "_queue_task")
    def throttled(queue: Function, self: Any, host: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        if task.delegate_to and not task.throttle:
            task.throttle = STOCK_FORKS
        return queue(self, host, task, *args, **kwargs)

    @wrap(ConnectionBase, "__init__")
    def orderly(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        if not ssh.is_openssh(self):
            return

        @wrap(self, "_bare_run")
        def in_turn(run: Function, *args: Any, **kwargs: Any) -> Any:
            with _logging_in(os.path.join(sockets, f"*-{ssh.identity(self)}")):
                return run(*args, **kwargs)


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

    waiter = threading.Thread(target=give_back, daemon=True)
    waiter.start()
    try:
        yield
    finally:
        ended.set()
        waiter.join()


def _take_turn() -> IO[str]:
    # Only the first in line looks for a free turn.
    with _lock("line") as line:
        fcntl.flock(line, fcntl.LOCK_EX)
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
