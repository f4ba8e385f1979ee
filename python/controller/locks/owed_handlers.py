"""The handlers that hosts have notified and not run. Ansible forgets them when a host fails.

playgate keeps them on the host, as digests, and a later run notifies them again: at a task that would, or
else after the play's last task. Once a handler has failed, only the second will do, since the repair may
come after a flush.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from .. import channel, notes
from ..seams import playbook, progress, tasks
from ..seams.protocols import Task

TOPIC = "owed"
LATE = ":late"


@dataclasses.dataclass
class Owed:
    # The names in `notify` since the last flush, and the handlers that a flush has taken up.
    asked: set[str] = dataclasses.field(default_factory=set)
    due: dict[str, str] = dataclasses.field(default_factory=dict)
    # By digest, the names that earlier plays have left.
    left: dict[str, str] = dataclasses.field(default_factory=dict)
    # The digests that earlier runs have left. None for a host on which playgate keeps none.
    carried: set[str] | None = None
    # Every name in `notify` of the play's tasks so far, and those that this run has notified again.
    seen: set[str] = dataclasses.field(default_factory=set)
    overdue: set[str] = dataclasses.field(default_factory=set)
    has_a_failed_handler: bool = False
    told: list[str] = dataclasses.field(default_factory=list)

    def digests(self) -> list[str]:
        own = (
            digest(_play, name) + LATE * self.has_a_failed_handler
            for name in [*self.asked, *self.due.values()]
        )
        return sorted({*own, *self.left, *(self.carried or ())})


_hosts: dict[str, Owed] = defaultdict(Owed)
_play, _plays = "", [""]


def digest(play: str, handler: str) -> str:
    """Hosts store these digests, so their form must never change."""
    return f"{notes.key(play)}:{notes.key(handler)}"


def resume(owed: Mapping[str, list[str]]) -> None:
    for host, digests in owed.items():
        _hosts[host].carried = set(digests)


def learn(host: str, digests: list[str] | None) -> None:
    """A worker notes what a host is owed, if the host had no lock session when the playbook began."""
    if _hosts[host].carried is None and notes.read(TOPIC, notes.key(host))[-1:] != [digests]:
        notes.add(TOPIC, notes.key(host), [digests])


def _of(host: str) -> Owed:
    own = _hosts[host]
    if own.carried is None and progress.is_watched():
        learnt = (one for one in notes.read(TOPIC, notes.key(host)) if one is not None)
        own.carried = next(map(set, learnt), None)
    return own


def is_kept(host: str) -> bool:
    return _of(host).carried is not None


def was_asked_about(host: str) -> bool:
    return _hosts[host].carried is not None or bool(notes.read(TOPIC, notes.key(host)))


def owes_at_most(task: Task) -> list[str]:
    """The handlers that a task may notify. The host stores them first, in case its answer never comes."""
    return [] if task.check_mode else [digest(_play, name) for name in tasks.notified(task)]


def begin_play(play: Any, plays: list[Any]) -> None:
    global _play, _plays
    for own in _hosts.values():
        end = LATE * own.has_a_failed_handler
        own.left.update({digest(_play, name) + end: name for name in [*own.asked, *own.due.values()]})
        own.asked, own.due, own.seen = set(), {}, set()
    # Plays are named as they are written, which is alike in every run.
    _play, *_plays = (
        str(tasks.text(one).get("name") or tasks.text(one).get("hosts")) for one in [play, *plays]
    )


def taken_up(host: str, handler: Any) -> None:
    own = _hosts[host]
    own.asked.clear()
    # A later run can know a templated name only from a task's `notify`.
    by_task = _names(handler) & own.seen if "{{" in str(tasks.text(handler).get("name")) else ()
    own.due[tasks.uuid(handler)] = min(by_task, default=tasks.handler_name(handler))


def after_task(host: str, task: Task, status: str, changed: bool) -> None:
    own, is_handler, stopped = (
        _of(host),
        tasks.is_handler(task),
        status in ("failed", "unreachable"),
    )
    if is_handler and stopped:
        own.has_a_failed_handler = True
    elif is_handler:
        name = own.due.pop(tasks.uuid(task), None)
        if status == "skipped" and name and own.overdue & _names(task):
            channel.emit("overdue", host=host, handler=name, is_skipped=True)
        elif status != "skipped" and own.carried:
            own.carried -= _owed(own.carried, _names(task), True)
    else:
        own.seen.update(tasks.notified(task))
        if not own.has_a_failed_handler:
            # The flush is over. A handler that includes tasks, or runs once, gives no result for each host.
            own.due.clear()
        # A loop that stops has changed its earlier items.
        if status == "changed" or (stopped and changed and (task.loop is not None or task.loop_with)):
            own.asked.update(tasks.notified(task), progress.unflushed(host))
        if own.carried and not stopped:
            _notify_again(host, own, own.carried, task)
    if status != "unreachable":
        _tell(host, own, is_forced=bool(task.notify))


def after_batch(finished: Iterable[str]) -> None:
    for host in finished:
        _hosts[host].due.clear()
        _tell(host, _hosts[host])


def _notify_again(host: str, own: Owed, carried: set[str], task: Task) -> None:
    is_last = not progress.has_a_task_left(host)
    names = own.seen if is_last else set(tasks.notified(task))
    # A run of some tasks may lack what the handlers of the others need.
    option = playbook.option
    takes_all = (
        is_last and set(option("tags")) <= {"all"} and not (option("skip_tags") or option("start_at_task"))
    )
    handlers = (_names(one) for block in progress.play().handlers for one in block.block)
    for name in sorted(names.union(*(aliases for aliases in handlers if takes_all or aliases & names))):
        if settled := _owed(carried, [name], is_last):
            carried -= settled
            own.asked.add(name)
            own.overdue.add(name)
            progress.notify(host, name)
            channel.emit("overdue", host=host, handler=name)


def _owed(carried: set[str], names: Iterable[str], late_ones_too: bool) -> set[str]:
    """A handler owed by a play that has since been renamed goes to the first play that has it."""
    ends = tuple(notes.key(name) + end for name in names for end in ("", LATE * late_ones_too))
    other_plays = set(map(notes.key, _plays)) - {notes.key(_play)}
    return {one for one in carried if one.endswith(ends) and one.partition(":")[0] not in other_plays}


def _names(handler: Any) -> set[str]:
    named = [handler.name, handler.get_name()] if getattr(handler, "name", None) else []
    return set(map(str, [*named, *(getattr(handler, "listen", None) or [])]))


def _tell(host: str, own: Owed, is_forced: bool = False) -> None:
    if own.carried is not None and not playbook.option("check"):
        digests = own.digests()
        if is_forced or digests != own.told:
            channel.emit("owes", host=host, digests=digests)
        own.told = digests


def send() -> None:
    for host, own in _hosts.items():
        if handlers := sorted({*own.asked, *own.due.values(), *own.left.values()}):
            channel.emit("unhandled", host=host, handlers=handlers, kept=is_kept(host))
