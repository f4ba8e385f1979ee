"""All that the plan has so far said it would make, for each host and over all of its playbooks."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from .. import channel, notes
from ..seams import task_run, tasks
from ..seams.protocols import Task
from .index import Index
from .things import Thing

TOPIC = "forecast"

# By key: what this process has read, and how far.
_read: dict[str, tuple[Index, int]] = {}


@dataclasses.dataclass
class Sight:
    """The view that a task sees. What was made there is no longer a forecast for it."""

    view: str = ""


def see(view: str) -> None:
    task_run.scope().keep(Sight(view))


def seen_view() -> str:
    return task_run.scope().state(Sight).view


def machine(task: Task, variables: Mapping[str, Any]) -> str:
    """The key of the machine that the task acts on. Two inventories may use one name for two."""
    name = task.delegate_to or variables["inventory_hostname"]
    own = variables.get("ansible_delegated_vars", {}).get(name, {}) if task.delegate_to else variables
    return notes.key(name, own.get("ansible_host", name), own.get("ansible_port"))


def add(key: str, things: Iterable[Thing], task: Task, likely: bool = False) -> None:
    by = {"task": str(task.get_name()), "role": tasks.role_name(task), "view": seen_view()}
    notes.add(
        TOPIC, key, ({**dataclasses.asdict(one), **by, "likely": likely or one.likely} for one in things)
    )


def _index(key: str) -> Index:
    index, start = _read.get(key) or (Index(), 0)
    new, end = notes.read_on(TOPIC, key, start)
    for note in new:
        index.add(Thing(**note))
    _read[key] = index, end
    return index


def everything(key: str) -> list[Thing]:
    return _index(key).things


def read(key: str, names: Iterable[str]) -> list[Thing]:
    """The machine's things that may bear on these names."""
    view = seen_view()
    return [thing for thing in _index(key).about(names) if not view or thing.view != view]


def resume(earlier: Mapping[str, list[Any]]) -> None:
    for key, things in earlier.items():
        notes.add(TOPIC, key, things)


def hand_over() -> None:
    for key in notes.names(TOPIC):
        channel.emit("forecast", machine=key, things=notes.read(TOPIC, key))
