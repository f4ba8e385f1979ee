"""A live plan asks a host in one go what the replay before it has foreseen.

An answer is only used for the very same question, so a wrong guess costs time and nothing else.
"""

import dataclasses
import json
import os
import time
from typing import Any

from .. import baton, given, notes
from ..seams import builtin_modules, task_run
from ..seams.protocols import Output
from . import lazy_folders

# In check mode they change nothing, and make no use of their temporary folder.
MODULES = {
    *("stat", "file", "lineinfile", "blockinfile", "replace", "getent"),
    *("user", "group", "systemd", "systemd_service", "apt"),
}
# All of it must fit into the line while the host is answering the first.
MOST_CALLS, MOST_BYTES = 40, 50_000
FRESH_SECONDS = 5
# A module's file, and its arguments as they are sent.
Call = tuple[str, bytes]


@dataclasses.dataclass
class Host:
    # Those that have not been sent: each module's file and arguments, or None for a task that may act.
    coming: list[Any]
    answers: dict[Any, Output] = dataclasses.field(default_factory=dict)
    # When they were given, and after how many tasks that could have changed a host.
    taken: tuple[float, int] = (0, 0)


_hosts: dict[str, Host] = {}


def _file(host: str) -> str:
    return os.path.join(given.job.foreseen, notes.key(host))


def foresee(host: str, call: tuple[str, dict[str, Any]] | None) -> None:
    os.makedirs(given.job.foreseen, exist_ok=True)
    notes.add_to(_file(host), [call])


def _of_the_task() -> Host | None:
    run = task_run.current()
    is_counted = lazy_folders.PATCH.is_installed
    if not (run and is_counted and baton.is_held() and run.task.check_mode is True) or run.task.until:
        return None
    if run.host not in _hosts:
        _hosts[run.host] = Host(notes.read_from(_file(run.host))[0])
    host = _hosts[run.host]
    return host if host.coming or host.answers else None


def _key(call: Call, setting: Any) -> Any:
    arguments = {**builtin_modules.arguments(call[1]), "_ansible_tmpdir": None}
    return call[0], json.dumps(arguments, sort_keys=True), repr(setting)


def answer(call: Call, setting: Any) -> Output | None:
    """`setting` is all else that could change it."""
    if not (host := _of_the_task()):
        return None
    if time.monotonic() - host.taken[0] > FRESH_SECONDS or host.taken[1] != lazy_folders.changes():
        host.answers.clear()
    return host.answers.pop(_key(call, setting), None)


def after(call: Call) -> list[Call]:
    """Those to send with this one, if it was foreseen itself."""
    if not (host := _of_the_task()):
        return []
    arguments = builtin_modules.arguments(call[1])
    at = (at for at, one in enumerate(host.coming) if one and one[0] == call[0] and _is_in(one[1], arguments))
    if (first := next(at, None)) is None:
        return []
    del host.coming[: first + 1]
    shared = {name: value for name, value in arguments.items() if name.startswith("_ansible_")}
    calls: list[Call] = []
    while host.coming and host.coming[0] and len(calls) < MOST_CALLS:
        file, own = host.coming[0]
        sent = builtin_modules.as_sent({**shared, "_ansible_tmpdir": None, **own})
        if len(sent) + sum(len(one) for _, one in calls) > MOST_BYTES:
            break
        calls.append((file, sent))
        del host.coming[0]
    return calls


def _is_in(part: dict[str, Any], whole: dict[str, Any]) -> bool:
    return all(whole.get(name) == value for name, value in part.items())


def keep(answers: list[tuple[Call, Output]], setting: Any) -> None:
    if answers and (run := task_run.current()):
        host = _hosts[run.host]
        host.answers = {_key(call, setting): said for call, said in answers}
        host.taken = time.monotonic(), lazy_folders.changes()
