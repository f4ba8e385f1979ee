"""Lets no task onto a host over SSH until playgate has said that the run holds the host's lock."""

import itertools
import json
import os
import time
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.connection import ConnectionBase
from ansible.template import Templar
from ansible.utils.display import Display

from ansible import context

from .. import channel, results
from ..host_keys import ssh
from ..seams import execution
from ..seams.patching import Function, wrap
from ..tuning.settings import Orders
from . import logins, owed_handlers

# For so long, one answer serves all the commands of a task.
TRUSTED_SECONDS = 1
OTHER_CLIENTS = ("ssh", "paramiko")

_answers = ""
_tickets = itertools.count()


def _ask(**request: Any) -> dict[str, Any]:
    ticket = f"{os.getpid()}-{next(_tickets)}"
    channel.emit("wants_lock", ticket=ticket, **request)
    path, began = os.path.join(_answers, ticket), time.monotonic()
    while not os.path.exists(path):
        time.sleep(min(0.0005 + (time.monotonic() - began) / 20, 0.05))
    with open(path, encoding="utf-8") as answer:
        os.remove(path)
        return dict(json.load(answer))


class Gate:
    """For one execution of a task."""

    def __init__(self, executor: Any) -> None:
        self.executor, self.opened_at = executor, -float("inf")

    @property
    def host(self) -> str:
        return str(self.executor._task.delegate_to or self.executor._host.name)

    def _variables(self) -> tuple[Mapping[str, Any], Any]:
        own = execution.variables(self.executor)
        if self.executor._task.delegate_to:
            own = own.get("ansible_delegated_vars", {}).get(self.host, own)
        return own, Templar(loader=self.executor._loader, variables=own)

    def _is_open(self) -> bool:
        # A plan takes no lock, and asks only to learn what the host is owed.
        is_known = context.CLIARGS["check"] and owed_handlers.was_asked_about(self.host)
        return is_known or time.monotonic() - self.opened_at < TRUSTED_SECONDS

    def before_a_command(self, connection: Any) -> None:
        if not self._is_open() and getattr(connection._shell, "SHELL_FAMILY", "") == "sh":
            # With all of Ansible's own passwords, retries and messages.
            self._pass(connection, lambda: type(connection).exec_command(connection, "true", sudoable=False))

    def before_an_action(self, action: Any) -> None:
        """For Mitogen, paramiko, libssh and rsync, whose commands go another way."""
        connection, name = action._connection, results.action(self.executor._task)
        is_other = connection.transport.endswith(OTHER_CLIENTS) and not ssh.is_openssh(connection)
        is_rsync = name == "synchronize" and ssh.is_openssh(connection)
        if (is_other or is_rsync) and name not in logins.ON_THE_CONTROLLER and not self._is_open():
            self._pass(logins.connect("ansible.builtin.ssh", action._play_context, *self._variables()), None)

    def _pass(self, connection: Any, log_in: Function | None) -> None:
        task, told = self.executor._task, ""
        request = {
            "host": self.host,
            "identity": ssh.identity(connection),
            "has_python": results.action(task) not in ("raw", "script"),
            "owes": None if task.delegate_to else owed_handlers.owes_at_most(self.host, task),
        }
        while (answer := _ask(**request))["verdict"] != "go":
            request.pop("login", None)
            if answer["verdict"] == "log_in":
                request["login"] = self._login(connection, log_in)
            elif answer["verdict"] == "wait":
                if told != (told := answer["text"]):
                    Display().display(told, color="yellow")
                time.sleep(1)
            else:
                raise (AnsibleError if answer["verdict"] == "stop" else AnsibleConnectionFailure)(
                    answer["text"]
                )
        owed_handlers.learn(self.host, answer["owed"])
        self.opened_at = time.monotonic()

    def _login(self, connection: Any, log_in: Function | None) -> dict[str, Any]:
        if log_in:
            log_in()
        return {
            **logins.describe(connection, *self._variables()),
            "password": str(connection.get_option("password") or "") or None,
            "is_proven": bool(log_in),
        }


_gate: Gate | None = None


def install(orders: Orders) -> None:
    global _answers
    settings = json.loads(orders.settings["locks"])
    _answers = settings["answers"]
    owed_handlers.resume(settings["owed"])

    @wrap(TaskExecutor, "_execute")
    def gated(execute: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        global _gate
        _gate = Gate(self)
        return execute(self, *args, **kwargs)

    @wrap(ConnectionBase, "__init__")
    def guarded(create: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        def behind_the_gate(send: Function, *args: Any, **kwargs: Any) -> Any:
            if _gate:
                _gate.before_a_command(self)
            return send(*args, **kwargs)

        create(self, *args, **kwargs)
        for name in ssh.USES if ssh.is_openssh(self) else ():
            wrap(self, name)(behind_the_gate)

    def after_the_gate(action: Any, run: Function) -> Any:
        if _gate:
            _gate.before_an_action(action)
        return run()

    execution.around_actions(after_the_gate)
