"""A retry finds the first attempt's changes made. The tasks that had yet to run must still see them."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from .. import results
from ..seams import tasks
from ..seams.protocols import Task
from .journal import Call, Start


@dataclasses.dataclass
class Break:
    """Where a host dropped out."""

    play: int
    task: str
    # How often it had begun that task before.
    turn: int
    # The registered results that said "changed", and the facts that were true, which may follow from those.
    values: dict[str, Any]


def _says_changed(value: Any) -> bool:
    return value is True or (isinstance(value, Mapping) and bool(value.get("changed")))


def find_break(entries: Iterable[Start | Call], host: str) -> Break | None:
    starts, values = [], {}
    for one in entries:
        if isinstance(one, Start):
            starts += [(one.play, one.task)] * (one.host == host)
        elif one.name == "set_nonpersistent_facts" and one.maker == host:
            values.update(one.args[1])
    changes = {name: value for name, value in values.items() if _says_changed(value)}
    return Break(*starts[-1], starts.count(starts[-1]) - 1, changes) if starts else None


class Consequences:
    def __init__(self) -> None:
        # By host, the breaks that the retry has not got to yet.
        self.breaks: dict[str, Break] = {}
        # The hosts that skipped a task which an unbroken run may have run.
        self.missed: set[str] = set()
        self._turns: Counter[str] = Counter()
        self._skipped: set[str] = set()
        # By host: the task at its break, the name of that task's result, and the result that it had then.
        self._at_the_break: dict[str, tuple[str, str, Any]] = {}
        # By host, patterns for the uses of a result whose first answer never came, and of facts made from it.
        self._unanswered: dict[str, dict[str, str]] = defaultdict(dict)

    def resume(self, entries: list[Start | Call], unreached: dict[str, Break], hosts: Iterable[str]) -> None:
        for host in hosts:
            found, further = find_break(entries, host), unreached.get(host)
            if found and further:
                further.values.update(found.values)
            if one := further or found:
                self.breaks[host] = one

    def before_task(self, host: str, play: int, task: Task) -> dict[str, Any]:
        """The variables to give back to the host."""
        one, path = self.breaks.get(host), task.get_path()
        if one and (one.play, one.task, one.turn) == (play, path, self._turns[host]):
            del self.breaks[host]
            for name in results.registered(task)[:1]:
                self._at_the_break[host] = path, name, one.values.get(name)
            return one.values
        if self._at_the_break.get(host, (path,))[0] != path:
            _, name, result = self._at_the_break.pop(host)
            return {name: result} if result else {}
        return {}

    def after_task(self, host: str, play: int, task: Task, status: str) -> None:
        one, path = self.breaks.get(host), task.get_path()
        self._turns[host] += bool(one and (one.play, one.task) == (play, path))
        at, name, result = self._at_the_break.get(host, ("", "", None))
        doubted = self._unanswered[host]

        def is_doubted(text: Any) -> bool:
            return any(re.search(use, str(text)) for use in doubted.values())

        if at == path and status == "ok" and not result:
            doubted[name] = rf"(?<!not )\b{name}\b(?! is not changed).*changed"
        elif status == "skipped":
            self._skipped.add(host)
            self.missed.update([host] * is_doubted(task.when))
        else:
            for name in results.registered(task):
                doubted.pop(name, None)
            facts = (value for key, value in tasks.text(task).items() if key.endswith("set_fact"))
            for own in (one for one in facts if isinstance(one, Mapping)):
                doubted.update({fact: rf"\b{fact}\b" for fact in own if is_doubted(own[fact])})

    def close(self, dropped: Iterable[str]) -> None:
        astray = {host for host, one in self.breaks.items() if any(map(_is_a_result, one.values.values()))}
        self.missed |= (astray & self._skipped) - set(dropped)


def _is_a_result(value: Any) -> bool:
    return isinstance(value, Mapping)
