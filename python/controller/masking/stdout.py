"""Keeps two things out of the stdout callback's output: raw diffs, and errors under no_log."""

from typing import Any

from .. import given
from ..seams import output
from ..seams.seam import MASKING, Function, Patch, expect

PATCH = Patch(
    "stdout", MASKING, "Keeps raw diffs, and errors under `no_log`, out of the stdout callback's output"
)
LEFT_OUT = "(diff left out by playgate)"

# The stdout callback, once it has asked for the diff that is being reported.
_askers: list[Any] = []


@PATCH.around(output.FORMAT_DIFF)
def held_back(get_diff: Function, callback: Any, difflist: Any) -> Any:
    if not output.is_stdout(callback):
        return get_diff(callback, difflist)
    _askers[:] = [callback]
    return ""


@PATCH.around(output.SHOW_ERROR)
def unless_censored(handle: Function, callback: Any, result: Any, *args: Any, **kwargs: Any) -> None:
    if "censored" not in result:
        handle(callback, result, *args, **kwargs)


@PATCH.around(output.FORMAT_RESULT)
def without_diffs(dump: Function, callback: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
    return dump(callback, _without_diffs(result) if output.is_stdout(callback) else result, *args, **kwargs)


@PATCH.proves
def neither_is_printed() -> None:
    result = {"changed": True, "censored": "", "diff": {"prepared": "probe"}}
    expect(
        "probe" not in output.shown_of(result, "probe"),
        "the default callback printed a diff or a hidden error",
    )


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
    return bool(_askers and _askers.pop())


def place_diff() -> None:
    """Prints the line that playgate replaces with the redacted diff, which keeps it in order."""
    output.screen().display(given.job.diff_mark, screen_only=True)
