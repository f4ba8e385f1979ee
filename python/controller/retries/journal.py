"""What an attempt taught Ansible, in order, so that a retry can learn each thing in its turn."""

import dataclasses
from collections.abc import Collection
from typing import Any


@dataclasses.dataclass
class Start:
    play: int
    host: str
    # Where the task is written.
    task: str


@dataclasses.dataclass
class Call:
    """A call that taught Ansible a variable, a host or a group."""

    play: int
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The host that it is about, if that host's own task made it. A retry of that host makes it anew.
    maker: str | None


class Journal:
    def __init__(self) -> None:
        self.entries: list[Start | Call] = []
        self.play, self.is_kept = -1, False
        self._pending: list[Start | Call] = []
        self._in_play: set[str] = set()
        self._delegating = False

    def resume(self, entries: list[Start | Call], retried: Collection[str]) -> None:
        self._pending = [one for one in entries if isinstance(one, Start) or one.maker not in retried]

    def begin_play(self, play: int) -> None:
        self.play, self._in_play = play, set()

    def start(self, host: str, task: str, delegates_facts: bool) -> None:
        self._in_play.add(host)
        self._delegating = delegates_facts
        self.entries.append(Start(self.play, host, task))

    def note(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], about: str | None) -> None:
        own = about in self._in_play and not self._delegating
        self.entries.append(Call(self.play, name, args, kwargs, about if own else None))

    def after_task(self, host: str, task: str) -> list[Call]:
        """Returns the calls that the attempt before had made by the end of this task."""
        starts = [(at, one) for at, one in enumerate(self._pending) if isinstance(one, Start)]
        same = [(one.host != host, at) for at, one in starts if (one.play, one.task) == (self.play, task)]
        if not same:
            return []
        later = (at for at, one in starts if at > min(same)[1] and (one.play, one.task) != (self.play, task))
        return self._take(next(later, len(self._pending)))

    def after_play(self) -> list[Call]:
        return self._take(len(self._pending))

    def _take(self, count: int) -> list[Call]:
        count = min(count, sum(one.play <= self.play for one in self._pending))
        calls = [one for one in self._pending[:count] if isinstance(one, Call)]
        del self._pending[:count]
        self.entries += calls
        return calls
