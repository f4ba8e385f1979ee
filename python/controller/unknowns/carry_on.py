"""Turns a failure that the plan can explain into a skip, before Ansible's strategy hears of it.

So no rescue runs for it, and `serial`, `run_once` and `any_errors_fatal` see nothing amiss.
"""

import dataclasses
from typing import Any

from ansible.errors import AnsibleActionSkip, AnsibleError

from .. import channel, given, results
from ..reporting import effects
from ..seams import action as actions
from ..seams import task_run, tasks, templating, worker
from ..seams.action import Action
from ..seams.seam import FIDELITY, Function, Patch, expect
from ..seams.task_run import TaskRun
from ..seams.versions import flag
from . import doubts, expressions, forecast, lacks, mistakes
from .step import Loop, Step
from .things import Cause

PATCH = Patch(
    "carry_on",
    FIDELITY,
    "In a plan, makes a skip of a failure that an earlier predicted change explains",
    lambda: given.orders.carry_on,
)
PATCH.around(templating.RESOLVE)(expressions.noting_its_names)
PATCH.around(*templating.RENDERS)(expressions.noting_its_fault)


@PATCH.sets_up
def resume() -> None:
    forecast.resume(given.orders.forecast)


@PATCH.proves
def a_variable_is_noted() -> None:
    renders = expressions.watch()
    templating.evaluate("{{ probe }}", probe="x")
    expect(
        [render.names for render in renders] == [{"probe"}],
        "templates no longer read their variables through Jinja's context",
    )


@PATCH.around(task_run.LIST_ITEMS)
def or_none_yet(get_items: Function, run: TaskRun) -> Any:
    renders = run.keep(Loop(expressions.watch())).renders
    try:
        items = get_items(run)
    except Exception as error:  # Before 2.19, a filter's own error comes through.
        if not doubts.swaying(renders, Step(run).doubts()):
            raise
        run.defer_loop_error(error)
        renders[-1].error = renders[-1].error or error
        return None
    if items == [] and (doubt := doubts.swaying(renders, (step := Step(run)).doubts())):
        _not_previewed(step, doubt.cause)
    return items


@PATCH.around(worker.SEND_CALLBACK)
def unless_in_vain(send: Function, queue: Any, name: str, *args: Any, **kwargs: Any) -> None:
    if name == "v2_runner_retry" and (step := task_run.scope().find(Step)) and step.explain():
        raise AnsibleError("A plan would wait in vain.")
    send(queue, name, *args, **kwargs)


@PATCH.around(task_run.EXECUTE)
def carried(execute: Function, run: TaskRun) -> Any:
    step = run.keep(Step(run))
    try:
        result = execute(run)
    except Exception:  # Before 2.19, some failures are raised.
        if run.state(effects.Effect).is_withdrawn:
            raise
        if (cause := step.explain()) is None:
            _note_mistake(step)
            raise
        return _unknown(step, cause, execute)
    if run.state(effects.Effect).is_withdrawn:
        return result
    if step.excuse or (flag(result, "failed") and not flag(result, "unreachable")):
        if cause := step.explain():
            return _unknown(step, cause, execute)
        _note_mistake(step)
    if flag(result, "skipped") and step.args is None and (cause := _why_skipped(step)):
        _not_previewed(step, cause)
        return result
    if step.removes_what_is_forecast():
        _emit(step, unsure=True)
    step.remember_run()
    return result


def _note_mistake(step: Step) -> None:
    """The task itself is wrong, or fails on purpose, whatever check mode has simulated before it."""
    said = results.complaint(step.result)
    if (
        step.fault()
        or step.args is None
        or step.action in ("fail", "assert", "pause")
        or lacks.OWN_FAULT.search(said)
    ):
        channel.emit("mistake", host=step.host)


@PATCH.around(actions.RUN)
def noted(act: Function, run: TaskRun, action: Action) -> Any:
    step = run.find(Step)
    if step is None or tasks.uuid(action.task) != tasks.uuid(step.task):
        return act(run, action)
    become = action.connection.become
    step.begin_action(str(become.get_option("become_user")) if become else "")
    try:
        result = act(run, action)
    except Exception as error:
        step.end_action(
            action, {"skipped" if isinstance(error, AnsibleActionSkip) else "failed": True, "msg": error}
        )
        raise
    step.end_action(action, result if isinstance(result, dict) else {})
    return result


def _why_skipped(step: Step) -> Cause | None:
    """Only the last condition that Ansible came to was false."""
    last = [render for render in step.renders if render.is_of(step.task.when)][-1:]
    if last and "ansible_check_mode" in last[0].names and step.variables["ansible_check_mode"]:
        return Cause(str(step.task.get_name()))
    doubt = doubts.swaying(last + step.loop, step.doubts()) if last else None
    return doubt.cause if doubt else None


def _not_previewed(step: Step, cause: Cause) -> None:
    step.remember_blind(cause, likely=True)
    _emit(step, unsure=True)


def _emit(step: Step, **fields: Any) -> None:
    effects.emit(step.run, **effects.unseen(step.run), **fields)


def _unknown(step: Step, cause: Cause, execute: Function) -> Any:
    """Executes the task again with a false condition, which gives a true skip on every version."""
    task, fault = step.task, step.fault()
    wording = [
        key for key in ("msg", "fail_msg", "success_msg") if fault and fault.is_of([step.written.get(key)])
    ]
    if step.action in ("fail", "assert") and wording and not step.excuse:
        # Only its message is unknown, and not whether it fails.
        task.args = {key: value for key, value in step.written.items() if key not in wording}
        return carried(execute, step.run)
    if not step.excuse and (mistake := mistakes.hidden(step)):
        channel.emit("mistake", host=step.host)

        step.run.fail_with(mistake)
        return execute(step.run)
    step.remember_blind(Cause(str(task.get_name())), likely=False)
    _emit(step, unknown=dataclasses.asdict(cause))
    task.when, task.delegate_to = [False], None
    return execute(step.run)
