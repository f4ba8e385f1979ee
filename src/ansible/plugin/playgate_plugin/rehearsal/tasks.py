"""Decides for each task whether it runs for real in the host's view, or in check mode on the host.

Check mode is lifted in one place, `Turn._for_real`, and only while the connection leads into the view.
"""

import contextlib
import functools
import json
from typing import Any

from ansible.executor.task_executor import TaskExecutor

from .. import channel, effects, execution, results, ssh
from ..patching import Function, wrap
from ..tuning import Orders
from ..unknowns import forecast
from ..unknowns.makes import SERVICES
from . import facts, modules, observed, services, views
from .routing import Route
from .views import LOST, OPEN, REFUSED, UNTRIED, Lost, View

CHECK_MODE = "ansible_check_mode"
NOT_OPENSSH = "it is not reached through Ansible's own `ssh` connection"


class Withdrawn(Exception):
    """The task cannot be rehearsed after all."""


class Turn:
    def __init__(self, executor: Any) -> None:
        self.task, self.variables = executor._task, execution.variables(executor)
        self.view, self.action = View(executor._host.name), results.action(self.task)
        self.hopeful = self.withdrawn = self.forced = False
        self.route: Route | None = None
        self.routed = contextlib.ExitStack()

    def execute(self, run: Function) -> Any:
        task, state = self.task, self.view.state
        if state == REFUSED:
            return run()
        is_local = (self.variables.get("ansible_connection") or task.connection) == "local"
        is_elsewhere = task.delegate_to or is_local or (task.async_val and str(task.poll) == "0")
        listed = modules.is_listed(task) and not is_elsewhere and state != LOST
        if listed or (self.action in modules.STEERING and state == OPEN):
            as_written = dict(vars(task))
            with contextlib.suppress(Withdrawn):
                return self._rehearsed(run)
            vars(task).clear()
            vars(task).update(as_written)
        forecast.view = ""
        task.when = [*_guards(task), *task.when]
        try:
            return run()
        finally:
            task.check_mode = self.forced or task.check_mode

    def _rehearsed(self, run: Function) -> Any:
        self.hopeful, self.variables[CHECK_MODE] = True, False
        try:
            with self.routed:
                result = run()
        except Exception:
            if not self.withdrawn:
                raise
        finally:
            self.hopeful, self.variables[CHECK_MODE] = False, True
        if self.withdrawn:
            raise Withdrawn
        if self.action not in modules.IDLE:
            self._tell("rehearsed" if self.route else "as_in_an_apply")
        return result

    def _tell(self, how: str) -> None:
        channel.emit("effect", host=self.view.host, task=self.task._uuid, staged=how)

    def act(self, action: Any, run: Function) -> Any:
        connection, task = action._connection, self.task
        if self.view.state == REFUSED or (self.hopeful and self.action in modules.STEERING):
            return run()
        is_own = ssh.is_openssh(connection) and not task.delegate_to
        if self.view.state == UNTRIED and self.action not in modules.LOCAL and not task.delegate_to:
            if is_own:
                self.view.open(action, self.variables)
            else:
                channel.emit("view", host=self.view.host, refusal=NOT_OPENSSH, lost=False)
        if self.hopeful:
            if not (is_own and self.view.state == OPEN and modules.is_stock(action)):
                self._withdraw()
            return self._for_real(action, run)
        if self.view.state == REFUSED:
            return run()
        if connection.transport != "local":
            self.forced = task.check_mode = True
        if self.action not in modules.IDLE and self.view.state != UNTRIED:
            self._tell("checked")
        result = run()
        if is_own and self.view.state == OPEN and isinstance(result, dict):
            with contextlib.suppress(Lost):
                if self.action in SERVICES:
                    return services.complete(self.view, task, result)
                facts.complete(self.view, action, self.variables, result)
        return result

    def _withdraw(self) -> None:
        self.withdrawn = True
        if effects.current:
            effects.current.acted = False
        raise Withdrawn

    def _for_real(self, action: Any, run: Function) -> Any:
        task = self.task
        if self.route is None:
            self.route = Route(self.view)
            self.routed.enter_context(self.route.taken_by(action._connection))
        self.route.online = modules.is_online(self.action, task.args)
        self.route.split_installs(action)
        # The view waits for the task itself.
        forecast.view, task.async_val = self.view.id, 0
        # An apply would simulate this one too.
        stays_simulated = bool(task.check_mode and execution.written(task, "check_mode"))
        try:
            task.check_mode = stays_simulated
            try:
                result = run()
            finally:
                task.check_mode = True
            failed = results.is_failure(result)
            if failed and "No space left on device" in results.complaint(result):
                self.view.become(LOST, views.FULL)
            if self.action not in modules.READING:
                self._look()
        except Exception:
            # An action may have put its own error in place of ours.
            if self.view.state == OPEN:
                raise
        if self.view.state != OPEN or (failed and modules.met_a_wall(result)):
            self._withdraw()
        return result

    def _look(self) -> None:
        found = self.view.ask(look={"installing": self.action in modules.INSTALLING})
        forecast.add(forecast.machine(self.task, self.variables), observed.things(found), self.task)
        if effects.current:
            observed.add(effects.current, found, self.action)


def _guards(task: Any) -> list[Any]:
    """An include that keeps its tasks out of check mode was let in for the sake of the view alone."""
    found, parent = [], task._parent
    while parent is not None:
        if hasattr(parent, "action") and results.action(parent) in modules.STEERING:
            found += [condition for condition in parent.when if CHECK_MODE in str(condition)]
        parent = parent._parent
    return found


_turn: Turn | None = None


def install(orders: Orders) -> None:
    settings = json.loads(orders.settings["rehearsal"])
    views.prepare({"max_bytes": settings["max_mib"] << 20, "noise": modules.NOISE + settings["ignore"]})
    execution.around_actions(lambda action, run: _turn.act(action, run) if _turn else run())

    @wrap(TaskExecutor, "_execute")
    def staged(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        global _turn
        _turn = Turn(self)
        return _turn.execute(functools.partial(execute, self, *args, **kwargs))
