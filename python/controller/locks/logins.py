"""The `ssh` command with which Ansible would reach each host, for playgate to take the host's lock with.

The survey has that of the first play that needs the host. `gate` asks for that of a running task.
"""

import os
from collections.abc import Iterable
from typing import Any

from ansible import constants

from .. import results
from ..seams import templating
from ..seams.connection import Connection
from ..seams.playbook import PlaybookRun
from ..seams.protocols import Task, Variables
from ..seams.seam import Function
from ..tuning import settings


class Logins:
    def __init__(self, run: PlaybookRun, ssh_args: str | None, within: list[str] | None) -> None:
        """`ssh_args` are those that playgate will tune, unless the project has its own."""
        self.run, self.within = run, None if within is None else set(within)
        self.by_host: dict[str, dict[str, Any]] = {}
        run.provide_hostvars()
        if ssh_args and "ssh_args" not in settings.describe()["own"]:
            os.environ["ANSIBLE_SSH_ARGS"] = ssh_args

    def add(self, play: Any, tasks: list[Task], hosts: Iterable[str]) -> None:
        gathers = play.gather_facts or (
            play.gather_facts is None and constants.DEFAULT_GATHERING != "explicit"
        )
        for name in hosts if gathers or any(map(_is_on_the_host, tasks)) else ():
            if "ssh" not in self.by_host.get(name, {}) and (self.within is None or name in self.within):
                try:
                    self.by_host[name] = self._login(play, self.run.inventory.get_host(name))
                except Exception:
                    self.by_host[name] = {"none": "its address or login is only known while the play runs"}

    def _login(self, play: Any, host: Any) -> dict[str, Any]:
        variables = self.run.variables.get_vars(play=play, host=host)
        template = templating.evaluator(self.run.loader, variables)
        kind = template(variables.get("ansible_connection", play.connection))
        if kind.rsplit(".", 1)[-1] not in ("ssh", "smart"):
            return {"other": kind}
        connection = self.run.connect(play, host, variables)
        if not connection.kind.is_openssh:
            return {"other": f"{kind}, the project's own"}
        if connection.option("password") or connection.stock_option("private_key"):
            # `gate` joins the login that Ansible makes.
            return {"none": "its login needs a password, or a key from the inventory"}
        return {"ssh": describe(connection, variables, template)}


def _is_on_the_host(task: Task) -> bool:
    elsewhere = task.delegate_to or (task.connection == "local" and task.get_play().connection != "local")
    return not elsewhere and results.action(task) not in results.ON_THE_CONTROLLER


def describe(connection: Connection, variables: Variables, template: Function) -> dict[str, Any]:
    python = str(template(variables.get("ansible_python_interpreter", constants.INTERPRETER_PYTHON)))
    # One try only, since a wrong password counts against the account.
    prompts = "-oNumberOfPasswordPrompts=1" if connection.option("password") else "-oBatchMode=yes"
    return {
        "command": connection.ssh_command("-T", prompts),
        "python": None if python.startswith("auto") else python,
    }
