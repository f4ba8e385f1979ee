"""JSON lines to playgate, over a FIFO that the controller and its workers share."""

import contextlib
import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from . import given

Event = tuple[str, dict[str, Any]]

_tickets = itertools.count()
# While a patch is being proven: the events that playgate is not to get, and the answer to any question.
_diversions: list[tuple[list[Event], dict[str, Any]]] = []


def emit(event: str, **fields: Any) -> None:
    # A secret is told only once, and a proof may come upon a true one.
    if _diversions and event != "secret":
        return _diversions[-1][0].append((event, fields))
    line = json.dumps({event: fields}, ensure_ascii=False, default=str)
    # The leading newline ends whatever a killed worker left half written.
    data = f"\n{line}\n".encode(errors="replace")
    # Opened each time, because flock only excludes other opens, and workers are forks.
    with open(os.open(given.job.channel, os.O_WRONLY | os.O_NONBLOCK), "wb") as fifo:
        os.set_blocking(fifo.fileno(), True)
        fcntl.flock(fifo, fcntl.LOCK_EX)
        try:
            fifo.write(data)
            fifo.flush()
        finally:
            fcntl.flock(fifo, fcntl.LOCK_UN)


def ask(answers: str, event: str, **fields: Any) -> dict[str, Any]:
    """Waits for the file in `answers` that playgate writes in reply."""
    ticket = f"{os.getpid()}-{next(_tickets)}"
    emit(event, ticket=ticket, **fields)
    if _diversions:
        return _diversions[-1][1]
    path, began = os.path.join(answers, ticket), time.monotonic()
    while not os.path.exists(path):
        time.sleep(min(0.0005 + (time.monotonic() - began) / 20, 0.05))
    with open(path, encoding="utf-8") as answer:
        os.remove(path)
        return dict(json.load(answer))


@contextlib.contextmanager
def diverted(**answer: Any) -> Iterator[list[Event]]:
    """Collects the events in place of sending them, apart from secrets."""
    _diversions.append(([], answer))
    try:
        yield _diversions[-1][0]
    finally:
        _diversions.pop()
