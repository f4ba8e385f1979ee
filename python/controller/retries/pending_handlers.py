"""The handlers that a host had notified, and not run, when it dropped out."""

import dataclasses
from collections import defaultdict

# A play, and a task in it, each by where it is written.
Place = tuple[str, str]


@dataclasses.dataclass
class Pending:
    host: str
    # The last task that changed the host. A retry notifies them again there, so they run in their turn.
    place: Place | None
    handlers: list[str]


class PendingHandlers:
    def __init__(self) -> None:
        self.open: list[Pending] = []
        self._last_change: dict[str, Place] = {}
        # By host and handler, those that a flush has taken up.
        self._due: dict[str, dict[str, str]] = defaultdict(dict)
        self._begun: dict[str, str] = {}

    def notified(self, host: str, handler: str, name: str) -> None:
        self._due[host][handler] = name

    def after_task(self, host: str, place: Place, changed: bool) -> list[str]:
        """Returns the handlers to notify now."""
        settled = [one for one in self.open if (one.host, one.place) == (host, place)]
        self.open = [one for one in self.open if one not in settled]
        if changed or settled:
            self._last_change[host] = place
        self._begun.pop(host, None)
        return [name for one in settled for name in one.handlers]

    def after_handler(self, host: str, handler: str) -> None:
        if handler in self._due[host]:
            self._begun[host] = self._due[host].pop(handler)

    def dropped(self, host: str, handler: str | None, unflushed: list[str]) -> None:
        """`handler` is the one that it was running, which may be part of one that includes tasks."""
        due = self._due.pop(host, {})
        including = [self._begun[host]] if handler and handler not in due and host in self._begun else []
        if handlers := list(dict.fromkeys([*unflushed, *including, *due.values()])):
            self.open.append(Pending(host, self._last_change.get(host), handlers))
