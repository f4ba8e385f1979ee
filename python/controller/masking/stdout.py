"""Keeps two things out of the stdout callback's output: raw diffs, and errors under no_log."""

from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from ..seams.patching import Function, wrap

LEFT_OUT = "(diff left out by playgate)"

_mark = ""
_diff_wanted = False


def install(mark: str) -> None:
    global _mark
    _mark = mark

    @wrap(CallbackBase, "_get_diff")
    def held(get_diff: Function, self: Any, difflist: Any) -> Any:
        global _diff_wanted
        if not _is_stdout(self):
            return get_diff(self, difflist)
        _diff_wanted = True
        return ""

    @wrap(CallbackBase, "_handle_exception")
    def unless_censored(handle: Function, self: Any, result: Any, *args: Any, **kwargs: Any) -> None:
        if "censored" not in result:
            handle(self, result, *args, **kwargs)

    @wrap(CallbackBase, "_dump_results")
    def without_diffs(dump: Function, self: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        return dump(self, _without_diffs(result) if _is_stdout(self) else result, *args, **kwargs)


def _is_stdout(callback: Any) -> bool:
    return getattr(callback, "CALLBACK_TYPE", None) == "stdout"


def _without_diffs(value: Any) -> Any:
    """The result of a task with `diff: true` holds whole files. Only a result has `changed` beside them."""
    if isinstance(value, list):
        return [_without_diffs(item) for item in value]
    if not isinstance(value, dict):
        return value
    if {"before", "after"} <= value.keys() and {"before_header", "after_header"} & value.keys():
        return LEFT_OUT
    shown = {key: _without_diffs(item) for key, item in value.items()}
    return {**shown, "diff": LEFT_OUT} if "changed" in value and value.get("diff") else shown


def take_diff_request() -> bool:
    """Whether the stdout callback would have printed the diff that is being reported now."""
    global _diff_wanted
    wanted, _diff_wanted = _diff_wanted, False
    return wanted


def place_diff() -> None:
    """Prints the line that playgate replaces with the redacted diff, which keeps it in order."""
    Display().display(_mark, screen_only=True)
