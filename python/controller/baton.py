"""Tasks that share the controller's process each have a thread, and only the holder of the baton runs.

So no plugin has to be safe for threads. Whoever waits for something outside the process steps aside.
"""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from typing import IO, Any


class _Thread(threading.local):
    holds = False


_lock, _own = threading.Lock(), _Thread()


def is_held() -> bool:
    """By this thread. In a fork, nobody holds it."""
    return _own.holds


def take() -> None:
    _lock.acquire()
    _own.holds = True


def give() -> None:
    _own.holds = False
    _lock.release()


def pass_to(thread: threading.Thread) -> None:
    """The thread begins with `receive`. This returns once that has ended or stepped aside."""
    thread.start()
    _lock.acquire()


def receive() -> None:
    _own.holds = True


@contextlib.contextmanager
def aside() -> Iterator[None]:
    if not _own.holds:
        yield
        return
    give()
    try:
        yield
    finally:
        take()


@contextlib.contextmanager
def locked(file: IO[Any], kind: int = fcntl.LOCK_EX, steps_aside: bool = True) -> Iterator[None]:
    """The lock is lifted outright, since a fork may have inherited the file."""
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        with aside() if steps_aside else contextlib.nullcontext():
            fcntl.flock(file, kind)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)


os.register_at_fork(after_in_child=lambda: vars(_own).clear())
