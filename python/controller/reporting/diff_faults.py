"""A diff that cannot be made never fails a task: it was playgate that asked for it."""

import json
import re
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.json_utils import _filter_non_json_lines
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader

from ..seams.patching import Function, wrap
from .diffs import FAILED

NOT_UTF8 = re.compile(r"\\udc[89a-f]|[\udc80-\udcff]")


def watch(action: Any) -> None:
    """On the instance, since Mitogen has an `_execute_module` of its own."""
    crashed = False

    @wrap(action, "_parse_returned_data")
    def readable(parse: Function, output: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal crashed
        crashed = bool(output.get("rc")) and _is_crash(output)
        if NOT_UTF8.search(output.get("stdout") or "") and "diff" in (data := _parsed(output)):
            text = json.dumps(data["diff"], ensure_ascii=False)
            data["diff"] = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", text))
            output = {**output, "stdout": json.dumps(data)}
        return parse(output, *args, **kwargs)

    @wrap(action, "_execute_module")
    def or_without(execute: Function, module_name: str | None = None, *args: Any, **kwargs: Any) -> Any:
        task = action._task
        result = execute(module_name, *args, **kwargs)
        if not (crashed and task.diff and _makes_diffs(module_name or task.action, task)):
            return result
        planning = task.check_mode
        try:
            task.diff = False
            result = execute(module_name, *args, **kwargs)
            if not (planning or result.get("failed") or result.get("changed")):
                # If it only crashes when there is something to change, then its first run made the change.
                task.diff = task.check_mode = True
                execute(module_name, *args, **kwargs)
                result["changed"] = not crashed
        finally:
            task.diff, task.check_mode = True, planning
        return {**result, "diff": {FAILED: True}}


def install() -> None:
    @wrap(ActionBase, "_get_diff_data")
    def or_none(fetch: Function, *args: Any, **kwargs: Any) -> Any:
        try:
            return fetch(*args, **kwargs)
        except AnsibleConnectionFailure:
            raise
        except Exception:
            return {FAILED: True}


def _parsed(output: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(_filter_non_json_lines(output.get("stdout") or "", objects_only=True)[0]))
    except ValueError:
        return {}


def _is_crash(output: dict[str, Any]) -> bool:
    """An exception that the module did not catch. From 2.19 on, Ansible's wrapper reports it."""
    if data := _parsed(output):
        return data.keys() == {"failed", "exception"}
    return "Traceback (most recent call last)" in f"{output.get('stdout')}{output.get('stderr')}"


def _makes_diffs(module: str, task: Any) -> bool:
    """Such a module brings about a state, so unlike a command it can be run again."""
    path = module_loader.find_plugin(module, ".py", collection_list=task.collections)
    if not path:
        return False
    with open(path, "rb") as source:
        return b"._diff" in source.read()
