"""A `pause` that waits for a person fails. Without a terminal, Ansible would only warn and go on."""

from typing import Any

from .. import results
from ..seams import action, tasks, trial
from ..seams.action import Action
from ..seams.seam import REACH, Function, Patch, expect
from ..seams.task_run import TaskRun

PATCH = Patch("prompts", REACH, "Fails a `pause` that waits for an answer")
REFUSAL = (
    "This `pause` waits for an answer, and nobody is there to give one. Give it a `when` on an input that"
    " says the same, or `seconds` if it is only a delay."
)


@PATCH.around(action.RUN)
def unless_it_asks(act: Function, run: TaskRun, own: Action) -> Any:
    return {"failed": True, "msg": REFUSAL} if results.asks(own.task) else act(run, own)


@PATCH.around(tasks.LOAD)
def without_ignore_errors(load: Function, *args: Any, **kwargs: Any) -> Any:
    """`ignore_errors` and `failed_when` are no answer."""
    if results.asks(task := load(*args, **kwargs)):
        task.ignore_errors, task.failed_when = False, []
    return task


@PATCH.proves
def a_pause_fails() -> None:
    expect(trial.run("pause", {}).result.get("msg") == REFUSAL, "a `pause` went on without an answer")
