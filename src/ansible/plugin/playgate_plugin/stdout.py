"""Keeps two things out of the stdout callback's output: raw diffs, and errors under no_log."""

from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

DIFF_KEYS = {"before", "after", "before_header", "after_header"}

_mark = ""
_diff_wanted = False


def install(mark: str) -> None:
    global _mark
    _mark = mark
    get_diff = CallbackBase._get_diff
    handle_exception = CallbackBase._handle_exception
    dump_results = CallbackBase._dump_results

    def held_diff(self: Any, difflist: Any) -> Any:
        global _diff_wanted
        if getattr(self, "CALLBACK_TYPE", None) != "stdout":
            return get_diff(self, difflist)
        _diff_wanted = True
        return ""

    def uncensored_exception(self: Any, result: Any, *args: Any, **kwargs: Any) -> None:
        if "censored" not in result:
            handle_exception(self, result, *args, **kwargs)

    def dump_without_diffs(self: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        is_stdout = getattr(self, "CALLBACK_TYPE", None) == "stdout"
        return dump_results(self, _without_diffs(result) if is_stdout else result, *args, **kwargs)

    CallbackBase._dump_results = dump_without_diffs
    CallbackBase._get_diff = held_diff
    CallbackBase._handle_exception = uncensored_exception


def _without_diffs(value: Any) -> Any:
    """A registered or looped result holds whole files, which are there because we asked for diffs."""
    if isinstance(value, list):
        return [_without_diffs(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "before" in value and "after" in value and value.keys() <= DIFF_KEYS:
        return "(diff left out by playgate)"
    return {key: _without_diffs(item) for key, item in value.items()}


def take_diff_request() -> bool:
    """Whether the stdout callback would have printed the diff that is being reported now."""
    global _diff_wanted
    wanted, _diff_wanted = _diff_wanted, False
    return wanted


def place_diff() -> None:
    """Prints the line that playgate replaces with the redacted diff, which keeps it in order."""
    Display().display(_mark, screen_only=True)
