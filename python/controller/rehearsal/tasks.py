"""Decides for each task whether it runs for real in the host's view, or in check mode on the host.

Check mode is lifted in one place, `Turn._in_the_view`, and only while the connection leads there.
"""

import contextlib
import functools
import json
from collections.abc import Iterator
from typing import Any, NoReturn

from ansible.executor.task_executor import TaskExecutor

from ...host.view import levels
from .. import channel, results
from ..host_keys import ssh
from ..reporting import effects
from ..seams import execution
from ..seams.patching import Function, wrap
from ..tuning.settings import Orders
from ..unknowns import expressions, forecast
from ..unknowns.makes import SERVICES
from . import facts, includes, installs, modules, observed, services, views
from .includes import CHECK_MODE
from .routing import Route
from .views import LOST, OPEN, REFUSED, UNTRIED, Lost, View

NOT_OPENSSH = "it is not reached through Ansible's own `ssh` connection"


class Withdrawn(Exception):
    """The task cannot be rehearsed after all."""


def _set_check_mode(action: Any, value: bool) -> None:
    # In 2.16, some actions ask the context.
    action._task.check_mode = action._play_context.check_mode = value


class Turn:
    """One execution of a task, or of an item of its loop."""

    def __init__(self, executor: Any) -> None:
        self.executor, self.task, self.variables = executor, executor._task, execution.variables(executor)
        self.view, self.action = View(executor._host.name), results.action(self.task)
        self.rehearsing = self.withdrawn = self.stays_simulated = False
        self.route: Route | None = None
        self.routed = contextlib.ExitStack()

    def execute(self, run: Function) -> Any:
        task, state = self.task, self.view.state
        if state == REFUSED:
            return run()
        is_local = (self.variables.get("ansible_connection") or task.connection) == "local"
        is_here = not (task.delegate_to or is_local or (task.async_val and str(task.poll) == "0"))
        if modules.is_listed(task) and is_here and state != LOST:
            as_written, context = dict(vars(task)), self.executor._play_context
            with contextlib.suppress(Withdrawn):
                return self._rehearsed(run)
            vars(task).clear()
            vars(task).update(as_written)
            self.executor._play_context = context
        forecast.view = ""
        if state == OPEN and (self.action in modules.INCLUDES or (is_here and modules.is_service(task))):
            with self._as_in_an_apply():
                result = run()
            if self.action in modules.INCLUDES and expressions.has_read(CHECK_MODE):
                includes.note_steered(self.view, task)
            return result
        task.when = [*includes.guards(self.view, task), *task.when]
        return run()

    @contextlib.contextmanager
    def _as_in_an_apply(self) -> Iterator[None]:
        self.variables[CHECK_MODE] = False
        try:
            yield
        finally:
            self.variables[CHECK_MODE] = True

    def _rehearsed(self, run: Function) -> Any:
        self.rehearsing = True
        try:
            with self._as_in_an_apply(), self.routed:
                result = run()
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
        channel.emit("effect", host=self.view.host, task=self.task._uuid, staged=how)

    def act(self, action: Any, run: Function) -> Any:
        is_own = ssh.is_openssh(action._connection) and not self.task.delegate_to
        if self.view.state == UNTRIED and self.action not in modules.LOCAL and not self.task.delegate_to:
            if is_own:
                self.view.open(action, self.variables)
            else:
                channel.emit("view", host=self.view.host, refusal=NOT_OPENSSH, lost=False)
        if not self.rehearsing:
            return run() if self.view.state == REFUSED else self._on_the_host(action, run, is_own)
        if not (is_own and self.view.state == OPEN and modules.is_stock(action)):
            self._withdraw()
        return self._in_the_view(action, run)

    def _on_the_host(self, action: Any, run: Function, is_own: bool) -> Any:
        if action._connection.transport != "local":
            _set_check_mode(action, True)
            self.task.async_val = 0
        if self.action not in modules.IDLE and self.view.state != UNTRIED:
            self._tell("checked")
        result = run()
        if is_own and self.view.state == OPEN and isinstance(result, dict):
            with contextlib.suppress(Lost):
                if self.action in SERVICES:
                    return services.complete(self.view, self.task, result)
                facts.complete(self.view, action, self.variables, result)
        return result

    def _in_the_view(self, action: Any, run: Function) -> Any:
        task = self.task
        if self.route is None:
            self.route = Route(self.view)
            self.routed.enter_context(self.route.taken_by(action._connection))
            is_thorough = modules.may_look_out(self.action, task.args)
            self.route.watch = {"is_thorough": is_thorough, "seconds": int(task.async_val or 0)}
            installs.split(self.route, action)
            # An apply would simulate this one too.
            self.stays_simulated = bool(task.check_mode and execution.written(task, "check_mode"))
        self.route.online = modules.is_online(self.action, task.args)
        # The view waits for the task itself.
        forecast.view, task.async_val, self.view.wall = self.view.id, 0, 0
        try:
            _set_check_mode(action, self.stays_simulated)
            try:
                result = run()
            finally:
                _set_check_mode(action, True)
                wall = self.view.wall
                # Also after a time-out, or the next task would answer for this one's files.
                wrote = self.action not in modules.READING and observed.look(self.view, task, self.variables)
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
        if effect := effects.current:
            effects.withdraw(self.view.host, effect)
        raise Withdrawn


_turn: Turn | None = None


def install(orders: Orders) -> None:
    settings = json.loads(orders.settings["rehearsal"])
    views.prepare({"max_bytes": settings["max_mib"] << 20, "noise": modules.NOISE + settings["ignore"]})
    execution.around_actions(lambda action, run: _turn.act(action, run) if _turn else run())

    @wrap(TaskExecutor, "_execute")
    def staged(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        global _turn
        _turn = Turn(self)
        return _turn.execute(execution.repeatable(self, functools.partial(execute, self, *args, **kwargs)))
