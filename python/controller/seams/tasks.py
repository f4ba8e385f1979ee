"""Reads what Ansible keeps privately on a task or a play."""

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.playbook.block import Block

from .protocols import Task
from .seam import Seam

LOAD = Seam("ansible.playbook.task:Task.load")


def uuid(task_or_play: Any) -> str:
    return str(task_or_play._uuid)


def text(task_or_play: Any) -> Mapping[str, Any]:
    """As it is written."""
    written = getattr(task_or_play, "_ds", None)
    return written if isinstance(written, Mapping) else {}


def parents(task: Task) -> Iterator[Any]:
    """The blocks and includes around it. The nearest comes first."""
    parent: Any = task
    while (parent := parent._parent) is not None:
        yield parent


def role(task: Any) -> Any:
    return task._role


def role_name(task: Task) -> str:
    return str(role(task).get_name()) if role(task) else ""


def role_folder(role: Any) -> str:
    return str(role._role_path)


def sets(task: Task, keyword: str) -> bool:
    """Whether the task, or anything around it, has that keyword written."""
    return any(keyword in text(owner) for owner in [task, *parents(task), role(task), task.get_play()])


def is_handler(task: Task) -> bool:
    return hasattr(task, "notified_hosts")


def handler_name(handler: Any) -> str:
    return str(handler.get_name() if handler.name else handler.listen[0])


def answers_to(task: Any) -> set[str]:
    """The names by which it is notified, if it is a handler or inside one."""
    owners = [one for one in [task, *parents(task)] if is_handler(one)]
    return {str(name) for one in owners for name in (one.name, one.get_name(), *(one.listen or ()))}


def notified(task: Task) -> list[str]:
    return [str(name) for name in ([task.notify] if isinstance(task.notify, str) else task.notify or [])]


def within(blocks: Any) -> Iterator[Task]:
    for item in blocks:
        if isinstance(item, Block):
            yield from within(item.block + item.rescue + item.always)
        else:
            yield item
