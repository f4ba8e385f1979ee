"""A `pause` that waits for a person fails. Without a terminal, Ansible would only warn and go on."""

from typing import Any

from ansible.playbook.task import Task

from .. import results
from ..seams import execution
from ..seams.patching import Function, wrap

REFUSAL = (
    "This `pause` waits for an answer, and nobody is there to give one. Give it a `when` on an input that"
    " says the same, or `seconds` if it is only a delay."
)


def install() -> None:
    execution.around_actions(_unless_it_asks)

    @wrap(Task, "load")
    def unexcused(load: Function, *args: Any, **kwargs: Any) -> Any:
        """To excuse a failure is no answer."""
        if asks(task := load(*args, **kwargs)):
            task.ignore_errors, task.failed_when = False, []
        return task


def asks(task: Any) -> bool:
    return results.action(task) == "pause" and all(
        task.args.get(key) is None for key in ("seconds", "minutes")
    )


def certain(tasks: list[Any]) -> list[str]:
    """The names of those of a play's tasks that will ask, whatever happens before them."""
    found = []
    for task in tasks:
        if results.action(task) == "meta" and str(task.args.get("_raw_params")).startswith("end_"):
            break
        is_open = "_variable_params" in task.args or "_raw_params" in task.args
        if asks(task) and not (
            is_open or task.when or task.tags or task.loop or task.loop_with or _rescues(task)
        ):
            found.append(str(task.get_name()))
    return found


def _rescues(task: Any) -> bool:
    parent = task._parent
    return parent is not None and (task in getattr(parent, "rescue", ()) or _rescues(parent))


def _unless_it_asks(action: Any, run: Function) -> Any:
    return {"failed": True, "msg": REFUSAL} if asks(action._task) else run()
