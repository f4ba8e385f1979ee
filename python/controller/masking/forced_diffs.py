"""Keeps the content of files out of results and logs, where it is only because playgate asks for diffs."""

from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ansible import constants

from ..seams import execution
from ..seams.patching import Function, wrap

LEFT_OUT = "(a module's output, left out by playgate because it holds a diff)"

_forced = False
_fetching = False


def begin(task: Any) -> None:
    """Notes whether this worker's task has a diff only because of playgate's `--diff`."""
    global _forced
    _forced = not (execution.written(task, "diff") or constants.DIFF_ALWAYS)


def take_out(result: dict[str, Any]) -> None:
    """Leaves what modules give without `--diff`: the names of files, and their attributes."""
    if _forced and "diff" in result:
        diff = result["diff"]
        result["diff"] = [_hollow(one) for one in diff] if isinstance(diff, list) else _hollow(diff)


def _hollow(diff: Any) -> Any:
    if not isinstance(diff, Mapping):
        return diff
    return {key: side if key.endswith("_header") else _attributes(side) for key, side in diff.items()}


def _attributes(side: Any) -> Any:
    if not isinstance(side, Mapping):
        return side if isinstance(side, int) else ""
    flat = (key for key, value in side.items() if not isinstance(value, Mapping | list))
    return {key: side[key] for key in flat if "\n" not in str(side[key])}


def install() -> None:
    """At a verbosity of 3, the `ssh` connection prints all that a module says."""

    @wrap(ActionBase, "_get_diff_data")
    def quietly(fetch: Function, *args: Any, **kwargs: Any) -> Any:
        global _fetching
        _fetching = True
        try:
            return fetch(*args, **kwargs)
        finally:
            _fetching = False

    def without_output(show: Function, self: Any, message: Any, *args: Any, **kwargs: Any) -> None:
        text = str(message)
        is_output = text.startswith("(") or "stdout" in text
        holds_diff = _fetching or '"diff"' in text or "stdout chunk" in text
        show(self, LEFT_OUT if is_output and holds_diff else message, *args, **kwargs)

    for name in ("vvv", "debug"):
        wrap(Display, name)(without_output)
