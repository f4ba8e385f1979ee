"""A diff that cannot be made never fails a task: it was playgate that asked for it."""

import dataclasses
import json
import re
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..seams import action as actions
from ..seams import module
from ..seams.action import Action
from ..seams.module import ModuleCall
from ..seams.seam import FIDELITY, Function, Patch
from .diffs import FAILED

PATCH = Patch("diff_faults", FIDELITY, "Lets a task pass whose diff cannot be made")
NOT_UTF8 = re.compile(r"\\udc[89a-f]|[\udc80-\udcff]")


@dataclasses.dataclass
class LastModule:
    crashed: bool = False


@PATCH.around(actions.PARSE_OUTPUT)
def readable(parse: Function, action: Action, output: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    action.keep(LastModule(bool(output.get("rc")) and _is_crash(output)))
    stdout = output.get("stdout") or ""
    if NOT_UTF8.search(stdout) and "diff" in (data := module.read_output(stdout)):
        text = json.dumps(data["diff"], ensure_ascii=False)
        data["diff"] = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", text))
        output = {**output, "stdout": json.dumps(data)}
    return parse(action, output, *args, **kwargs)


@PATCH.around(module.RUN_MODULE)
def or_without_a_diff(execute: Function, call: ModuleCall) -> Any:
    task, result = call.action.task, execute(call)
    if not (call.action.state(LastModule).crashed and task.diff and _makes_diffs(call)):
        return result
    planning = task.check_mode
    try:
        task.diff = False
        result = execute(call)
        if not (planning or result.get("failed") or result.get("changed")):
            # If it only crashes when there is something to change, then its first run made the change.
            task.diff = task.check_mode = True
            execute(call)
            result["changed"] = not call.action.state(LastModule).crashed
    finally:
        task.diff, task.check_mode = True, planning
    return {**result, "diff": {FAILED: True}}


@PATCH.around(actions.FETCH_DIFF)
def or_none(fetch: Function, *args: Any, **kwargs: Any) -> Any:
    try:
        return fetch(*args, **kwargs)
    except AnsibleConnectionFailure:
        raise
    except Exception:
        return {FAILED: True}


def _is_crash(output: dict[str, Any]) -> bool:
    """An exception that the module did not catch. From 2.19 on, Ansible's wrapper reports it."""
    if data := module.read_output(output.get("stdout") or ""):
        return data.keys() == {"failed", "exception"}
    return "Traceback (most recent call last)" in f"{output.get('stdout')}{output.get('stderr')}"


def _makes_diffs(call: ModuleCall) -> bool:
    """Such a module brings about a state, so unlike a command it can be run again."""
    if not (path := call.action.module_file(call.name)):
        return False
    with open(path, "rb") as source:
        return b"._diff" in source.read()
