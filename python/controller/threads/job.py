"""A task in a thread, which the strategy takes for a process. It can turn into one at any point."""

import contextlib
import contextvars
import os
import signal
import threading
import traceback
from typing import NoReturn

from .. import baton
from ..seams import worker_thread
from ..seams.worker_thread import Work
from ..transport import residents

# That of a process on Linux. With musl, a thread gets too little for Jinja.
STACK_BYTES = 8 << 20

current: contextvars.ContextVar["Job | None"] = contextvars.ContextVar("job", default=None)
# Set when a job ends.
news = threading.Event()


class Job:
    def __init__(self, work: Work) -> None:
        self.work, self._is_alive, self._is_a_fork = work, True, False
        self.exitcode: int | None = None
        self.pid: int | None = None

    def start(self) -> None:
        self.work.prepare()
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
        self._end(code)
        baton.give()

    def _end(self, code: int) -> None:
        self.exitcode, self._is_alive = code, False
        news.set()

    def fork(self) -> None:
        """Returns only in the fork, where the task goes on just as if it had begun there."""
        self.worker_queue = self.work.queue_for_answers()
        if pid := worker_thread.fork():
            self._stay_behind(pid)
        self._is_a_fork = True
        self.work.become_a_process()

    def _stay_behind(self, pid: int) -> NoReturn:
        self.pid = pid
        residents.leave_to_a_fork()
        baton.give()
        self._end(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        # To unwind would run the task's clean-up a second time.
        while True:
            threading.Event().wait()

    def is_alive(self) -> bool:
        return self._is_alive

    def terminate(self) -> None:
        if self.pid and self._is_alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)

    def close(self) -> None:
        pass
