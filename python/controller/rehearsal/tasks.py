"""Decides for each task whether it runs for real in the host's view, or in check mode on the host.

Check mode is lifted in one place, `Execution._in_the_view`, and only while the connection leads there.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

from ...host.view import levels
from .. import channel, results
from ..reporting import effects
from ..seams import action as actions
from ..seams import task_run, tasks, trial
from ..seams.action import Action
from ..seams.connection import HostKind
from ..seams.seam import Function, expect
from ..seams.task_run import TaskRun
from ..transport import sessions
from ..unknowns import expressions, forecast
from ..unknowns.makes import SERVICES
from . import facts, includes, modules, observed, routing, services, views
from .includes import CHECK_MODE
from .routing import Route
from .views import LOST, OPEN, REFUSED, UNTRIED, Lost, View

PATCH = routing.PATCH
NOT_OPENSSH = "it is not reached through Ansible's own `ssh` connection"


class Withdrawn(Exception):
    """The task cannot be rehearsed after all."""


class Execution:
    """One execution of a task, or of an item of its loop."""

    def __init__(self, run: TaskRun) -> None:
        self.run, self.task, self.variables = run, run.task, run.variables
        self.view, self.action = View(run.host), results.action(self.task)
        self.rehearsing = self.withdrawn = self.stays_simulated = False
        self.route: Route | None = None
        self.routed = contextlib.ExitStack()

    def execute(self, go_on: Function) -> Any:
        task, state = self.task, self.view.state
        if state == REFUSED:
            return go_on()
        is_local = (self.variables.get("ansible_connection") or task.connection) == "local"
        is_here = not (task.delegate_to or is_local or (task.async_val and str(task.poll) == "0"))
        if modules.is_listed(task) and is_here and state != LOST:
            restore = self.run.checkpoint()
            with contextlib.suppress(Withdrawn):
                return self._rehearsed(go_on)
            restore()
        forecast.see("")
        if state == OPEN and (self.action in modules.INCLUDES or (is_here and modules.is_service(task))):
            with self._as_in_an_apply():
                result = go_on()
            if self.action in modules.INCLUDES and expressions.has_read(CHECK_MODE):
                includes.note_steered(self.view, task)
            return result
        task.when = [*includes.guards(self.view, task), *task.when]
        return go_on()

    @contextlib.contextmanager
    def _as_in_an_apply(self) -> Iterator[None]:
        self.variables[CHECK_MODE] = False
        try:
            yield
        finally:
            self.variables[CHECK_MODE] = True

    def _rehearsed(self, go_on: Function) -> Any:
        self.rehearsing = True
        try:
            with self._as_in_an_apply(), self.routed:
                result = go_on()
        except Exception:
            if not self.withdrawn and self.view.state != LOST:
                raise
        finally:
            self.rehearsing = False
        if self.withdrawn or self.view.state == LOST:
            raise Withdrawn
        self._tell("rehearsed" if self.route else "as_in_an_apply")
        return result

    def _tell(self, how: str) -> None:
        effects.emit(self.run, staged=how)

    def act(self, action: Action, go_on: Function) -> Any:
        is_own = action.connection.kind.is_openssh and not self.task.delegate_to
        if self.view.state == UNTRIED and self.action not in modules.LOCAL and not self.task.delegate_to:
            if is_own:
                self.view.open(action, self.variables)
            else:
                channel.emit("view", host=self.view.host, refusal=NOT_OPENSSH, lost=False)
        if not self.rehearsing:
            return go_on() if self.view.state == REFUSED else self._on_the_host(action, go_on, is_own)
        if not (is_own and self.view.state == OPEN and action.is_stock):
            self._withdraw()
        return self._in_the_view(action, go_on)

    def _on_the_host(self, action: Action, go_on: Function, is_own: bool) -> Any:
        if action.connection.kind != HostKind.LOCAL:
            action.set_check_mode(True)
            self.task.async_val = 0
        if self.action not in modules.IDLE and self.view.state != UNTRIED:
            self._tell("checked")
        result = go_on()
        if is_own and self.view.state == OPEN and isinstance(result, dict):
            with contextlib.suppress(Lost):
                if self.action in SERVICES:
                    return services.complete(self.view, self.run, result)
                facts.complete(self.view, action, self.variables, result)
        return result

    def _in_the_view(self, action: Action, go_on: Function) -> Any:
        task = self.task
        if self.route is None:
            self.route = Route(self.view)
            self.routed.enter_context(self.route.taken_by(action))
            is_thorough = modules.may_look_out(self.action, task.args)
            self.route.watch = {"is_thorough": is_thorough, "seconds": int(task.async_val or 0)}
            # An apply would simulate this one too.
            self.stays_simulated = bool(task.check_mode and tasks.sets(task, "check_mode"))
        self.route.online = modules.is_online(self.action, task.args)
        # The view waits for the task itself.
        task.async_val, self.view.wall = 0, 0
        forecast.see(self.view.id)
        try:
            action.set_check_mode(self.stays_simulated)
            try:
                result = go_on()
            finally:
                action.set_check_mode(True)
                wall = self.view.wall
                # Also after a time-out, or the next task would answer for this one's files.
                wrote = self.action not in modules.READING and observed.look(self.view, self.run)
        except Exception:
            # An action may have put its own error in place of ours.
            if self.view.state == OPEN and self.view.wall < levels.REFUSED:
                raise
            self._withdraw()
        if results.is_failure(result) and "No space left on device" in results.complaint(result):
            self.view.become(LOST, views.FULL)
        if self.view.state != OPEN or modules.is_misleading(task, result, wall, wrote):
            self._withdraw()
        return result

    def _withdraw(self) -> NoReturn:
        self.withdrawn = True
        effects.withdraw(self.run)
        raise Withdrawn


@PATCH.sets_up
def start_the_pool() -> None:
    sessions.prepare()


@PATCH.around(task_run.EXECUTE)
def staged(execute: Function, run: TaskRun) -> Any:
    return run.keep(Execution(run)).execute(lambda: execute(run))


@PATCH.around(actions.RUN)
def in_its_place(act: Function, run: TaskRun, action: Action) -> Any:
    execution = run.find(Execution)
    return execution.act(action, lambda: act(run, action)) if execution else act(run, action)


@PATCH.proves
def a_task_outside_a_view_is_only_checked() -> None:
    """`Route.taken_by` proves the other half, for each task that is to run for real."""
    View(trial.HOST).become(LOST)
    outcome = trial.run("raw", "true", by="ssh")
    expect(
        outcome.result.get("skipped") and not outcome.commands,
        "a task outside a view was not held to check mode",
    )
