"""Reads the few facts that playgate publishes out of a task and its result. The rest stays here."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .seams.protocols import Task

# playgate shows less than this, so a secret that is cut in half here is never on show.
MAX_MESSAGE = 64 * 1024
MAX_ITEMS = 5
LOOP_KEY = "ansible_loop_var"
OWN_KEYS = {
    LOOP_KEY,
    "changed",
    "failed",
    "skipped",
    "ansible_index_var",
    "ansible_loop",
    "warnings",
    "deprecations",
}
CANNOT_PREDICT = {"command", "shell", "raw", "script", "uri", "fetch", "wait_for", "tempfile"}
ON_THE_CONTROLLER = {
    *("add_host", "assert", "debug", "fail", "group_by"),
    *("include_vars", "meta", "pause", "set_fact", "set_stats"),
}
# How `script` and `unarchive` say that `creates` or `removes` made them skip, as it will in an apply.
GUARDED = re.compile(r"matching (creates|removes) option$|^skipped, since .* exists$")


def action(task: Task) -> str:
    return str(task.action).rsplit(".", 1)[-1]


def message(data: Mapping[str, Any], of_items: Sequence[str] = ()) -> str:
    """For a loop, what its failed items said: its own summary only says that some did."""
    if "censored" in data:
        return "The result is hidden by no_log."
    return "\n".join(dict.fromkeys(of_items or _fields(data)))[:MAX_MESSAGE]


def printed(data: Mapping[str, Any]) -> str:
    """What a `debug` has said: its message or its variable, for each item."""
    parts = data.get("results") if "msg" not in data or data["msg"] == "All items completed" else None
    if isinstance(parts, list) and all(isinstance(part, Mapping) and LOOP_KEY in part for part in parts):
        return "\n".join(filter(None, (printed(part) for part in parts if not part.get("skipped"))))[
            :MAX_MESSAGE
        ]
    own = {*OWN_KEYS, data.get(LOOP_KEY), data.get("ansible_index_var")}
    said = {key: value for key, value in data.items() if key not in own and not key.startswith("_ansible")}
    values = [] if "censored" in said else [said["msg"]] if "msg" in said else said.values()
    texts = (
        one if isinstance(one, str) else json.dumps(one, indent=1, default=str, ensure_ascii=False)
        for one in values
    )
    return "\n".join(texts)[:MAX_MESSAGE]


def complaint(data: Mapping[str, Any]) -> str:
    """All that a module said of its failure, which is never shown."""
    keys = ("msg", "stderr", "module_stderr", "module_stdout", "failures")
    return "\n".join(str(data[key])[:MAX_MESSAGE] for key in keys if data.get(key))


def is_failure(data: Mapping[str, Any]) -> bool:
    """Before `failed_when` has had its say."""
    return bool(data.get("failed")) or str(data.get("rc") or 0) != "0"


def _fields(data: Mapping[str, Any]) -> list[str]:
    def text(key: str) -> str:
        return str(data.get(key) or "")[:MAX_MESSAGE].strip()

    headline = text("msg") or text("reason") or text("failed_when_result") and "failed_when is true"
    if data.get("rc"):
        headline = f"{headline} (exit code {text('rc')})".strip()
    # dnf says what went wrong only here.
    listed = data.get("failures")
    failures = "\n".join(map(str, listed))[:MAX_MESSAGE] if isinstance(listed, list) else ""
    output = failures or text("stderr") or text("module_stderr") or text("stdout")
    return [part for part in (headline, text("assertion"), output) if part]


def skipped_for_check_mode(task: Task, data: Mapping[str, Any]) -> bool:
    """Whether an apply would run what this plan skipped."""
    if "results" in data and "censored" not in data:
        return False  # A loop: its items have answered.
    if "censored" in data:
        # Both kinds of skip look alike here, so go by what the task is.
        conditions = str(task.when or "")
        return not conditions or "ansible_check_mode" in conditions or action(task) in CANNOT_PREDICT
    if action(task) in ("script", "unarchive") and GUARDED.search(str(data.get("msg"))):
        return False
    if "skip_reason" in data or "skipped_reason" in data:
        return "ansible_check_mode" in str(data.get("false_condition", ""))
    return True


def registered(task: Task) -> list[str]:
    """From 2.21 on, a task may register several names."""
    own = task.register or []
    return [str(name) for name in ([own] if isinstance(own, str) else own)]


def asks(task: Task) -> bool:
    """Whether it is a `pause` that waits for a person."""
    return action(task) == "pause" and all(task.args.get(key) is None for key in ("seconds", "minutes"))


def may_act(task: Task) -> bool:
    """Whether it could change a host. A `check_mode` that is still a template may come out false."""
    return task.check_mode is not True and action(task) not in ON_THE_CONTROLLER


def never_changes(task: Task) -> bool:
    """Its author says so, with `changed_when: false`."""
    conditions = task.changed_when if isinstance(task.changed_when, list) else [task.changed_when]
    return [str(one).lower() for one in conditions] == ["false"]
