"""Who has notified a handler in a replay: the request, old drift, or a task of which it cannot tell."""

from typing import Any

from ..seams import progress, tasks
from ..seams.protocols import Task
from . import memory
from .memory import Memory
from .patches import REPLAY

REQUEST, EXISTING = "request", "existing"
MAYBE = "maybe "

REPLAY.around(progress.BEGIN_PLAY)(progress.note_play)


def note(own: Memory, task: Task, cause: str) -> None:
    """`cause` is an origin, or `MAYBE` and a task's name. The request outweighs the others."""
    for name in tasks.notified(task):
        if name not in own.learnt.notified or cause == REQUEST:
            own.learn("notified", name, cause)


def take(own: Memory, handler: Any) -> str | None:
    """The weightiest cause for which this task, if it is a handler, runs."""
    names = tasks.answers_to(handler)
    causes = [cause for name, cause in own.learnt.notified.items() if name in names]
    return min(causes, key=lambda cause: (cause != REQUEST, cause != EXISTING), default=None)


def after_a_skip(host: str, task: Task) -> None:
    """On the controller. A task that may change something in an apply may notify its handlers too."""
    notified = memory.learnt(host).notified if task.notify else {}
    for name in tasks.notified(task):
        if notified.get(name, "").startswith(MAYBE):
            progress.notify(host, name)
