"""A task in a thread, which the strategy takes for a process. It can turn into one at any point."""

import contextlib
import contextvars
import os
import signal
import threading
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from .. import baton
from ..seams import worker_thread
from ..seams.worker_thread import Work
from ..transport import residents

# That of a process on Linux. With musl, a thread gets too little for Jinja.
STACK_BYTES = 8 << 20

current: contextvars.ContextVar["Job | None"] = contextvars.ContextVar("job", default=None)
# Set when a job ends.
news = threading.Event()
# Those that are still threads, and those that have ended since the strategy last slept.
running: set["Job"] = set()
_ended: list[tuple["Job", int]] = []


def collect() -> bool:
    """A fork is too slow for its result to reach a host that the strategy queues without waiting."""
    had_any = bool(_ended)
    while _ended:
        one, code = _ended.pop(0)
        one.work.deliver_its_result()
        one.exitcode = code
    return had_any


class Job:
    def __init__(self, work: Work) -> None:
        self.work, self._is_a_fork = work, False
        self.exitcode: int | None = None
        self.pid: int | None = None
        self.worker_queue: Any = None
        # Each takes back something that the controller has learnt since this job began.
        self.undo: list[Callable[[], None]] = []

    def start(self) -> None:
        self.work.prepare()
        running.add(self)
        baton.pass_to(threading.Thread(target=self._run, daemon=True))

    def _run(self) -> None:
        baton.receive()
        current.set(self)
        code = 0
        try:
            self.work.run()
        except BaseException:
            traceback.print_exc()
            code = 1
        if self._is_a_fork:
            os._exit(code)
        running.remove(self)
        _ended.append((self, code))
        news.set()
        baton.give()

    def fork(self) -> None:
        """Returns only in the fork, where the task goes on just as if it had begun there."""
        self.worker_queue = self.work.queue_for_answers()
        if pid := worker_thread.fork():
            self._stay_behind(pid)
        self._is_a_fork = True
        for step in reversed(self.undo):
            step()
        self.work.become_a_process()

    def _stay_behind(self, pid: int) -> NoReturn:
        self.pid = pid
        running.remove(self)
        residents.leave_to_a_fork()
        baton.give()
        self.exitcode = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        news.set()
        # To unwind would run the task's clean-up a second time.
        while True:
            threading.Event().wait()

    def is_alive(self) -> bool:
        return self.exitcode is None

    def terminate(self) -> None:
        if self.pid and self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)

    def close(self) -> None:
        pass
