"""Takes wasted work off the controller, which forks a worker for each task on each host."""

import contextlib
import gc
from typing import Any

from .. import given
from ..seams import task_run, tasks, worker
from ..seams.protocols import Task
from ..seams.seam import TUNING, Function, Patch

POLLING = Patch(
    "internal_poll_interval",
    TUNING,
    "Lets the waiting controller sleep",
    lambda: given.orders.tuning.internal_poll_interval,
)
WARMING = Patch(
    "warm_workers",
    TUNING,
    "Loads plugins once, before the workers fork",
    lambda: given.orders.tuning.warm_workers,
)
WARMING.sets_up(worker.load_shared_code)

_warmed: set[str] = set()


@POLLING.around(worker.SLEEP)
def longer(sleep: Function, seconds: float) -> None:
    """While it waits for a worker, the controller would wake up to 10,000 times a second."""
    sleep(max(seconds, given.orders.tuning.internal_poll_interval or 0))


@WARMING.around(worker.START)
def with_its_plugins(start: Function, task: Task) -> None:
    if tasks.uuid(task) not in _warmed:
        _warmed.add(tasks.uuid(task))
        with contextlib.suppress(Exception):
            worker.load_plugins(task)
    start(task)


@WARMING.around(task_run.WORK)
def without_old_garbage(work: Function, process: Any) -> None:
    # A collection would touch, and so copy, every page that the worker shares with the controller.
    gc.freeze()
    work(process)
