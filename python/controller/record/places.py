"""Names an execution of a task by where it is written, so that the record needs no hash of its arguments.

Such a name only holds at the commit of the record. A replay of that commit turns it into a question.
"""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from .. import notes
from ..reporting.items import NAMING
from ..seams import tasks
from ..seams.protocols import Task
from ..seams.task_run import TaskRun

TOPIC = "turns"
KEYWORDS = ("when", "changed_when", "failed_when", "until")


@dataclasses.dataclass
class Turn:
    """A task's turn on a host. An include in a loop gives it several."""

    at: str
    number: int
    items: int = 0


@dataclasses.dataclass(frozen=True)
class Place:
    at: str
    turn: int
    index: int
    # It tells the item where a list comes in another order each time, as `fileglob` and `union` give it.
    label: str | None


def turn(run: TaskRun) -> Turn:
    if found := run.find(Turn):
        return found
    includes = [one for one in tasks.parents(run.task) if hasattr(one, "action")]
    at = " ".join(_line(one) for one in [run.task.get_play(), *reversed(includes), run.task])
    if role := tasks.role_name(run.task):
        at += f" {os.path.basename(role)}"
    number = notes.read(TOPIC, notes.key(run.host)).count(at)
    notes.add(TOPIC, notes.key(run.host), [at])
    return run.keep(Turn(at, number))


def _line(written: Any) -> str:
    return os.path.basename(written.get_path() or "")


def next_one(run: TaskRun) -> Place:
    own = turn(run)
    own.items += 1
    return Place(own.at, own.number, own.items - 1, _label(run))


def _label(run: TaskRun) -> str | None:
    item = run.variables.get(run.variables.get("ansible_loop_var") or "") if is_a_loop(run.task) else None
    if isinstance(item, Mapping):
        item = next((item[key] for key in NAMING if isinstance(item.get(key), str)), None)
    return os.path.basename(item)[:200] or None if isinstance(item, str) else None


def is_a_loop(task: Task) -> bool:
    return task.loop is not None or bool(task.loop_with)


def of_condition(task: Task, condition: Any) -> str | None:
    lists = {keyword: getattr(task, keyword) for keyword in KEYWORDS} | {"that": task.args.get("that")}
    for keyword, listed in lists.items():
        for at, one in enumerate(listed if isinstance(listed, list) else [listed]):
            if isinstance(one, str) and one == condition:
                return f"{keyword}{at}"
    return None


def paired(place: Place, answers: list[dict[str, Any]]) -> dict[str, Any] | None:
    """`answers` are those of its turn, by the index of their item."""
    same = next((one for one in answers if one.get("index", 0) == place.index), None)
    if same is not None and same.get("label") in (None, place.label):
        return same
    return next((one for one in answers if place.label and one.get("label") == place.label), None)
