"""Before a live plan, a replay of the request notes the modules that each host will be asked to run."""

import dataclasses
import hashlib
import json
import os
from typing import Any

from .. import results
from ..seams import module, task_run
from ..seams.action import Action
from ..seams.protocols import Result
from ..seams.task_run import TaskRun
from ..transport import ahead
from ..tuning import shortcuts
from . import stand_ins
from .patches import replay

OF_APT = {
    "name",
    "pkg",
    "package",
    "state",
    "purge",
    "install_recommends",
    "update_cache",
    "cache_valid_time",
}


@dataclasses.dataclass
class _Unchanged:
    """`copy` is being told that the host has its file."""

    checksum: str = ""


def is_wanted() -> bool:
    return replay().precedes_a_plan and replay().stage == "request"


def of_a_task(run: TaskRun, action: Action) -> None:
    """Before the replay puts it into check mode."""
    if results.may_act(run.task):
        ahead.foresee(run.host, None)
    elif action.is_stock and results.action(run.task) in ahead.MODULES:
        _note(action, run.task.action, dict(run.task.args), is_inside=False)


def of_a_copy(copy: Any, content: bytes) -> None:
    """`copy` is Ansible's own step for one file."""
    scope = task_run.scope()
    scope.keep(_Unchanged(hashlib.sha1(content, usedforsecurity=False).hexdigest()))
    try:
        copy()
    finally:
        scope.keep(_Unchanged())


def answer(call: module.ModuleCall) -> Result:
    checksum = task_run.scope().state(_Unchanged).checksum
    if not checksum:
        return {"changed": False}
    if call.name.endswith("stat"):
        _note(call.action, call.name, {**call.args, **shortcuts.LESS_OF_STAT}, is_inside=True)
        return {"stat": {"exists": True, "isdir": False, "islnk": False, "checksum": checksum}}
    # With `content`, an argument is the random name of a file.
    if call.action.task.args.get("content") is None:
        _note(call.action, call.name, call.args, is_inside=False)
    return {"changed": False}


def _note(action: Action, name: str, args: dict[str, Any], is_inside: bool) -> None:
    task, file, run = action.task, action.module_file(name), task_run.current()
    is_ordinary = not (task.no_log or task.delegate_to)
    is_known = module.is_builtin(file) and os.path.basename(file).removesuffix(".py") in ahead.MODULES
    own = {**stand_ins.plain(args), "_ansible_module_name": name, "_ansible_ignore_unknown_opts": is_inside}
    # With `clean` or `deb`, apt acts in check mode too.
    is_known = is_known and not (file.endswith("/apt.py") and args.keys() - OF_APT)
    if run and is_ordinary and is_known and not stand_ins.marks(json.dumps(own)):
        ahead.foresee(run.host, (file, own))
