"""Sends run-wide `set_stats` data, with what only the run can tell about each value."""

import contextlib
import json
from typing import Any

from .. import channel
from ..seams import playbook
from ..seams.seam import MASKING, Function, Patch, expect

PATCH = Patch("outputs", MASKING, "Tells which `set_stats` values were set under `no_log`")

_added: dict[str, list[Any]] = {}
_just_set: list[tuple[str, Any]] = []
_hidden: set[str] = set()


@PATCH.around(playbook.ADD_TO_STAT)
def added(update: Function, stats: Any, which: str, what: Any, host: str | None = None) -> Any:
    if host is None:
        _added.setdefault(which, []).append(_plain(what))
        _just_set.append((which, _added[which][-1]))
    return update(stats, which, what, host)


@PATCH.around(playbook.SET_STAT)
def assigned(assign: Function, stats: Any, which: str, what: Any, host: str | None = None) -> Any:
    if host is None:
        _added[which] = [_plain(what)]
        _just_set.append((which, _added[which][-1]))
    return assign(stats, which, what, host)


@PATCH.proves
def a_value_is_seen() -> None:
    playbook.PlaybookRun.current.stats.update_custom_stats("probe", 1)
    expect("probe" in _added, "`set_stats` no longer passes through AggregateStats")


def after_task(hidden: bool) -> None:
    """Ansible takes in a task's data just before it reports the result."""
    for name, value in _just_set:
        if hidden:
            _hidden.add(name)
        channel.emit("stat", name=str(name), value=value, hidden=hidden, glued=False)
    _just_set.clear()


def _plain(value: Any) -> Any:
    with contextlib.suppress(Exception):
        return json.loads(json.dumps(value, default=str), parse_constant=str)
    return str(value)


def _glued(parts: list[Any]) -> bool:
    """Different numbers and lists are added up on purpose, and maps are merged."""
    same = all(part == parts[0] for part in parts)
    return len(parts) > 1 and not isinstance(parts[0], dict) and (same or isinstance(parts[0], str))


def send(stats: Any) -> None:
    for name, value in stats.custom.get("_run", {}).items():
        # One that was set past the patch may have been under `no_log`.
        hidden, glued = name in _hidden or name not in _added, _glued(_added.get(name, []))
        channel.emit("output", name=str(name), value=_plain(value), hidden=hidden, glued=glued)
