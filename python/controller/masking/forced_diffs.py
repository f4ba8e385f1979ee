"""Keeps the content of files out of results and logs, where it is only because playgate asks for diffs."""

from collections.abc import Mapping
from typing import Any

from ansible import constants

from ..seams import action, output, task_run, tasks, trial
from ..seams.protocols import Result, Task
from ..seams.seam import MASKING, Function, Patch, expect

PATCH = Patch("verbose_output", MASKING, "Keeps diffs out of what `-vvv` prints")
LEFT_OUT = "(a module's output, left out by playgate because it holds a diff)"


class Fetching:
    """The task is reading a file from the host, to make its diff."""

    is_on = False


def take_out(task: Task, result: Result) -> None:
    """Leaves what modules give without `--diff`: the names of files, and their attributes."""
    if "diff" in result and not (tasks.sets(task, "diff") or constants.DIFF_ALWAYS):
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


@PATCH.around(action.FETCH_DIFF)
def quietly(fetch: Function, *args: Any, **kwargs: Any) -> Any:
    fetching = task_run.scope().state(Fetching)
    fetching.is_on = True
    try:
        return fetch(*args, **kwargs)
    finally:
        fetching.is_on = False


@PATCH.around(*output.VERBOSE)
def without_output(show: Function, screen: Any, msg: Any, *args: Any, **kwargs: Any) -> None:
    text = str(msg)
    is_output = text.startswith("(") or "stdout" in text
    holds_diff = task_run.scope().state(Fetching).is_on or '"diff"' in text or "stdout chunk" in text
    show(screen, LEFT_OUT if is_output and holds_diff else msg, *args, **kwargs)


@PATCH.proves
def a_diff_is_not_printed() -> None:
    shown = trial.verbose_output("""(0, '{"diff": "probe"}', '')""")
    expect(LEFT_OUT in shown and "probe" not in shown, "`-vvv` no longer prints through Display.vvv")
