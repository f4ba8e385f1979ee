"""The handlers that hosts have notified and not run. Ansible forgets them when a host fails."""

from collections import defaultdict
from typing import Any

from . import channel, execution
from .debts import handler_name

# By host: the names in `notify` since its last flush, and the handlers that a flush has taken up.
_asked: dict[str, set[str]] = defaultdict(set)
_due: dict[str, dict[str, str]] = defaultdict(dict)


def taken_up(host: str, handler: Any) -> None:
    _asked.pop(host, None)
    _due[host][handler._uuid] = handler_name(handler)


def after_task(host: str, task: Any, status: str) -> None:
    if status not in ("failed", "unreachable"):
        _due[host].pop(task._uuid, None)
    if status == "changed":
        _asked[host].update(execution.notified(task))


def send() -> None:
    for host in {*_asked, *_due}:
        if handlers := sorted({*_asked[host], *_due[host].values()}):
            channel.emit("unhandled", host=host, handlers=handlers)
