"""The `ssh` command with which Ansible would reach each host, for playgate to take the host's lock with.

The survey has that of the first play that needs the host. `locks` asks for that of a running task.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.playbook.block import Block
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import connection_loader
from ansible.template import Templar
from ansible.vars.hostvars import HostVars

from ansible import constants

from .. import results
from ..host_keys import ssh
from ..transport import login
from ..tuning import settings

ON_THE_CONTROLLER = {
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "include_vars",
    "meta",
    "pause",
    "set_fact",
    "set_stats",
}

found: dict[str, dict[str, Any]] = {}
_within: set[str] | None = None


def prepare(executor: Any, ssh_args: str | None, within: list[str] | None) -> None:
    """`ssh_args` are those that playgate will tune, unless the project has its own."""
    global _within
    _within = None if within is None else set(within)
    HostVars(executor._inventory, executor._variable_manager, executor._loader)
    if ssh_args and "ssh_args" not in settings.describe()["own"]:
        os.environ["ANSIBLE_SSH_ARGS"] = ssh_args


def add(executor: Any, play: Any, tasks: list[Any], hosts: Iterable[str]) -> None:
    gathers = play.gather_facts or (play.gather_facts is None and constants.DEFAULT_GATHERING != "explicit")
    if not gathers and not any(map(_is_on_the_host, tasks)):
        return
    for name in hosts:
        if "ssh" not in found.get(name, {}) and (_within is None or name in _within):
            try:
                found[name] = _login(executor, play, executor._inventory.get_host(name))
            except Exception:
                found[name] = {"none": "its address or login is only known while the play runs"}


def _is_on_the_host(task: Any) -> bool:
    elsewhere = task.delegate_to or (task.connection == "local" and task.get_play().connection != "local")
    return not elsewhere and results.action(task) not in ON_THE_CONTROLLER


def _login(executor: Any, play: Any, host: Any) -> dict[str, Any]:
    """In the steps of Ansible's own task executor."""
    task = Task(block=Block(play=play))
    variables = executor._variable_manager.get_vars(play=play, host=host)
    templar = Templar(executor._loader, variables)
    kind = templar.template(variables.get("ansible_connection", play.connection))
    if kind.rsplit(".", 1)[-1] not in ("ssh", "smart"):
        return {"other": kind}
    context = PlayContext(play=play).set_task_and_variable_override(
        task=task, variables=variables, templar=templar
    )
    context.post_validate(templar=templar)
    context.remote_addr = context.remote_addr or host.address
    context.update_vars(variables)
    connection = connect("ssh", context, variables, templar)
    if not ssh.is_openssh(connection):
        return {"other": f"{kind}, the project's own"}
    if connection.get_option("password") or ssh.stock_option(connection, "private_key"):
        # `locks` joins the login that Ansible makes.
        return {"none": "its login needs a password, or a key from the inventory"}
    return {"ssh": describe(connection, variables, templar)}


def connect(plugin: str, context: Any, variables: Mapping[str, Any], templar: Any) -> Any:
    """A connection that has its options, and has not logged in."""
    connection = connection_loader.get(plugin, context, None)
    names = constants.config.get_plugin_vars("connection", connection._load_name)
    options = {name: templar.template(variables[name]) for name in names if name in variables}
    connection.set_options(task_keys={"remote_user": context.remote_user}, var_options=options)
    return connection


def describe(connection: Any, variables: Mapping[str, Any], templar: Any) -> dict[str, Any]:
    connection.host = connection.get_option("host") or connection._play_context.remote_addr
    python = str(templar.template(variables.get("ansible_python_interpreter", constants.INTERPRETER_PYTHON)))
    # One try only, since a wrong password counts against the account.
    prompts = "-oNumberOfPasswordPrompts=1" if connection.get_option("password") else "-oBatchMode=yes"
    return {
        "command": login.ssh_command(connection, "-T", prompts, connection.host),
        "python": None if python.startswith("auto") else python,
    }
