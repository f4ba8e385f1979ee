"""Ansible stops at a task's first fault. One that check mode caused must not hide a true one."""

from typing import Any

from ansible.errors import AnsibleError

from ..seams import module
from . import doubts, elsewhere, expressions
from .step import Step

# The folder in which each action looks for its `src` on the controller.
SOURCES = {"template": "templates", "copy": "files", "unarchive": "files"}
# These actions take any argument, or hand it on.
OPEN_ENDED = {
    "add_host",
    "gather_facts",
    "include_role",
    "include_tasks",
    "package",
    "service",
    "set_fact",
    "shell",
}


def hidden(step: Step) -> str | None:
    if step.args is not None:
        return _wrong_argument(step)
    task, renders = step.task, expressions.watch()
    args = step.run.arguments(task.args)[0]
    excused = {*step.doubts(), "ansible_loop", task.loop_control.loop_var, task.loop_control.index_var}
    for fault in renders:
        if fault.error and doubts.is_own_fault(fault, excused):
            names = sorted(doubts.undefined(fault) - excused)
            return f"'{names[0]}' is undefined" if names else str(fault.error)
    return _missing_source(step, args) or _wrong_argument(step)


def _missing_source(step: Step, args: dict[str, Any]) -> str | None:
    if step.action not in SOURCES or not args.get("src") or args.get("remote_src"):
        return None
    try:
        step.run.loader.path_dwim_relative_stack(
            step.task.get_search_path(), SOURCES[step.action], args["src"]
        )
    except AnsibleError as error:
        return None if elsewhere.source(step.task, str(error)) else str(error)
    return None


def _wrong_argument(step: Step) -> str | None:
    """Only the documentation of Ansible's own modules is sure to be whole."""
    resolved = str(step.task.resolved_action)
    if not resolved.startswith("ansible.builtin.") or step.action in OPEN_ENDED:
        return None
    known = module.documented_arguments(resolved)
    wrong = sorted(name for name in step.written if name not in known and not name.startswith("_"))
    return f"Unsupported parameters for ({step.action}) module: {', '.join(wrong)}" if wrong else None
