"""Turns a failure that the plan can explain into a skip, before Ansible's strategy hears of it.

So no rescue runs for it, and `serial`, `run_once` and `any_errors_fatal` see nothing amiss.
"""

import dataclasses
import functools
from typing import Any, NoReturn

from ansible.errors import AnsibleActionSkip, AnsibleError
from ansible.executor.task_executor import TaskExecutor
from ansible.executor.task_queue_manager import FinalQueue

from .. import channel, results
from ..reporting import effects
from ..seams import execution
from ..seams.execution import flag
from ..seams.patching import Function, wrap
from ..tuning.settings import Orders
from . import doubts, expressions, forecast, lacks, mistakes
from .expressions import Render
from .step import Step
from .things import Cause

_step: Step | None = None
_loop: list[Render] = []


def install(orders: Orders) -> None:
    forecast.resume(orders.forecast)
    expressions.install()
    execution.around_actions(_noted)

    @wrap(TaskExecutor, "_get_loop_items")
    def listed(get_items: Function, self: Any) -> Any:
        global _loop
        _loop = expressions.watch()
        try:
            items = get_items(self)
        except Exception as error:  # Before 2.19, a filter's own error comes through.
            if not doubts.swaying(_loop, Step(self, _loop).doubts()):
                raise
            # As Ansible does for an undefined variable: `_execute` raises it, unless `when` is false.
            self._loop_eval_error = error
            _loop[-1].error = _loop[-1].error or error
            return None
        if items == [] and (doubt := doubts.swaying(_loop, (step := Step(self, _loop)).doubts())):
            _not_previewed(step, doubt.cause)
        return items

    @wrap(TaskExecutor, "_execute")
    def carried(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        return _carry(self, execution.repeatable(self, functools.partial(execute, self, *args, **kwargs)))

    @wrap(FinalQueue, "send_callback")
    def unless_in_vain(send: Function, self: Any, name: str, *args: Any, **kwargs: Any) -> None:
        if name == "v2_runner_retry" and _step is not None and _step.explain():
            raise AnsibleError("A plan would wait in vain.")
        send(self, name, *args, **kwargs)


def _carry(executor: Any, run: Function) -> Any:
    global _step
    step = _step = Step(executor, _loop)
    try:
        result = run()
    except Exception:  # Before 2.19, some failures are raised.
        if _is_withdrawn():
            raise
        if (cause := step.explain()) is None:
            _note_mistake(step)
            raise
        return _unknown(step, cause, run)
    if _is_withdrawn():
        return result
    if flag(result, "failed") and not flag(result, "unreachable"):
        if cause := step.explain():
            return _unknown(step, cause, run)
        _note_mistake(step)
    if flag(result, "skipped") and step.args is None and (cause := _why_skipped(step)):
        _not_previewed(step, cause)
        return result
    if step.removes_what_is_forecast():
        _emit(step, unsure=True)
    step.remember_run()
    return result


def _is_withdrawn() -> bool:
    return bool(effects.current and effects.current.is_withdrawn)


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


def _noted(action: Any, run: Function) -> Any:
    if _step is None or action._task._uuid != _step.task._uuid:
        return run()
    become = action._connection.become
    _step.begin_action(str(become.get_option("become_user")) if become else "")
    try:
        result = run()
    except Exception as error:
        _step.end_action(
            action, {"skipped" if isinstance(error, AnsibleActionSkip) else "failed": True, "msg": error}
        )
        raise
    _step.end_action(action, result if isinstance(result, dict) else {})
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
    hidden, touched = bool(step.task.no_log), effects.would_touch(step.executor)
    channel.emit(
        "effect", host=step.host, task=step.task._uuid, skipped=True, hidden=hidden, touched=touched, **fields
    )


def _unknown(step: Step, cause: Cause, run: Function) -> Any:
    """Executes the task again with a false condition, which gives a true skip on every version."""
    task, fault = step.task, step.fault()
    wording = [
        key for key in ("msg", "fail_msg", "success_msg") if fault and fault.is_of([step.written.get(key)])
    ]
    if step.action in ("fail", "assert") and wording:
        # Only its message is unknown, and not whether it fails.
        task.args = {key: value for key, value in step.written.items() if key not in wording}
        return _carry(step.executor, run)
    if mistake := mistakes.hidden(step):
        channel.emit("mistake", host=step.host)

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise AnsibleError(mistake)

        task.when, task.post_validate, step.executor._loop_eval_error = [], refuse, None
        return run()
    step.remember_blind(Cause(str(task.get_name())), likely=False)
    _emit(step, unknown=dataclasses.asdict(cause))
    task.when, task.delegate_to = [False], None
    return run()
